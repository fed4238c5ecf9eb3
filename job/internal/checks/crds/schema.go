package crds

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	utilversion "k8s.io/apimachinery/pkg/util/version"

	"github.com/unsnag/unsnag/job/internal/fields"
)

var (
	crdVersions       = fields.Spec.Child("versions")
	crdNames          = fields.Spec.Child("names")
	statusSubresource = fields.At("subresources", "status")
	rootSchema        = fields.At("schema", "openAPIV3Schema")
)

// implicitFields are those that every resource has, whatever its schema says.
var implicitFields = []string{"apiVersion", "kind", "metadata"}

// schemaField is a field of one version of a CRD, or without names the version itself. "*" stands for any key of a map.
type schemaField struct {
	version string
	names   []string
}

func (f schemaField) String() string {
	return strings.TrimSuffix(f.version+":"+strings.Join(f.names, "."), ":")
}

func (f schemaField) child(name string) schemaField {
	return schemaField{f.version, append(slices.Clip(f.names), name)}
}

func versionsOf(crd fields.Object) map[string]fields.Object {
	versions := map[string]fields.Object{}
	for _, version := range crdVersions.Items(crd) {
		versions[fields.At("name").Text(version)] = version
	}
	return versions
}

// onlyIn returns the versions and fields that crd has and other would not keep.
func onlyIn(crd, other fields.Object) []schemaField {
	var found []schemaField
	own, others := versionsOf(crd), versionsOf(other)
	for _, name := range slices.Sorted(maps.Keys(own)) {
		if others[name] == nil {
			found = append(found, schemaField{version: name})
			continue
		}
		for _, names := range fieldsOnlyIn(rootSchema.Map(own[name]), rootSchema.Map(others[name]), nil) {
			found = append(found, schemaField{name, names})
		}
	}
	return found
}

// node is one level of an OpenAPI schema.
type node map[string]any

func (n node) child(name string) node {
	members, _ := n[name].(map[string]any)
	return members
}

// keepsUnknown reports whether the server stores the fields that this level does not list.
func (n node) keepsUnknown() bool {
	return n["x-kubernetes-preserve-unknown-fields"] == true || n["additionalProperties"] != nil
}

func fieldsOnlyIn(own, other node, at []string) [][]string {
	var found [][]string
	properties := own.child("properties")
	for _, name := range slices.Sorted(maps.Keys(properties)) {
		path := append(slices.Clip(at), name)
		implicit := len(at) == 0 && slices.Contains(implicitFields, name)
		if counterpart := other.child("properties").child(name); counterpart != nil {
			found = append(found, fieldsOnlyIn(properties.child(name), counterpart, path)...)
		} else if !other.keepsUnknown() && !implicit {
			found = append(found, path)
		}
	}
	if items := own.child("items"); items != nil {
		found = append(found, fieldsOnlyIn(items, other.child("items"), at)...)
	}
	values, otherValues := own.child("additionalProperties"), other.child("additionalProperties")
	if values != nil && otherValues != nil {
		found = append(found, fieldsOnlyIn(values, otherValues, append(slices.Clip(at), "*"))...)
	}
	return found
}

// holds reports whether a resource has a value in the field.
func holds(value any, names []string) bool {
	if len(names) == 0 {
		return value != nil
	}
	switch typed := value.(type) {
	case []any:
		return slices.ContainsFunc(typed, func(item any) bool { return holds(item, names) })
	case map[string]any:
		if names[0] != "*" {
			return holds(typed[names[0]], names[1:])
		}
		return slices.ContainsFunc(slices.Collect(maps.Values(typed)), func(member any) bool {
			return holds(member, names[1:])
		})
	default:
		return false
	}
}

// defining returns what a chart decides of a CRD. Conversion settings are left out, since controllers inject into them.
func defining(crd fields.Object) fields.Object {
	part := fields.Stub(crd)
	// The status subresource is an empty map, which a comparison takes for nothing.
	var withStatus []any
	for _, version := range crdVersions.Items(crd) {
		withStatus = append(withStatus, statusSubresource.Has(version))
	}
	part.Object["spec"] = map[string]any{
		"versions": fields.Spec.Map(crd)["versions"], "withStatus": withStatus,
		"scope": fields.Spec.Map(crd)["scope"], "names": namesOf(crd),
	}
	return part
}

// namesOf returns a CRD's names, with those that the server fills in.
func namesOf(crd fields.Object) map[string]any {
	names := map[string]any{}
	maps.Copy(names, crdNames.Map(crd))
	kind := crdNames.Child("kind").Text(crd)
	names["singular"] = cmp.Or(crdNames.Child("singular").Text(crd), strings.ToLower(kind))
	names["listKind"] = cmp.Or(crdNames.Child("listKind").Text(crd), kind+"List")
	return names
}

// labelledOlder reports whether a version annotation or label, as many operators put on their CRDs, is lower than the
// live one.
func labelledOlder(crd, live fields.Object) bool {
	for _, block := range []fields.Path{fields.Annotations, fields.Labels} {
		for key, text := range block.Strings(crd) {
			if !strings.HasSuffix(key, "version") || strings.HasPrefix(key, "controller-gen.") {
				continue
			}
			own, ownErr := utilversion.ParseGeneric(text)
			other, otherErr := utilversion.ParseGeneric(block.Child(key).Text(live))
			if ownErr == nil && otherErr == nil && own.LessThan(other) {
				return true
			}
		}
	}
	return false
}
