package ownership

import (
	"context"

	"github.com/unsnag/unsnag/job/internal/deployer"
	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/pick"
	"github.com/unsnag/unsnag/job/internal/record"
	"github.com/unsnag/unsnag/job/internal/rehearsal"
	"github.com/unsnag/unsnag/job/internal/remedy"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// ProtectAdopted finds the existing objects that a failed atomic install would delete.
var ProtectAdopted = &diagnose.Check{
	Name:   "protect-adopted",
	Codes:  []*snag.Explanation{codeAdoptedKeep},
	Phase:  diagnose.Objects,
	After:  []string{"adopt"},
	Needs:  deployer.Profile.EditableRecords,
	Change: protectAdopted,
}

// LiftKeep finds the adopted objects that the chart drops, and that unsnag's own keep annotation would leave behind.
var LiftKeep = &diagnose.Check{
	Name:   "lift-keep",
	Codes:  []*snag.Explanation{codeAdoptedKeep},
	Phase:  diagnose.Objects,
	Except: []snag.Operation{snag.Uninstalling},
	Needs:  deployer.Profile.KeepsRecords,
	Prune:  liftKeep,
}

var codeAdoptedKeep = &snag.Explanation{
	Code:  "adopted-keep",
	Title: "An adopted object needs protection, or no longer needs it",
	Symptoms: []string{
		"No error: a failed install with --atomic deletes an object that was there before it.",
		"No error: an object stays although the chart has dropped it.",
	},
	Cause: "When a first install with --atomic or --rollback-on-failure fails, Helm uninstalls and ignores any " +
		"live keep annotation. Later, the keep annotation that unsnag set on adoption would stop Helm from " +
		"pruning the object.",
	Repair: "Before such an install, unsnag writes a revision that lists the object, so that Helm upgrades " +
		"instead. When a chart drops the object, unsnag removes its own keep annotation. For a claim, volume, " +
		"Namespace or CRD, that needs --allow data-loss.",
	Risk: "If the install becomes an upgrade, install hooks do not run.",
}

func protectAdopted(_ context.Context, p *diagnose.Pass, c *rehearsal.Change) error {
	if !p.Result.Install || !p.Flags.Atomic {
		return nil
	}
	if c.Live == nil || record.Kept(c.Target) || record.Origin.Text(c.Live) == record.Created {
		return nil
	}
	made := remedy.Rebase("write a baseline that holds it, so that Helm upgrades", c.Ref, c.Target)
	made.Risks = []string{"Helm will upgrade and not install, so install hooks are skipped."}
	p.Report(diagnose.Finding{
		Code: codeAdoptedKeep, Object: c.Ref, Repair: made,
		Message: "It exists already, and an install that fails with --atomic would delete it.",
	})
	return nil
}

func liftKeep(ctx context.Context, p *diagnose.Pass, prune *rehearsal.Prune) error {
	if !prune.Kept || record.Origin.Text(prune.Live) != record.Adopted || p.Result.InCRDFolder(prune.Ref) {
		return nil
	}
	// Only a chart that was deployed with the object, and without a keep of its own, may take it away.
	deployed, err := p.Documents(ctx, p.History.LastGood())
	if err != nil {
		return err
	}
	prunable := pick.Where(deployed, func(doc fields.Object) bool { return !record.Kept(doc) })
	if !snag.KeysOf(prunable)[prune.Ref.Key()] {
		return nil
	}
	lift := snag.Patch(prune.Live, func(after fields.Object) {
		record.ResourcePolicy.Remove(after)
		record.Origin.Remove(after)
	})
	finding := diagnose.Finding{
		Code: codeAdoptedKeep, Object: prune.Ref, Optional: true,
		Message: "The chart drops it, and the keep annotation from its adoption would make Helm leave it behind.",
		Repair:  snag.RepairBy("lift the keep annotation that unsnag set", lift),
	}
	if prune.Ref.HoldsData() {
		finding.Needs.Grant = snag.DataLoss
	}
	p.Report(finding)
	return nil
}
