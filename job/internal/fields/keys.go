package fields

import (
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/structured-merge-diff/v6/value"
)

// listKeys gives the fields that identify an item in the merged lists of built-in kinds, in the order of managedFields.
var listKeys = map[string][]string{
	"containers":                {"name"},
	"initContainers":            {"name"},
	"env":                       {"name"},
	"volumes":                   {"name"},
	"imagePullSecrets":          {"name"},
	"secrets":                   {"name"},
	"webhooks":                  {"name"},
	"matchConditions":           {"name"},
	"resourceClaims":            {"name"},
	"schedulingGates":           {"name"},
	"volumeMounts":              {"mountPath"},
	"volumeDevices":             {"devicePath"},
	"hostAliases":               {"ip"},
	"topologySpreadConstraints": {"topologyKey", "whenUnsatisfiable"},
}

// BuiltIn reports whether Helm patches the kind strategically and three-way. Every other kind gets a merge patch.
func BuiltIn(gvk schema.GroupVersionKind) bool {
	return gvk.Group == "apiextensions.k8s.io" || scheme.Scheme.Recognizes(gvk)
}

// keyOf returns the key of an item of the list at the path, or nil if that list has no keys.
func keyOf(list Path, item any) value.FieldList {
	names := listKeys[list.Last()]
	if list.Last() == "ports" {
		if len(list) == 2 {
			names = []string{"port", "protocol"}
		} else if list.Under("spec", "containers") || list.Under("spec", "template") || list.Under("spec", "jobTemplate") {
			names = []string{"containerPort", "protocol"}
		}
	}
	var key value.FieldList
	for _, name := range names {
		part := keyPart(item, name)
		if part == nil {
			return nil
		}
		key = append(key, value.Field{Name: name, Value: value.NewValueInterface(part)})
	}
	return key
}

func keyPart(item any, name string) any {
	members, _ := item.(map[string]any)
	if name == "protocol" && members != nil && (members[name] == nil || members[name] == "") {
		return "TCP"
	}
	return members[name]
}

func hasKey(item any, key value.FieldList) bool {
	for _, part := range key {
		if !value.Equals(value.NewValueInterface(keyPart(item, part.Name)), part.Value) {
			return false
		}
	}
	return true
}

func keyFields(key value.FieldList) map[string]any {
	item := map[string]any{}
	for _, part := range key {
		item[part.Name] = part.Value.Unstructured()
		if number, isNumber := asNumber(item[part.Name]); isNumber {
			item[part.Name] = int64(number)
		}
	}
	return item
}
