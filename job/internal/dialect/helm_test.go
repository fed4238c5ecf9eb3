package dialect_test

import (
	"testing"

	"github.com/unsnag/unsnag/job/internal/dialect"
)

func TestParse(t *testing.T) {
	for text, want := range map[string]dialect.Helm{
		"4.1.0":                          {Version: "v4.1.0"},
		"v4.0.0-rc.1":                    {Version: "v4.0.0-rc.1"},
		"v3.19.0+conda-forge+g5a0d4fe\n": {Version: "v3.19.0+conda-forge"},
		`version.BuildInfo{Version:"v3.9+unreleased", GitCommit:"7f", GitTreeState:"dirty", GoVersion:"go1.17.6"}`: {
			Version: "v3.9+unreleased", GitCommit: "7f", GitTreeState: "dirty", GoVersion: "go1.17.6",
		},
		"5.0.0": {}, "": {}, "4": {},
	} {
		if got, err := dialect.Parse(text); got != want || (err != nil) != (want == dialect.Helm{}) {
			t.Errorf("%q: %+v, %v", text, got, err)
		}
	}
}

func TestEndMayMatter(t *testing.T) {
	for document, want := range map[string]bool{
		"data:\n  a: |\n    text  \n":             true,
		"data:\n  a: |+\n    text\n\n":            true,
		"data:\n  a: |+\n\n\n":                    true,
		"args:\n- >-\n  one\n    two\n      \n":   true,
		"data:\n  a: |\n    text\n\n":             false,
		"data:\n  a: |+\n    text\n  b: plain \n": false,
	} {
		if got := dialect.EndMayMatter(document); got != want {
			t.Errorf("%q: %v", document, got)
		}
	}
}
