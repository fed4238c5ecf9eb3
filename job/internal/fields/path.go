// Package fields addresses, compares and attributes the fields of unstructured objects.
package fields

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/value"
)

// Object is a Kubernetes object of any kind.
type Object = *unstructured.Unstructured

// Path addresses a field as managedFields does: list items by their key where the list has one.
type Path fieldpath.Path

// At returns the path through the named fields.
func At(names ...string) Path { return Path(nil).Child(names...) }

// The starts of most paths.
var (
	Spec        = At("spec")
	Labels      = At("metadata", "labels")
	Annotations = At("metadata", "annotations")
)

// Child returns the path extended by field names.
func (p Path) Child(names ...string) Path {
	child := slices.Clone(p)
	for _, name := range names {
		child = append(child, fieldpath.PathElement{FieldName: &name})
	}
	return child
}

// Item returns the path to a list's item by its position.
func (p Path) Item(at int) Path { return append(slices.Clip(p), fieldpath.PathElement{Index: &at}) }

// String gives a form such as spec.containers[name="main"].image.
func (p Path) String() string { return strings.TrimPrefix(fieldpath.Path(p).String(), ".") }

// Names returns the field names alone, without the list items.
func (p Path) Names() []string {
	var names []string
	for _, element := range p {
		if element.FieldName != nil {
			names = append(names, *element.FieldName)
		}
	}
	return names
}

// Last returns the last field name.
func (p Path) Last() string {
	for _, element := range slices.Backward(p) {
		if element.FieldName != nil {
			return *element.FieldName
		}
	}
	return ""
}

// Within reports whether p is the given path or lies below it.
func (p Path) Within(parent Path) bool {
	return len(p) >= len(parent) && fieldpath.Path(p[:len(parent)]).Equals(fieldpath.Path(parent))
}

// Under reports whether the field names of p start with the given ones.
func (p Path) Under(names ...string) bool {
	own := p.Names()
	return len(own) >= len(names) && slices.Equal(own[:len(names)], names)
}

// BeyondMetadata reports whether the path lies outside an object's metadata.
func (p Path) BeyondMetadata() bool { return !p.Under("metadata") }

// Whole cuts the path at the first list without keys, since such a list is patched and owned as one value.
func (p Path) Whole() Path {
	if at := slices.IndexFunc(p, func(e fieldpath.PathElement) bool { return e.Index != nil }); at >= 0 {
		return p[:at]
	}
	return p
}

// CauseNames returns the field names of a path in an API error, such as spec.ports[1].name.
func CauseNames(field string) []string {
	var plain strings.Builder
	depth := 0
	for _, char := range field {
		switch {
		case char == '[':
			depth++
		case char == ']':
			depth = max(depth-1, 0)
		case depth == 0:
			plain.WriteRune(char)
		}
	}
	return strings.FieldsFunc(plain.String(), func(char rune) bool { return char == '.' })
}

// Get returns the value at the path, not a copy. A null counts as absent.
func (p Path) Get(obj Object) (any, bool) {
	if obj == nil {
		return nil, false
	}
	var node any = obj.Object
	for _, element := range p {
		node = child(node, element)
	}
	return node, node != nil
}

// True reports whether the field is the boolean true.
func (p Path) True(obj Object) bool {
	found, _ := p.Get(obj)
	return found == true
}

// Has reports whether the object has a value at the path.
func (p Path) Has(obj Object) bool {
	_, found := p.Get(obj)
	return found
}

// Text returns the string at the path, or "".
func (p Path) Text(obj Object) string {
	found, _ := p.Get(obj)
	text, _ := found.(string)
	return text
}

// Int returns the number at the path, or 0.
func (p Path) Int(obj Object) int64 {
	found, _ := p.Get(obj)
	number, _ := asNumber(found)
	return int64(number)
}

// Map returns the map at the path, not a copy.
func (p Path) Map(obj Object) map[string]any {
	found, _ := p.Get(obj)
	members, _ := found.(map[string]any)
	return members
}

// Strings returns the string members of the map at the path.
func (p Path) Strings(obj Object) map[string]string {
	texts := map[string]string{}
	for key, member := range p.Map(obj) {
		if text, isText := member.(string); isText {
			texts[key] = text
		}
	}
	return texts
}

// Texts returns the strings in the list at the path.
func (p Path) Texts(obj Object) []string {
	found, _ := p.Get(obj)
	list, _ := found.([]any)
	var texts []string
	for _, item := range list {
		if text, isText := item.(string); isText {
			texts = append(texts, text)
		}
	}
	return texts
}

// Items returns the maps in the list at the path, not copies, each wrapped so that paths apply to it.
func (p Path) Items(obj Object) []Object {
	found, _ := p.Get(obj)
	list, _ := found.([]any)
	var items []Object
	for _, item := range list {
		if members, isMap := item.(map[string]any); isMap {
			items = append(items, &unstructured.Unstructured{Object: members})
		}
	}
	return items
}

// Set stores a copy of the value at the path and creates what leads to it. A nil value removes the field.
func (p Path) Set(obj Object, to any) {
	if len(p) == 0 || to == nil && !p.Has(obj) {
		return
	}
	if members, isMap := store(obj.Object, p, runtime.DeepCopyJSONValue(to)).(map[string]any); isMap {
		obj.Object = members
	}
}

// Remove deletes the field or list item.
func (p Path) Remove(obj Object) { p.Set(obj, nil) }

// Copy makes the field of to what it is in from, absent included.
func (p Path) Copy(from, to Object) {
	found, _ := p.Get(from)
	p.Set(to, found)
}

func child(node any, element fieldpath.PathElement) any {
	if element.FieldName != nil {
		members, _ := node.(map[string]any)
		return members[*element.FieldName]
	}
	list, _ := node.([]any)
	if at := indexOf(list, element); at >= 0 {
		return list[at]
	}
	return nil
}

func store(node any, path Path, to any) any {
	if len(path) == 0 {
		return to
	}
	element := path[0]
	below := child(node, element)
	if below == nil && element.Key != nil {
		below = keyFields(*element.Key)
	}
	below = store(below, path[1:], to)
	if element.FieldName != nil {
		members, _ := node.(map[string]any)
		if members == nil {
			members = map[string]any{}
		}
		members[*element.FieldName] = below
		if below == nil {
			delete(members, *element.FieldName)
		}
		return members
	}
	list, _ := node.([]any)
	switch at := indexOf(list, element); {
	case at < 0:
		return append(list, below)
	case below == nil:
		return slices.Delete(list, at, at+1)
	default:
		list[at] = below
		return list
	}
}

func indexOf(list []any, element fieldpath.PathElement) int {
	switch {
	case element.Index != nil && *element.Index < len(list):
		return *element.Index
	case element.Key != nil:
		return slices.IndexFunc(list, func(item any) bool { return hasKey(item, *element.Key) })
	case element.Value != nil:
		sameValue := func(item any) bool { return value.Equals(value.NewValueInterface(item), *element.Value) }
		return slices.IndexFunc(list, sameValue)
	default:
		return -1
	}
}
