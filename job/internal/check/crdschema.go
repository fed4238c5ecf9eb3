package check

import (
	"maps"
	"slices"
	"strings"

	utilversion "k8s.io/apimachinery/pkg/util/version"

	"github.com/unsnag/unsnag/job/internal/fields"
)

var crdVersions = spec.Child("versions")

// schemaField is a field of one version of a CRD, or without names the version itself. "*" stands for any key of a map.
type schemaField struct {
	version string
	names   []string
}

func (f schemaField) String() string {
	return strings.TrimSuffix(f.version+":"+strings.Join(f.names, "."), ":")
}

func versionsOf(crd object) map[string]object {
	versions := map[string]object{}
	for _, version := range crdVersions.Items(crd) {
		versions[fields.At("name").Text(version)] = version
	}
	return versions
}

// onlyIn returns the versions and fields that crd has and other would not keep.
func onlyIn(crd, other object) []schemaField {
	var found []schemaField
	root, own, others := fields.At("schema", "openAPIV3Schema"), versionsOf(crd), versionsOf(other)
	for _, name := range slices.Sorted(maps.Keys(own)) {
		if others[name] == nil {
			found = append(found, schemaField{version: name})
			continue
		}
		for _, names := range fieldsOnlyIn(root.Map(own[name]), root.Map(others[name]), nil) {
			found = append(found, schemaField{name, names})
		}
	}
	return found
}

func fieldsOnlyIn(node, other map[string]any, at []string) [][]string {
	child := func(parent map[string]any, name string) map[string]any {
		members, _ := parent[name].(map[string]any)
		return members
	}
	var found [][]string
	for _, name := range slices.Sorted(maps.Keys(child(node, "properties"))) {
		path := append(slices.Clip(at), name)
		if counterpart := child(child(other, "properties"), name); counterpart != nil {
			found = append(found, fieldsOnlyIn(child(child(node, "properties"), name), counterpart, path)...)
		} else if other["x-kubernetes-preserve-unknown-fields"] != true && other["additionalProperties"] == nil && (len(at) > 0 || !slices.Contains([]string{"apiVersion", "kind", "metadata"}, name)) {
			found = append(found, path)
		}
	}
	if items := child(node, "items"); items != nil {
		found = append(found, fieldsOnlyIn(items, child(other, "items"), at)...)
	}
	if values := child(node, "additionalProperties"); values != nil && child(other, "additionalProperties") != nil {
		found = append(found, fieldsOnlyIn(values, child(other, "additionalProperties"), append(slices.Clip(at), "*"))...)
	}
	return found
}

// holds reports whether a resource has a value in the field.
func holds(node any, names []string) bool {
	switch typed := node.(type) {
	case []any:
		return len(names) == 0 || slices.ContainsFunc(typed, func(item any) bool { return holds(item, names) })
	case map[string]any:
		if len(names) == 0 {
			return true
		}
		if names[0] != "*" {
			return holds(typed[names[0]], names[1:])
		}
		return slices.ContainsFunc(slices.Collect(maps.Values(typed)), func(member any) bool { return holds(member, names[1:]) })
	default:
		return node != nil && len(names) == 0
	}
}

// defining returns what a chart decides of a CRD. Conversion settings are left out, since controllers inject into them.
func defining(crd object) object {
	part := fields.Stub(crd)
	part.Object["spec"] = map[string]any{"versions": spec.Map(crd)["versions"], "shortNames": spec.Child("names").Map(crd)["shortNames"]}
	return part
}

func sameDefinition(crd, live object) bool {
	return len(fields.Changed(defining(crd), defining(live))) == 0
}

// labelledOlder reports whether a version annotation or label, as many operators put on their CRDs, is lower than the live one.
func labelledOlder(crd, live object) bool {
	for _, block := range []fields.Path{fields.At("metadata", "annotations"), ownLabels} {
		for key, text := range block.Strings(crd) {
			own, err := utilversion.ParseGeneric(text)
			other, unread := utilversion.ParseGeneric(block.Child(key).Text(live))
			if strings.HasSuffix(key, "version") && !strings.HasPrefix(key, "controller-gen.") && err == nil && unread == nil && own.LessThan(other) {
				return true
			}
		}
	}
	return false
}

func fieldList(found []schemaField) string {
	var texts []string
	for _, field := range found {
		texts = append(texts, field.String())
	}
	return list(texts)
}
