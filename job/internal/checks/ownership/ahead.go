package ownership

import (
	"context"

	"github.com/unsnag/unsnag/job/internal/deployer"
	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/record"
	"github.com/unsnag/unsnag/job/internal/remedy"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// CreatedAhead finds what unsnag created for a chart that was never deployed.
var CreatedAhead = &diagnose.Check{
	Name:  "created-ahead",
	Codes: []*snag.Explanation{codeCreatedAhead},
	Phase: diagnose.Objects,
	// Those may replace it, or the binding that refers to it.
	After: []string{"renamed-services", "refused-changes"},
	// A deployer without records finds it by its tracking mark, and prunes it.
	Needs: deployer.Profile.KeepsRecords,
	Run:   createdAhead,
}

var codeCreatedAhead = &snag.Explanation{
	Code:     "created-ahead",
	Title:    "An object that unsnag created for an earlier chart is no longer wanted",
	Symptoms: []string{"No error: a Service or a role that no revision holds stays for ever."},
	Cause: "A repair created the object before Helm ran, and that chart was never deployed. Helm prunes only " +
		"what a revision lists.",
	Repair: "unsnag adds it to the stored manifest, so that the upgrade deletes it. If the records may not be " +
		"edited, unsnag deletes it. A Secret, claim, Namespace or CRD is only reported.",
	Risk: "The edit is appended as a failed revision, so name the last good revision when you roll back.",
}

func createdAhead(ctx context.Context, p *diagnose.Pass) error {
	unwanted, err := remedy.Unwanted(ctx, p)
	for _, live := range unwanted {
		ref := snag.RefOf(live)
		if p.Withheld(ref.Key()) {
			continue
		}
		finding := diagnose.Finding{
			Code: codeCreatedAhead, Object: ref, Optional: true, Repair: removal(p, live),
			Message: "An earlier run created it ahead of the upgrade. " +
				"This chart lacks it, and Helm would leave it behind.",
		}
		if finding.Repair == nil {
			finding.Remedy = "Delete it yourself if nothing needs it."
		}
		p.Report(finding)
	}
	return err
}

// removal returns the gentlest repair that has the object gone after the upgrade, or nil.
func removal(p *diagnose.Pass, live fields.Object) *snag.Repair {
	ref := snag.RefOf(live)
	switch {
	case !remedy.SafeToPrune(p, live) || ref.Is(snag.Secret):
		return nil
	case remedy.CanRebase(p) && !p.Result.Install:
		doc := fields.OwnersOf(live).Where(record.ByHelm).Extract(live)
		return remedy.Prune(ref, doc)
	default:
		made := snag.RepairBy("delete it", snag.Delete(ref, live))
		made.Risks = []string{"It goes now, before the upgrade."}
		return made
	}
}
