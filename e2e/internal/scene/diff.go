package scene

import (
	"fmt"
	"slices"
	"strings"
)

// ObjectChange is one object of a plan's diff.
type ObjectChange struct {
	Action    string         `json:"action"`
	Object    Object         `json:"object"`
	Restart   string         `json:"restart"`
	Estimated bool           `json:"estimated"`
	Volatile  bool           `json:"volatile"`
	Fields    []ChangedField `json:"fields"`
}

// ChangedField is one field of a plan's diff.
type ChangedField struct {
	FieldChange

	Volatile bool   `json:"volatile"`
	Drift    bool   `json:"drift"`
	Digest   string `json:"digest"`
}

// String gives PATH: FROM > TO, and the marks.
func (f ChangedField) String() string {
	text := fmt.Sprintf("%s: %s > %s", f.Path, f.From, f.To)
	if f.Volatile {
		text += " volatile"
	}
	if f.Drift {
		text += " drift"
	}
	return strings.Join(strings.Fields(text), " ")
}

// Shows asserts that the diff has an object, given as ACTION Kind/name and its restart, with exactly these fields.
func (r *Result) Shows(heading string, fields ...string) *Result {
	r.scene.T.Helper()
	var headings []string
	for _, change := range r.Report.Upgrade.Diff {
		headings = append(headings, strings.TrimSpace(fmt.Sprint(change.Action, " ", change.Object, " ", change.Restart)))
		if headings[len(headings)-1] != heading {
			continue
		}
		var shown []string
		for _, field := range change.Fields {
			shown = append(shown, field.String())
		}
		if slices.Sort(shown); !slices.Equal(shown, slices.Sorted(slices.Values(fields))) {
			r.Fatalf("%s has the fields\n%s\nwant\n%s", heading, strings.Join(shown, "\n"), strings.Join(fields, "\n"))
		}
		return r
	}
	r.Fatalf("the diff lacks %s; it has %q", heading, headings)
	return r
}
