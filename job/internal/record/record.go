package record

import (
	"encoding/base64"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/manifest"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// SecretType is the type of Helm's Secrets.
const SecretType = "helm.sh/release.v1"

var (
	recordName    = regexp.MustCompile(`^sh\.helm\.release\.v1\.(.+)\.v([1-9][0-9]{0,8})$`)
	dataPath      = fields.At("data", "release")
	labelsPath    = fields.At("metadata", "labels")
	immutablePath = fields.At("immutable")
)

// Name returns the name of the object that holds a revision.
func Name(release string, revision int) string {
	return "sh.helm.release.v1." + release + ".v" + strconv.Itoa(revision)
}

// ParseName is the reverse of Name. It returns revision 0 for any other name.
func ParseName(name string) (release string, revision int) {
	match := recordName.FindStringSubmatch(name)
	if match == nil {
		return "", 0
	}
	revision, _ = strconv.Atoi(match[2]) // the pattern admits only numbers
	return match[1], revision
}

// Record is one stored revision.
type Record struct {
	// Object holds only metadata unless the record is Loaded.
	Object fields.Object
	// Revision is the number in the object's name.
	Revision int
	Loaded   bool
	// Payload is set for a loaded record whose JSON is readable.
	Payload *Payload
	// Damage says why Helm cannot use the record.
	Damage error
}

// Ref names the record's object.
func (r *Record) Ref() snag.Ref { return snag.RefOf(r.Object) }

// Label returns one of the object's labels.
func (r *Record) Label(key string) string { return labelsPath.Child(key).Text(r.Object) }

// Sound reports whether the record is loaded and Helm can read it.
func (r *Record) Sound() bool { return r != nil && r.Loaded && r.Damage == nil }

// Status returns the payload's status, or the label's for a record that is not sound.
func (r *Record) Status() string {
	if r.Sound() {
		return r.Payload.Info.Status
	}
	return r.Label("status")
}

// Size returns the bytes that count against MaxStored.
func (r *Record) Size() int { return len(text(r.Object)) }

// LastWritten returns when, by the server's clock, anyone but unsnag last wrote the record.
func (r *Record) LastWritten() time.Time {
	last := r.Object.GetCreationTimestamp().Time
	for _, entry := range r.Object.GetManagedFields() {
		if entry.Manager != snag.FieldManager && entry.Time != nil && entry.Time.After(last) {
			last = entry.Time.Time
		}
	}
	return last
}

// Relabel returns the step that makes the labels say what the payload says.
func (r *Record) Relabel() snag.Step {
	after := r.Object.DeepCopy()
	label(after, r.Payload.Info.Status)
	return snag.Step{Op: snag.OpPatch, Object: r.Ref(), Before: r.Object, After: after}
}

// Rewrite returns the step that replaces the payload and its labels in one write.
func (r *Record) Rewrite(draft *Draft) (snag.Step, error) {
	after := r.Object.DeepCopy()
	err := fill(after, draft)
	return snag.Step{Op: snag.OpPatch, Object: r.Ref(), Before: r.Object, After: after}, err
}

// SetStatus returns the step that changes the status alone.
func (r *Record) SetStatus(status string) (snag.Step, error) {
	return r.Rewrite(r.Payload.Edit().WithStatus(status))
}

// Delete returns the step that deletes the record.
func (r *Record) Delete() snag.Step {
	return snag.Step{Op: snag.OpDelete, Object: r.Ref(), Before: r.Object}
}

// Shell returns the object for a revision, with Helm's labels and no payload. The custom labels are carried over from
// the record like, which may be nil.
func (s *Store) Shell(revision int, status string, like *Record) fields.Object {
	obj := &unstructured.Unstructured{}
	obj.SetGroupVersionKind(s.Resource.GroupVersionKind)
	obj.SetNamespace(s.Release.StorageNamespace)
	obj.SetName(Name(s.Release.Name, revision))
	if obj.GetKind() == snag.Secret.Kind {
		obj.Object["type"] = SecretType
	}
	if like != nil {
		labels := labelsPath.Strings(like.Object)
		maps.DeleteFunc(labels, func(key, _ string) bool { return slices.Contains([]string{"createdAt", "modifiedAt"}, key) })
		obj.SetLabels(labels)
	}
	label(obj, status)
	return obj
}

// Create returns the step that stores a new revision.
func (s *Store) Create(revision int, draft *Draft, like *Record) (snag.Step, error) {
	obj := s.Shell(revision, Failed, like)
	err := fill(obj, draft)
	return snag.Step{Op: snag.OpCreate, Object: snag.RefOf(obj), After: obj}, err
}

func fill(obj fields.Object, draft *Draft) error {
	encoded, err := draft.Encode()
	if err != nil {
		return err
	}
	payload, err := Decode(encoded)
	if err != nil {
		return err
	}
	if obj.GetKind() == snag.Secret.Kind {
		encoded = base64.StdEncoding.EncodeToString([]byte(encoded))
	}
	dataPath.Set(obj, encoded)
	label(obj, payload.Info.Status)
	return nil
}

func label(obj fields.Object, status string) {
	release, revision := ParseName(obj.GetName())
	helmLabels := map[string]string{"owner": "helm", "name": release, "status": status, "version": strconv.Itoa(revision)}
	for key, value := range helmLabels {
		labelsPath.Child(key).Set(obj, value)
	}
}

func text(obj fields.Object) string {
	stored := dataPath.Text(obj)
	if obj.GetKind() != snag.Secret.Kind {
		return stored
	}
	plain, _ := base64.StdEncoding.DecodeString(stored) // the server encoded it
	return string(plain)
}

// Unseal returns the steps with each edit of an immutable record's payload turned into a delete and a create. The new
// record is mutable, as Helm needs it to be.
func Unseal(steps []snag.Step) []snag.Step {
	var unsealed []snag.Step
	for _, step := range steps {
		if !editsSealedPayload(step) {
			unsealed = append(unsealed, step)
			continue
		}
		mutable := step.After.DeepCopy()
		immutablePath.Remove(mutable)
		unsealed = append(unsealed, snag.Step{Op: snag.OpDelete, Object: step.Object, Before: step.Before})
		unsealed = append(unsealed, snag.Restore(mutable, false)...)
	}
	return unsealed
}

// editsSealedPayload reports whether the step patches the payload of an immutable record.
func editsSealedPayload(step snag.Step) bool {
	if !IsObjectOf(step) || step.Op != snag.OpPatch {
		return false
	}
	return immutablePath.True(step.Before) && !dataPath.Same(step.Before, step.After)
}

// IsObjectOf reports whether the object of a step is a release record.
func IsObjectOf(step snag.Step) bool {
	_, revision := ParseName(step.Object.Name)
	return revision != 0
}

// RewriteObject passes the stored documents that stand for an object through edit, which may return nil to drop them.
// It returns the step that stores the result, or none if the record does not hold the object.
func (r *Record) RewriteObject(
	parser *manifest.Parser, ref snag.Ref, namespace string, edit func(doc fields.Object) fields.Object,
) ([]snag.Step, error) {
	return r.rewriteWhere(parser, func(doc fields.Object) bool { return manifest.Names(doc, ref, namespace) }, edit)
}

// DropObjects is RewriteObject for many objects that are to go.
func (r *Record) DropObjects(parser *manifest.Parser, refs []snag.Ref, namespace string) ([]snag.Step, error) {
	byName := map[string][]snag.Ref{}
	for _, ref := range refs {
		byName[ref.Name] = append(byName[ref.Name], ref)
	}
	listed := func(doc fields.Object) bool {
		names := func(ref snag.Ref) bool { return manifest.Names(doc, ref, namespace) }
		return slices.ContainsFunc(byName[doc.GetName()], names)
	}
	return r.rewriteWhere(parser, listed, func(fields.Object) fields.Object { return nil })
}

func (r *Record) rewriteWhere(
	parser *manifest.Parser, wanted func(doc fields.Object) bool, edit func(doc fields.Object) fields.Object,
) ([]snag.Step, error) {
	docs, err := parser.Parse(r.Payload.Manifest)
	if err != nil {
		return nil, err
	}
	held := false
	text, err := manifest.Rewrite(docs, func(doc fields.Object) fields.Object {
		if !wanted(doc) {
			return doc
		}
		held = true
		return edit(doc)
	})
	if err != nil || !held {
		return nil, err
	}
	step, err := r.Rewrite(r.Payload.Edit().WithManifest(text))
	return []snag.Step{step}, err
}
