// Package doc builds the small manifests that tests put into charts and clusters.
//
// Arguments are YAML fragments, and a scene replaces $NS by its namespace:
//
//	doc.Deployment("web").Spec("replicas: 2").Container("image: app:2")
package doc

import (
	"fmt"
	"strings"

	"sigs.k8s.io/yaml"
)

// Doc is one YAML document. One that uses template syntax outside quotes can go into a chart but has no use of the methods.
type Doc string

// New returns an object with nothing but a name.
func New(apiVersion, kind, name string) Doc {
	return Doc(fmt.Sprintf("apiVersion: %s\nkind: %s\nmetadata:\n  name: %s\n", apiVersion, kind, name))
}

// With merges a fragment into the document: maps merge, null removes a key, and anything else replaces.
func (d Doc) With(fragment string) Doc {
	return d.mergeAt(fragment)
}

// Meta merges into metadata.
func (d Doc) Meta(fragment string) Doc {
	return d.mergeAt(fragment, "metadata")
}

// Annotate adds an annotation.
func (d Doc) Annotate(key, value string) Doc {
	return d.mergeAt(fmt.Sprintf("%s: %q", key, value), "metadata", "annotations")
}

// Spec merges into spec.
func (d Doc) Spec(fragment string) Doc {
	return d.mergeAt(fragment, "spec")
}

// Pod merges into the spec of the pod template.
func (d Doc) Pod(fragment string) Doc {
	return d.mergeAt(fragment, "spec", "template", "spec")
}

// Container merges into the first container of the pod template.
func (d Doc) Container(fragment string) Doc {
	return d.mergeAt(fragment, "spec", "template", "spec", "containers")
}

// Selecting replaces a workload's selector and its pods' labels.
func (d Doc) Selecting(labels string) Doc {
	const both = "{selector: {matchLabels: %[1]s}, template: {metadata: {labels: %[1]s}}}"
	return d.Spec(fmt.Sprintf(both, "null")).Spec(fmt.Sprintf(both, labels))
}

// Hook makes the object a Helm hook for the events, with the delete policies if any.
func (d Doc) Hook(events string, policies ...string) Doc {
	if len(policies) > 0 {
		d = d.Annotate("helm.sh/hook-delete-policy", strings.Join(policies, ","))
	}
	return d.Annotate("helm.sh/hook", events)
}

// Keep asks Helm never to delete the object.
func (d Doc) Keep() Doc {
	return d.Annotate("helm.sh/resource-policy", "keep")
}

// Join returns the documents as one YAML stream.
func Join(docs ...Doc) string {
	var stream strings.Builder
	for _, d := range docs {
		stream.WriteString("---\n" + strings.TrimSpace(string(d)) + "\n")
	}
	return stream.String()
}

// mergeAt follows the path, through the first item of any list, and merges there. Bad YAML is a bug in a test, so it panics.
func (d Doc) mergeAt(fragment string, path ...string) Doc {
	root := parse(string(d))
	node := root
	for _, key := range path {
		child := node[key]
		if list, ok := child.([]any); ok {
			child = list[0]
		}
		next, ok := child.(map[string]any)
		if !ok {
			next = map[string]any{}
			node[key] = next
		}
		node = next
	}
	merge(node, parse(fragment))
	text, err := yaml.Marshal(root)
	if err != nil {
		panic(err)
	}
	return Doc(text)
}

func parse(text string) map[string]any {
	fields := map[string]any{}
	if err := yaml.Unmarshal([]byte(text), &fields); err != nil {
		panic(fmt.Sprintf("%v in:\n%s", err, text))
	}
	return fields
}

func merge(into, from map[string]any) {
	for key, value := range from {
		existing, intoMap := into[key].(map[string]any)
		added, fromMap := value.(map[string]any)
		switch {
		case value == nil:
			delete(into, key)
		case intoMap && fromMap:
			merge(existing, added)
		default:
			into[key] = value
		}
	}
}
