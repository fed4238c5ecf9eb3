package twin

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// fields is an object taken apart. Each path, such as spec.containers[name=app].image, gives its value as JSON.
// A Secret's values are decoded.
type fields map[string]string

// bookkeeping starts the paths that Helm, unsnag and the controllers keep for themselves. An = marks a path's end.
var bookkeeping = []string{
	"metadata.labels.app.kubernetes.io/managed-by", "metadata.annotations.meta.helm.sh/",
	"metadata.labels.unsnag/", "metadata.annotations.unsnag/", "metadata.annotations." + Heartbeat,
	"metadata.annotations.deployment.kubernetes.io/", "metadata.annotations.pv.kubernetes.io/",
	"spec.clusterIPs", "spec.template.spec.serviceAccount=", "spec.serviceAccount=",
}

const (
	hookField   = "metadata.annotations.helm.sh/hook"
	policyField = "metadata.annotations.helm.sh/resource-policy"
)

func fieldsOf(obj *unstructured.Unstructured) fields {
	content := maps.Clone(obj.Object)
	for _, name := range []string{"apiVersion", "kind", "metadata", "status"} {
		delete(content, name)
	}
	f := fields{}
	if obj.GetKind() == "Secret" {
		f.addSecretData(obj)
		delete(content, "data")
		delete(content, "stringData")
	}
	f.add("", content)
	for _, name := range []string{"labels", "annotations"} {
		members, _, _ := unstructured.NestedFieldNoCopy(obj.Object, "metadata", name)
		f.add("metadata."+name, members)
	}
	maps.DeleteFunc(f, func(path, _ string) bool { return isBookkeeping(path) })
	return f
}

func isBookkeeping(path string) bool {
	return slices.ContainsFunc(bookkeeping, func(start string) bool { return strings.HasPrefix(path+"=", start) })
}

func (f fields) addSecretData(obj *unstructured.Unstructured) {
	data, _, _ := unstructured.NestedStringMap(obj.Object, "data")
	for key, encoded := range data {
		plain, _ := base64.StdEncoding.DecodeString(encoded)
		f.add("data."+key, string(plain))
	}
	f.add("data", obj.Object["stringData"])
}

func (f fields) add(path string, node any) {
	switch value := node.(type) {
	case nil:
	case map[string]any:
		for name, member := range value {
			f.add(strings.TrimPrefix(path+"."+name, "."), member)
		}
	case []any:
		f.addList(path, value)
	default:
		f[path] = encode(value)
	}
}

// addList takes a list whose items have no keys for one value.
func (f fields) addList(path string, items []any) {
	if slices.ContainsFunc(items, func(item any) bool { return keyOf(item) == "" }) {
		f[path] = encode(items)
		return
	}
	seen := map[string]int{}
	for _, item := range items {
		key := keyOf(item)
		if seen[key]++; seen[key] > 1 {
			key += fmt.Sprintf("[%d]", seen[key])
		}
		f.add(path+key, item)
	}
}

func keyOf(item any) string {
	members, _ := item.(map[string]any)
	switch {
	case members["port"] != nil:
		return fmt.Sprintf("[port=%v,protocol=%v]", members["port"], cmp.Or[any](members["protocol"], "TCP"))
	case members["mountPath"] != nil:
		return fmt.Sprintf("[mountPath=%v]", members["mountPath"])
	case members["name"] != nil:
		return fmt.Sprintf("[name=%v]", members["name"])
	default:
		return ""
	}
}

func encode(value any) string {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err) // the value has come from JSON
	}
	return string(text)
}

func (f fields) paths() []string { return slices.Sorted(maps.Keys(f)) }

// differing returns the paths at which the other has something else, or nothing, or is alone.
func (f fields) differing(other fields) []string {
	both := maps.Clone(f)
	if both == nil {
		both = fields{}
	}
	maps.Copy(both, other)
	return slices.DeleteFunc(both.paths(), func(path string) bool { return f[path] == other[path] })
}

// hasUnder reports whether there is a field at the path or below it.
func (f fields) hasUnder(parent string) bool {
	return slices.ContainsFunc(f.paths(), func(path string) bool { return within(path, parent) })
}

// valuesAt returns the strings at the paths with that ending.
func (f fields) valuesAt(ending string) []string {
	var values []string
	for _, path := range f.paths() {
		if strings.HasSuffix(path, ending) {
			values = append(values, strings.Trim(f[path], `"`))
		}
	}
	return values
}

func within(path, parent string) bool {
	rest, found := strings.CutPrefix(path, parent)
	return found && (rest == "" || rest[0] == '.' || rest[0] == '[')
}

// plainPath gives a path of unsnag's report in the form of fields.
func plainPath(reported string) string { return strings.ReplaceAll(reported, `"`, "") }
