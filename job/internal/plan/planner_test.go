package plan

import (
	"slices"
	"testing"

	"github.com/unsnag/unsnag/job/internal/record"
	"github.com/unsnag/unsnag/job/internal/snag"
)

func TestDeletesComeLastWithWhatBuildsOnThem(t *testing.T) {
	repair := func(summary string, op snag.Op, name string) *snag.Repair {
		return &snag.Repair{Summary: summary, Steps: []snag.Step{{Op: op, Object: snag.Ref{APIVersion: "v1", Kind: "Secret", Name: name}}}}
	}
	var got []string
	for _, ordered := range deletesLast([]*snag.Repair{
		repair("adopt a", snag.OpPatch, "a"), repair("recreate a", snag.OpDelete, "a"), repair("release a's fields", snag.OpOwn, "a"),
		repair("prune a revision", snag.OpDelete, record.Name("shop", 2)), repair("adopt b", snag.OpPatch, "b"),
	}) {
		got = append(got, ordered.Summary)
	}
	if want := []string{"adopt a", "prune a revision", "adopt b", "recreate a", "release a's fields"}; !slices.Equal(got, want) {
		t.Errorf("the order is %q, want %q", got, want)
	}
}
