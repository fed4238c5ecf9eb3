package source

import (
	"testing"

	"github.com/unsnag/unsnag/job/internal/manifest"
)

func TestRenderedLosesNoObject(t *testing.T) {
	const (
		one = `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "one"}}`
		two = `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "two"}}`
	)
	for name, text := range map[string]string{
		"as jq prints them":       one + "\n" + two + "\n",
		"after a byte order mark": "\ufeff" + one + two,
		"as documents":            one + "\n---\n" + two,
	} {
		incoming, err := Rendered(t.Context(), "the test", text)
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		if docs, err := new(manifest.Parser).Parse(incoming.Rendered); err != nil || len(manifest.Objects(docs)) != 2 {
			t.Errorf("%s: not two objects in %q: %v", name, incoming.Rendered, err)
		}
	}
	if _, err := Rendered(t.Context(), "the test", one+two[:20]); err == nil {
		t.Error("a stream that is cut short passes")
	}
}
