package manifest

import (
	"errors"
	"reflect"
	"strings"
	"testing"

	"github.com/unsnag/unsnag/job/internal/fields"
)

const (
	first  = "# Source: shop/templates/a.yaml\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: a} # mine\n"
	second = "apiVersion: v1\nkind: Secret\nmetadata: {name: b}\n"
	list   = "apiVersion: v1\nkind: ConfigMapList\nitems:\n- {metadata: {name: c}, data: &d {x: z}}\n- {metadata: {name: d}, data: *d}\n"
)

func parsed(t *testing.T, text string) []Doc {
	t.Helper()
	docs, err := new(Parser).Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	return docs
}

func summary(docs []Doc) string {
	var words []string
	for _, doc := range docs {
		if doc.Err != nil {
			words = append(words, "broken")
		}
		for _, obj := range doc.Objects {
			words = append(words, obj.GetKind()+"/"+obj.GetName())
		}
	}
	return strings.Join(words, " ")
}

var samples = map[string]string{
	"":                                    "",
	"---\n# nothing\n---\n\n---":          "",
	first + "--- # next\n" + second:       "ConfigMap/a Secret/b",
	first + "data:\n  x: |\n    ---\n":    "ConfigMap/a",
	first + "data:\n  x: |\n    text":     "ConfigMap/a",
	list:                                  "ConfigMap/c ConfigMap/d",
	"kind: [unclosed\n---\n" + second:     "broken Secret/b",
	"just text\n---\nmetadata: {name: a}": "broken broken",
	"\ufeff" + strings.ReplaceAll("---\n"+first+"---\n"+second, "\n", "\r\n"): "ConfigMap/a Secret/b",
}

func TestParse(t *testing.T) {
	for text, want := range samples {
		if got := summary(parsed(t, text)); got != want {
			t.Errorf("%q holds %q, want %q", text, got, want)
		}
	}
}

func TestRewriteTouchesOnlyWhatChanges(t *testing.T) {
	docs := parsed(t, first+"---\n# Source: list.yaml\n"+list+"---\nkind: [unclosed\n")
	got, err := Rewrite(docs, func(obj fields.Object) fields.Object {
		if obj.GetName() == "c" {
			return nil
		}
		return obj
	}, Objects(parsed(t, second))...)
	want := "---\n" + first + "---\n# Source: list.yaml\napiVersion: v1\ndata:\n  x: z\nkind: ConfigMap\nmetadata:\n  name: d\n" +
		"---\napiVersion: v1\nkind: Secret\nmetadata:\n  name: b\n"
	if err != nil || got != want {
		t.Errorf("got %v and\n%s", err, got)
	}
}

func TestLimits(t *testing.T) {
	for _, text := range []string{strings.Repeat(second+"---\n", MaxObjects+1), "{apiVersion: v1, kind: PodList, items: [" + strings.Repeat("{},", MaxObjects+1) + "]}"} {
		if _, err := new(Parser).Parse(text); !errors.Is(err, ErrTooMany) {
			t.Errorf("%.50q gives %v", text, err)
		}
	}
	nested := func(depth int) string {
		return second + "x: " + strings.Repeat("[", depth) + strings.Repeat("]", depth)
	}
	if got := summary(parsed(t, nested(MaxDepth))); got != "Secret/b" {
		t.Errorf("at the limit it holds %q", got)
	}
	if _, err := new(Parser).Parse(nested(MaxDepth + 1)); !errors.Is(err, ErrTooDeep) {
		t.Errorf("past the limit: %v", err)
	}
}

// A baseline is rewritten from a parsed manifest, and Helm deletes whatever that loses.
func FuzzManifest(f *testing.F) {
	for text := range samples {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		docs, err := new(Parser).Parse(text)
		if err != nil {
			return
		}
		kept, err := Rewrite(docs, func(obj fields.Object) fields.Object { return obj })
		if err != nil {
			t.Fatal(err)
		}
		if !reflect.DeepEqual(Objects(parsed(t, kept)), Objects(docs)) {
			t.Fatalf("it reads differently as\n%q", kept)
		}
	})
}
