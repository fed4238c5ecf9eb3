package ownership

import (
	"context"
	"fmt"
	"slices"

	"github.com/unsnag/unsnag/job/internal/deployer"
	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/record"
	"github.com/unsnag/unsnag/job/internal/rehearsal"
	"github.com/unsnag/unsnag/job/internal/remedy"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// ForeignPrunes finds the objects that the chart drops and that are somebody else's.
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
	Cause: "Helm deletes whatever the stored manifest has and the chart lacks, whoever owns it now. The owner " +
		"may be another release, or whoever created an object that only a failed revision lists.",
	Repair: "unsnag takes the object out of the stored manifest.",
}

func foreignPrune(ctx context.Context, p *diagnose.Pass, prune *rehearsal.Prune) error {
	if prune.Kept || record.Annotated(prune.Live, p.Release) {
		return nil
	}
	reason := fmt.Sprintf("it now belongs to release %s/%s",
		record.ReleaseNamespace.Text(prune.Live), record.ReleaseName.Text(prune.Live))
	if record.ReleaseName.Text(prune.Live) == "" {
		if foreign, err := madeByAnother(ctx, p, prune); err != nil || !foreign {
			return err
		}
		reason = "somebody else has created it: the revision that lists it failed before Helm got to it"
	}
	p.Report(diagnose.Finding{
		Code: codeForeignPrune, Object: prune.Ref, Repair: remedy.Spare(p, prune.Live),
		Message: "The chart drops it, so Helm would delete it, but " + reason + ".",
	})
	return nil
}

// madeByAnother reports whether Helm has never written the object, which no revision that succeeded lists.
func madeByAnother(ctx context.Context, p *diagnose.Pass, prune *rehearsal.Prune) (bool, error) {
	writers := fields.OwnersOf(prune.Live)
	if len(writers) == 0 || slices.ContainsFunc(writers, record.ByHelm) {
		return false, nil
	}
	deployed, err := p.Documents(ctx, p.History.LastGood())
	return !snag.KeysOf(deployed)[prune.Ref.Key()], err
}
