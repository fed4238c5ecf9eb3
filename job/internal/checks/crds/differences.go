package crds

import (
	"maps"
	"slices"
	"strings"

	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/manifest"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// whatDiffers says, by field path, how the installed definition departs from the chart's.
func whatDiffers(crd, live fields.Object) string {
	var clauses []string
	if gains := onlyIn(crd, live); len(gains) > 0 {
		clauses = append(clauses, "lacks "+snag.Names(gains))
	}
	if drops := onlyIn(live, crd); len(drops) > 0 {
		clauses = append(clauses, "has "+snag.Names(drops)+", which the chart's lacks")
	}
	if changed := changedSettings(crd, live); len(changed) > 0 {
		clauses = append(clauses, "differs from the chart's in "+snag.List(changed))
	}
	if len(clauses) == 0 {
		clauses = []string{"differs from the chart's only in descriptions, order or empty values"}
	}
	return "The installed definition " + strings.Join(clauses, ", and ") + "."
}

// changedSettings names the differences that onlyIn does not find. Those in a schema come last, since there may be
// so many that the list is cut short.
func changedSettings(crd, live fields.Object) []string {
	var settings, inSchemas []string
	if scope := fields.Spec.Child("scope"); !scope.Same(crd, live) {
		settings = append(settings, "scope")
	}
	for _, key := range changedKeys(namesOf(crd), namesOf(live)) {
		settings = append(settings, "names."+key)
	}
	own, others := versionsOf(crd), versionsOf(live)
	for _, name := range slices.Sorted(maps.Keys(own)) {
		if others[name] == nil {
			continue
		}
		for _, setting := range changedInVersion(own[name], others[name]) {
			settings = append(settings, name+"."+setting)
		}
		schema, otherSchema := rootSchema.Map(own[name]), rootSchema.Map(others[name])
		inSchemas = append(inSchemas, changedInSchema(schema, otherSchema, schemaField{version: name})...)
	}
	return append(settings, inSchemas...)
}

func changedInVersion(own, other fields.Object) []string {
	changed := changedKeys(own.Object, other.Object, "schema", "subresources")
	if statusSubresource.Has(own) != statusSubresource.Has(other) {
		changed = append(changed, statusSubresource.String())
	}
	for _, key := range changedKeys(node(own.Object).child("subresources"), node(other.Object).child("subresources")) {
		changed = append(changed, "subresources."+key)
	}
	return changed
}

// changedInSchema names each field that both schemas have, with the keywords in which they disagree.
func changedInSchema(own, other node, at schemaField) []string {
	var changed []string
	descended := []string{"properties"}
	for _, keyword := range []string{"items", "additionalProperties"} {
		if own.child(keyword) != nil && other.child(keyword) != nil {
			descended = append(descended, keyword)
			changed = append(changed, changedInSchema(own.child(keyword), other.child(keyword), at.child("*"))...)
		}
	}
	keywords := changedKeys(own, other, descended...)
	ownFields, otherFields := own.child("properties"), other.child("properties")
	for _, name := range keysOf(ownFields, otherFields) {
		ownField, otherField := ownFields.child(name), otherFields.child(name)
		lacking := other
		if ownField == nil {
			lacking = own
		}
		switch {
		case ownField != nil && otherField != nil:
			changed = append(changed, changedInSchema(ownField, otherField, at.child(name))...)
		case lacking.keepsUnknown() || len(at.names) == 0 && slices.Contains(implicitFields, name):
			changed = append(changed, at.child(name).String()) // nothing is pruned here, so onlyIn passes it over
		}
	}
	if len(keywords) == 0 {
		return changed
	}
	return slices.Insert(changed, 0, at.String()+" ("+strings.Join(keywords, ", ")+")")
}

// changedKeys returns the keys under which two maps disagree in more than descriptions.
func changedKeys(own, other node, ignored ...string) []string {
	return slices.DeleteFunc(keysOf(own, other), func(key string) bool {
		if key == "description" || slices.Contains(ignored, key) {
			return true
		}
		return manifest.SameButDescriptions(own[key], other[key])
	})
}

func keysOf(own, other node) []string {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(own)), maps.Keys(other))
	slices.Sort(keys)
	return slices.Compact(keys)
}
