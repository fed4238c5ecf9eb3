package manifest

import (
	"reflect"
	"testing"
)

func FuzzDecode(f *testing.F) {
	for _, seed := range []string{
		"", "- a", "text", "a: [", "a: {b: [1, -2, 0x1f, 017, null, yes, '', <&>], c: {}, d: []}",
		"a: 1.0", "a: 1e3", "a: .nan", "a: 18446744073709551615", "a: 2020-01-02", "a: !!binary /w==",
		"{1: a, true: b}", "? [a]\n: b", "a: &x {b: [1]}\nc: *x\nd: {<<: *x, e: 2}", "a: 1\na: 2", "a: |+\n  b\n\n",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got, err := decode([]byte(text))
		agreesWithJSON(t, text, got, err)
	})
}

func FuzzBodies(f *testing.F) {
	for _, seed := range []string{
		"kind: A\nspec:\n  a: 1\n\ndata: {b: c}\n", "data:\n  a: |+\n    b\n\nkind: A\n", "data:\n  a: |\n    b  \n",
		"spec:\n  a: 1\n# note\n  b: 2\n", "spec:\n- a\n", "spec: {a: 1}\nspec: {b: 2}\n", "spec: a\n---\nspec: b\n",
		"a: \"b\nspec: c\n\"\n", "spec:\n  a: \"b\nkind: c\"\n", "{\nspec: a,\nb: c}\n", "spec: a\n\tb\n",
		"a: &x 1\nspec:\n  b: &x 2\nc: *x\n", "a: &x 1\nspec:\n  b: *x\n", "spec: a\rkind: b\n", "spec:a: b\n",
		"{\nspec: 0,\n}",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		parser := &Parser{largeBody: 1}
		parts := parser.Abridgement()
		if restored := parts.Restore(parts.Shorten(text)); restored != text {
			t.Errorf("%q comes back as %q", text, restored)
		}
		got, err := parser.decodeInParts(text)
		agreesWithJSON(t, text, got, err)
	})
}

func agreesWithJSON(t *testing.T, text string, got map[string]any, err error) {
	t.Helper()
	// Keys such as 1 and "1" fall together, and either may win.
	for range 100 {
		want, wantErr := decodeThroughJSON([]byte(text))
		if (err == nil) == (wantErr == nil) && reflect.DeepEqual(got, want) {
			return
		}
	}
	t.Errorf("%q gives %#v and the error %v, which the way through JSON does not", text, got, err)
}
