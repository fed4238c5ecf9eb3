package repair

import (
	"encoding/json"

	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/owners"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// trace is how a run left an object. Both digests are empty for one that is absent.
type trace struct {
	Object      snag.Ref `json:"object"`
	Fingerprint string   `json:"fingerprint,omitempty"`
	// Substance is the fingerprint without the notes of controllers. A journal need not have it.
	Substance string `json:"substance,omitempty"`

	// metadata is not journalled.
	metadata fields.Object
}

func traceOf(ref snag.Ref, live fields.Object) trace {
	if live == nil {
		return trace{Object: ref}
	}
	left := trace{Object: ref, Fingerprint: fingerprint(live), metadata: fields.MetadataOf(live)}
	left.Substance = left.Fingerprint
	if plain := owners.WithoutNotes(live); !fields.Annotations.Same(live, plain) {
		left.Substance = fingerprint(plain)
	}
	return left
}

// matches reports whether the object is still as it was left.
func (t trace) matches(live fields.Object) bool {
	now := traceOf(t.Object, live)
	return now.Fingerprint == t.Fingerprint || t.Substance != "" && now.Substance == t.Substance
}

// revisionNote is an annotation that a controller changes on an object that unsnag has just created and still owns.
var revisionNote = fields.At("metadata", "annotations", "deployment.kubernetes.io/revision")

// fingerprint changes with an object's identity and with all that a person or a chart can set on it.
func fingerprint(obj fields.Object) string {
	content := fields.Content(obj).DeepCopy()
	revisionNote.Remove(content)
	if annotations := fields.At("metadata", "annotations"); len(annotations.Map(content)) == 0 {
		delete(fields.At("metadata").Map(content), annotations.Last())
	}
	content.SetUID(obj.GetUID())
	raw, _ := json.Marshal(content.Object) // it was decoded from JSON
	return digestOf(raw)
}

// sameSubstance reports whether two readings of an object differ only in what controllers report on it.
func sameSubstance(a, b fields.Object) bool {
	substance := func(obj fields.Object) fields.Object {
		plain := owners.WithoutNotes(obj)
		revisionNote.Remove(plain)
		return fields.Content(plain)
	}
	return len(fields.Differing(substance(a), substance(b))) == 0
}
