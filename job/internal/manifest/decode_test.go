package manifest

import (
	"reflect"
	"testing"
)

func FuzzDecodeIsTheWayThroughJSON(f *testing.F) {
	for _, seed := range []string{
		"", "- a", "text", "a: [", "a: {b: [1, -2, 0x1f, 017, null, yes, '', <&>], c: {}, d: []}",
		"a: 1.0", "a: 1e3", "a: .nan", "a: 18446744073709551615", "a: 2020-01-02", "a: !!binary /w==",
		"{1: a, true: b}", "? [a]\n: b", "a: &x {b: [1]}\nc: *x\nd: {<<: *x, e: 2}", "a: 1\na: 2", "a: |+\n  b\n\n",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got, err := decode([]byte(text))
		// Keys such as 1 and "1" fall together, and either may win.
		for range 100 {
			want, wantErr := decodeThroughJSON([]byte(text))
			if (err == nil) == (wantErr == nil) && reflect.DeepEqual(got, want) {
				return
			}
		}
		t.Errorf("%q gives %#v and the error %v, which JSON does not", text, got, err)
	})
}
