package ownership

import (
	"context"
	"fmt"

	"github.com/unsnag/unsnag/job/internal/deployer"
	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/record"
	"github.com/unsnag/unsnag/job/internal/rehearsal"
	"github.com/unsnag/unsnag/job/internal/remedy"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// ForeignPrunes finds the objects that the chart drops and that another release has taken since.
var ForeignPrunes = &diagnose.Check{
	Name:  "foreign-prunes",
	Codes: []*snag.Explanation{codeForeignPrune},
	Phase: diagnose.Objects,
	Needs: deployer.Profile.KeepsRecords,
	Prune: foreignPrune,
}

var codeForeignPrune = &snag.Explanation{
	Code:     "foreign-prune",
	Title:    "The upgrade would delete another release's object",
	Symptoms: []string{"No error: an object that moved to another release disappears."},
	Cause:    "Helm deletes whatever is in the baseline and not in the chart, without looking at who owns it now.",
	Repair:   "Takes the object out of the baseline.",
}

func foreignPrune(_ context.Context, p *diagnose.Pass, prune *rehearsal.Prune) error {
	owner := record.ReleaseName.Text(prune.Live)
	if prune.Kept || owner == "" || record.Annotated(prune.Live, p.Release) {
		return nil
	}
	p.Report(diagnose.Finding{
		Code: codeForeignPrune, Object: prune.Ref, Repair: remedy.Spare(p, prune.Live),
		Message: fmt.Sprintf("The chart drops it, so Helm would delete it, but it now belongs to release %s/%s.",
			record.ReleaseNamespace.Text(prune.Live), owner),
	})
	return nil
}
