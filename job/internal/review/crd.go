package review

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"

	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/redact"
)

var (
	crdVersions = fields.Spec.Child("versions")
	crdSchema   = fields.At("schema", "openAPIV3Schema")
)

// withoutDescriptions returns a CRD in which one checksum stands for all descriptions of a version. They are most of
// its text, and would bury what changes in its schema.
func withoutDescriptions(crd fields.Object) fields.Object {
	crd = crd.DeepCopy()
	for _, version := range crdVersions.Items(crd) {
		if descriptions := takeDescriptions(crdSchema.Map(version)); len(descriptions) > 0 {
			fields.At("schema", "descriptions").Set(version, checksum(descriptions))
		}
	}
	return crd
}

func takeDescriptions(node any) (taken []string) {
	switch typed := node.(type) {
	case map[string]any:
		// A property of that name is a map.
		if text, isText := typed["description"].(string); isText {
			taken = append(taken, text)
			delete(typed, "description")
		}
		for _, name := range slices.Sorted(maps.Keys(typed)) {
			taken = append(taken, takeDescriptions(typed[name])...)
		}
	case []any:
		for _, item := range typed {
			taken = append(taken, takeDescriptions(item)...)
		}
	}
	return taken
}

// withoutSchemas returns a new CRD in which a checksum stands for each schema, which may have thousands of fields.
func withoutSchemas(crd fields.Object) fields.Object {
	crd = crd.DeepCopy()
	for _, version := range crdVersions.Items(crd) {
		if schema := crdSchema.Map(version); schema != nil {
			crdSchema.Set(version, checksum(schema))
		}
	}
	return crd
}

func checksum(value any) string {
	sum := sha256.Sum256([]byte(redact.Encode(value)))
	return fmt.Sprintf("checksum %x", sum[:8])
}
