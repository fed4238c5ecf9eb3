package fields

import (
	"encoding/base64"
	"maps"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/value"
)

// Unmet returns the paths at which have does not hold what want asks for.
// These count as no difference: what have holds beyond that, another spelling of a quantity, and the zero values that
// the server drops.
func Unmet(want, have Object) []Path {
	return (&comparison{values: true}).run(want, have)
}

// Absent returns the outermost paths that obj has and other lacks, whatever their values.
func Absent(obj, other Object) []Path {
	return (&comparison{}).run(obj, other)
}

// Changed returns the paths at which two objects differ in either direction.
func Changed(a, b Object) []Path {
	return Outermost(append(Unmet(a, b), Unmet(b, a)...))
}

// Outermost drops the paths that repeat or lie within another.
func Outermost(paths []Path) []Path {
	paths = slices.Clone(paths)
	slices.SortFunc(paths, func(a, b Path) int { return fieldpath.Path(a).Compare(fieldpath.Path(b)) })
	var outer []Path
	for _, path := range paths {
		if len(outer) == 0 || !path.Within(outer[len(outer)-1]) {
			outer = append(outer, path)
		}
	}
	return outer
}

// Same reports whether two objects hold exactly the same at the path.
func (p Path) Same(a, b Object) bool {
	left, _ := p.Get(a)
	right, _ := p.Get(b)
	return reflect.DeepEqual(left, right)
}

// Content returns the part of an object that a chart can state, with a Secret's stringData folded into its data as the
// server does. It shares memory with obj.
func Content(obj Object) Object {
	if obj == nil {
		return &unstructured.Unstructured{Object: map[string]any{}}
	}
	content := maps.Clone(obj.Object)
	delete(content, "status")
	delete(content, "apiVersion")
	delete(content, "kind")
	metadata, _ := content["metadata"].(map[string]any)
	content["metadata"] = map[string]any{"labels": metadata["labels"], "annotations": metadata["annotations"]}
	if plain, found := content["stringData"].(map[string]any); found && obj.GetKind() == "Secret" {
		data := map[string]any{}
		maps.Copy(data, At("data").Map(obj))
		for key, member := range plain {
			if text, isText := member.(string); isText {
				data[key] = base64.StdEncoding.EncodeToString([]byte(text))
			}
		}
		content["data"] = data
		delete(content, "stringData")
	}
	return &unstructured.Unstructured{Object: content}
}

// WithoutClaimDefaults returns a copy without what the server adds to a StatefulSet's claim templates, which a diff
// against the chart would show as removed.
func WithoutClaimDefaults(obj Object) Object {
	plain := obj.DeepCopy()
	for _, template := range At("spec", "volumeClaimTemplates").Items(plain) {
		for _, name := range []string{"apiVersion", "kind", "status"} {
			delete(template.Object, name)
		}
		if mode := At("spec", "volumeMode"); mode.Text(template) == "Filesystem" {
			mode.Remove(template)
		}
	}
	return plain
}

type comparison struct {
	values  bool
	builtIn bool
	// at is a stack, copied only into results: this walk runs over every field of a healthy release.
	at    Path
	found []Path
}

func (c *comparison) run(want, have Object) []Path {
	if want == nil {
		return nil
	}
	c.builtIn = BuiltIn(want.GroupVersionKind())
	c.walk(Content(want).Object, Content(have).Object)
	return Outermost(c.found)
}

func (c *comparison) report() { c.found = append(c.found, slices.Clone(c.at)) }

func (c *comparison) descend(element fieldpath.PathElement, want, have any) {
	c.at = append(c.at, element)
	c.walk(want, have)
	c.at = c.at[:len(c.at)-1]
}

func (c *comparison) walk(want, have any) {
	if want == nil {
		return
	}
	members, isMap := want.(map[string]any)
	switch {
	case have == nil && isMap && c.isOpenMap():
		c.walkMap(members, nil)
	case have == nil:
		if !c.values || !c.dropped(want) {
			c.report()
		}
	case isMap:
		held, _ := have.(map[string]any)
		c.walkMap(members, held)
	default:
		if list, isList := want.([]any); isList {
			held, _ := have.([]any)
			c.walkList(list, held)
		} else if c.values && !c.sameScalar(want, have) {
			c.report()
		}
	}
}

// isOpenMap reports whether several parties write the keys of the current map, so that each key counts on its own.
func (c *comparison) isOpenMap() bool {
	switch c.at.Last() {
	case "metadata", "labels", "annotations":
		return true
	case "data", "binaryData":
		return len(c.at) == 1
	default:
		return false
	}
}

func (c *comparison) walkMap(want, have map[string]any) {
	for name, member := range want {
		if text, isText := member.(string); isText && have[name] == text {
			continue
		}
		c.descend(fieldpath.PathElement{FieldName: &name}, member, have[name])
	}
}

func (c *comparison) walkList(want, have []any) {
	if keys := c.keys(want); keys != nil {
		c.walkKeyed(keys, want, have)
		return
	}
	if len(want) != len(have) {
		if c.values && !c.dropped(want) {
			c.report()
		}
		return
	}
	for at := range want {
		c.descend(fieldpath.PathElement{Index: &at}, want[at], have[at])
	}
}

func (c *comparison) keys(list []any) []value.FieldList {
	if !c.builtIn {
		return nil
	}
	var keys []value.FieldList
	for _, item := range list {
		key := keyOf(c.at, item)
		if key == nil {
			return nil
		}
		keys = append(keys, key)
	}
	return keys
}

func (c *comparison) walkKeyed(keys []value.FieldList, want, have []any) {
	for _, key := range keys {
		wanted, held := withKey(want, key), withKey(have, key)
		switch {
		case len(wanted) == 1 && len(held) == 0:
			c.descend(fieldpath.PathElement{Key: &key}, wanted[0], nil)
		case len(wanted) == 1 && len(held) == 1:
			c.descend(fieldpath.PathElement{Key: &key}, wanted[0], held[0])
		case c.values && !c.sameRun(wanted, held):
			c.report() // no path can name one of two items with the same key
		}
	}
}

func (c *comparison) sameRun(want, have []any) bool {
	return slices.EqualFunc(want, have, func(a, b any) bool {
		inner := comparison{values: true, builtIn: true}
		inner.walk(a, b)
		return len(inner.found) == 0
	})
}

func withKey(list []any, key value.FieldList) []any {
	var items []any
	for _, item := range list {
		if hasKey(item, key) {
			items = append(items, item)
		}
	}
	return items
}

// dropped reports whether the server treats the value as not given.
func (c *comparison) dropped(want any) bool {
	if members, isMap := want.(map[string]any); isMap && c.builtIn {
		for _, member := range members {
			if member != nil && !c.dropped(member) {
				return false
			}
		}
		return true
	}
	if list, isList := want.([]any); isList {
		return c.builtIn && len(list) == 0
	}
	return c.builtIn && reflect.ValueOf(want).IsZero()
}

func (c *comparison) sameScalar(want, have any) bool {
	left, wantsNumber := asNumber(want)
	right, hasNumber := asNumber(have)
	if wantsNumber && hasNumber && reflect.TypeOf(want) != reflect.TypeOf(have) {
		return left == right
	}
	if reflect.DeepEqual(want, have) {
		return true
	}
	if !c.builtIn {
		return false
	}
	if want == "" {
		return !c.inOpenMap() && c.at.Last() != "value" // the server fills in a default
	}
	return !c.inOpenMap() && c.at.Last() != "value" && sameQuantity(want, have)
}

func (c *comparison) inOpenMap() bool {
	return len(c.at) > 1 && (&comparison{at: c.at[:len(c.at)-1]}).isOpenMap()
}

// sameQuantity wants one side in the spelling that the server gives it, so that the tags 1.1 and 1.10 stay apart.
func sameQuantity(a, b any) bool {
	left, err := resource.ParseQuantity(quantityText(a))
	if err != nil {
		return false
	}
	right, err := resource.ParseQuantity(quantityText(b))
	if err != nil || left.Cmp(right) != 0 {
		return false
	}
	return left.String() == quantityText(a) || right.String() == quantityText(b)
}

func quantityText(scalar any) string {
	return strings.Trim(value.ToString(value.NewValueInterface(scalar)), `"`)
}

func asNumber(scalar any) (float64, bool) {
	switch number := scalar.(type) {
	case int64:
		return float64(number), true
	case float64:
		return number, true
	default:
		return 0, false
	}
}

// Wholes cuts each path as Whole does, and drops those that then repeat.
func Wholes(paths []Path) []Path {
	whole := make([]Path, len(paths))
	for at, path := range paths {
		whole[at] = path.Whole()
	}
	return Outermost(whole)
}
