package manifest

import (
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/unsnag/unsnag/job/internal/fields"
)

// skim reads only the apiVersion and kind of a document that states each once, plainly and at the start of a line.
func skim(text string) (Doc, bool) {
	head := map[string]any{}
	for line := range strings.Lines(text) {
		switch key, value, _ := strings.Cut(line, ":"); key {
		case "items":
			return Doc{}, false
		case "apiVersion", "kind":
			value = strings.TrimSpace(value)
			repeated := head[key] != nil
			isPlain := value != "" && !strings.ContainsAny(value, " \t\"'#&*!|>{[")
			if repeated || !isPlain {
				return Doc{}, false
			}
			head[key] = value
		}
	}
	return Doc{Text: text, Objects: []fields.Object{&unstructured.Unstructured{Object: head}}}, len(head) == 2
}
