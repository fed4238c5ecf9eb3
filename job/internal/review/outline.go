package review

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/record"
	"github.com/unsnag/unsnag/job/internal/redact"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/workload"
)

// leaf is a scalar, an empty map, or a list whose items have no keys. The zero leaf stands for an absent field.
type leaf struct {
	path  string
	field redact.Field
	value any
	// text is the value as JSON, in which the two types of a number are the same.
	text string
}

// outline is an object taken apart into its leaves. A leaf's path does not depend on what the object is compared with,
// so two plans name the same change alike.
type outline struct {
	builtIn bool
	// paths are those of the leaves, in the order in which they are shown.
	paths  []string
	leaves map[string]leaf
	// branches are the maps and lists that have leaves below them.
	branches map[string]bool
	// orders gives the keys of each list that has some.
	orders map[string][]string
}

// bookkeeping are the annotations that tools and controllers keep for themselves.
var bookkeeping = []string{
	corev1.LastAppliedConfigAnnotation, "deployment.kubernetes.io/revision", "deprecated.daemonset.template.generation",
	record.ReleaseName.Last(), record.ReleaseNamespace.Last(),
}

func outlineOf(obj fields.Object) *outline {
	o := &outline{leaves: map[string]leaf{}, branches: map[string]bool{}, orders: map[string][]string{}}
	if obj == nil {
		return o
	}
	o.builtIn = fields.BuiltIn(obj.GroupVersionKind())
	obj = withoutAccountAlias(obj)
	switch ref := snag.RefOf(obj); {
	case ref.Is(snag.StatefulSet):
		obj = fields.WithoutClaimDefaults(obj)
	case ref.Is(snag.CRD):
		obj = withoutDescriptions(obj)
	}
	o.addMembers("", redact.Field{Kind: obj.GetKind()}, fields.Content(obj).Object)
	return o
}

// withoutAccountAlias names a pod's account once. The server keeps the deprecated serviceAccount in step with it.
func withoutAccountAlias(obj fields.Object) fields.Object {
	pod := workload.PodSpec(snag.RefOf(obj))
	alias, name := pod.Child("serviceAccount"), pod.Child("serviceAccountName")
	if pod == nil || !alias.Has(obj) {
		return obj
	}
	obj = obj.DeepCopy()
	if name.Text(obj) == "" {
		name.Set(obj, alias.Text(obj))
	}
	alias.Remove(obj)
	return obj
}

func (o *outline) add(path string, field redact.Field, node any) {
	members, _ := node.(map[string]any)
	items, _ := node.([]any)
	keys := o.keysOf(field, items)
	switch {
	case node == nil, isBookkeeping(field.Names, node):
	case len(members) > 0:
		o.branches[path] = true
		o.addMembers(path+".", field.Holding(members), members)
	case len(keys) > 0:
		o.branches[path], o.orders[path] = true, keys
		for at, item := range items {
			field.Label = nameOf(item)
			o.add(path+keys[at], field, item)
		}
	default:
		o.put(leaf{path: path, field: field, value: node, text: redact.Encode(node)})
	}
}

func (o *outline) put(found leaf) {
	o.paths, o.leaves[found.path] = append(o.paths, found.path), found
}

var plainName = regexp.MustCompile(`^[\w/-]+$`)

func (o *outline) addMembers(prefix string, field redact.Field, members map[string]any) {
	for _, name := range slices.Sorted(maps.Keys(members)) {
		step := name
		if !plainName.MatchString(name) {
			step = strconv.Quote(name)
		}
		o.add(prefix+step, field.Child(name), members[name])
	}
}

func isBookkeeping(names []string, node any) bool {
	if names[0] != "metadata" {
		return false
	}
	if members, isMap := node.(map[string]any); isMap {
		return len(members) == 0
	}
	last := names[len(names)-1]
	return slices.Contains(bookkeeping, last) || strings.HasPrefix(last, "unsnag/")
}

// keysOf returns what tells the items of a list apart, or nil if one has nothing.
func (o *outline) keysOf(list redact.Field, items []any) []string {
	var keys []string
	seen := map[string]int{}
	for _, item := range items {
		key := ""
		if o.builtIn {
			key = fields.At(list.Names...).ItemKey(item)
		}
		// A name that is hidden as a value must not show in a path.
		if name := nameOf(item); key == "" && name != "" && !list.Child("name").Private() {
			key = fmt.Sprintf("[name=%q]", name)
		}
		if key == "" {
			return nil
		}
		if seen[key]++; seen[key] > 1 {
			key += fmt.Sprintf("[%d]", seen[key])
		}
		keys = append(keys, key)
	}
	return keys
}

func nameOf(item any) string {
	members, _ := item.(map[string]any)
	name, _ := members["name"].(string)
	return name
}

func (o *outline) has(path string) bool { return o.leaves[path].text != "" }

// differing returns the paths at which the other outline holds something else. An empty map that gains members, or
// loses its last, is no difference beside those members.
func (o *outline) differing(other *outline) []string {
	var paths []string
	for _, path := range o.paths {
		if o.leaves[path].text != other.leaves[path].text && !o.isFilledIn(other, path) {
			paths = append(paths, path)
		}
	}
	for _, path := range other.paths {
		if !o.has(path) && !other.isFilledIn(o, path) {
			paths = append(paths, path)
		}
	}
	return paths
}

// isFilledIn reports whether a map or list that is empty here has members in the other outline.
func (o *outline) isFilledIn(other *outline, path string) bool {
	text := o.leaves[path].text
	return (text == "{}" || text == "[]") && other.branches[path]
}
