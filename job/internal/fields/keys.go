package fields

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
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

// keyNames returns the fields that identify an item of the list at the path, or nil if it has no keys.
func keyNames(list Path) []string {
	switch name := list.Last(); {
	case name != "ports":
		return listKeys[name]
	case len(list) == 2:
		return []string{"port", "protocol"}
	case slices.Contains(list.Names(), "containers") || slices.Contains(list.Names(), "initContainers"):
		return []string{"containerPort", "protocol"}
	default:
		return nil
	}
}

func keyOf(list Path, item any) value.FieldList {
	var key value.FieldList
	for _, name := range keyNames(list) {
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
	unset := members[name] == nil || members[name] == ""
	if name == "protocol" && members != nil && unset {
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

// Tangled returns the merged lists that a strategic patch gets wrong, because an item lacks the merge key or two
// share it. Ports are merged by number alone, so the same port on TCP and UDP is such a list.
func Tangled(obj Object) []Path {
	if obj == nil || !BuiltIn(obj.GroupVersionKind()) || obj.GetKind() == "CustomResourceDefinition" {
		return nil
	}
	return tangled(nil, Content(obj).Object)
}

func tangled(at Path, node any) []Path {
	var found []Path
	switch typed := node.(type) {
	case map[string]any:
		for name, member := range typed {
			found = append(found, tangled(at.Child(name), member)...)
		}
	case []any:
		seen := map[string]bool{}
		for _, item := range typed {
			key := keyOf(at, item)
			if key == nil && keyNames(at) == nil {
				return nil
			}
			if key == nil || seen[value.ToString(key[0].Value)] {
				return []Path{at}
			}
			seen[value.ToString(key[0].Value)] = true
			found = append(found, tangled(append(slices.Clip(at), fieldpath.PathElement{Key: &key}), item)...)
		}
	}
	return found
}

// Untangle returns the chart's list at the path, followed by the live items that neither the chart nor the baseline
// knows. With keepLive, an item that is in the chart once and live once stays as it is live.
func (p Path) Untangle(target, base, live Object, keepLive bool) (wanted, foreign []any) {
	list := func(obj Object) []any {
		found, _ := p.Get(obj)
		items, _ := found.([]any)
		return items
	}
	for _, item := range list(target) {
		key := keyOf(p, item)
		if key == nil || key[0].Value.Unstructured() == "" {
			continue // stored without its merge key, it would fail the patch again
		}
		if keepLive && len(withKey(list(target), key)) == 1 {
			if held := withKey(list(live), key); len(held) == 1 {
				item = held[0]
			}
		}
		wanted = append(wanted, item)
	}
	for _, item := range list(live) {
		if key := keyOf(p, item); key != nil && len(withKey(list(target), key))+len(withKey(list(base), key)) == 0 {
			foreign = append(foreign, item)
		}
	}
	return wanted, foreign
}

// Members returns the path and every one below it that a field manager can own.
func (p Path) Members(obj Object) []Path {
	members := []Path{p}
	switch found, _ := p.Get(obj); typed := found.(type) {
	case map[string]any:
		for name := range typed {
			members = append(members, p.Child(name).Members(obj)...)
		}
	case []any:
		for _, item := range p.Units(obj) {
			if len(item) > len(p) {
				members = append(members, item.Members(obj)...)
			}
		}
	}
	return members
}

// Units returns the smallest parts of the value at the path that can come and go on their own: scalars, whole lists
// without keys, and the items of keyed ones.
func (p Path) Units(obj Object) []Path {
	var units []Path
	found, _ := p.Get(obj)
	switch typed := found.(type) {
	case map[string]any:
		if len(p) > 0 && p[len(p)-1].Key != nil {
			break
		}
		for name := range typed {
			units = append(units, p.Child(name).Units(obj)...)
		}
	case []any:
		for _, item := range typed {
			if key := keyOf(p, item); key != nil {
				units = append(units, append(slices.Clip(p), fieldpath.PathElement{Key: &key}))
			}
		}
	}
	if len(units) == 0 {
		return []Path{p}
	}
	return Outermost(units)
}
