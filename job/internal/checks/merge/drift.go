package merge

import (
	"context"
	"fmt"
	"slices"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/owners"
	"github.com/unsnag/unsnag/job/internal/pick"
	"github.com/unsnag/unsnag/job/internal/rehearsal"
	"github.com/unsnag/unsnag/job/internal/remedy"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// Drift finds the fields that the chart sets and that the upgrade would leave different.
var Drift = &diagnose.Check{
	Name:   "drift",
	Codes:  []*snag.Explanation{codeDrift},
	Phase:  diagnose.Objects,
	After:  []string{"foreign-keys"},
	Change: ofOutcome(drift),
}

var codeDrift = &snag.Explanation{
	Code:  "drift",
	Title: "The upgrade succeeds and the object is not what the chart says",
	Symptoms: []string{
		"No error: a custom resource keeps an edited or adopted value.",
		"No error: a port on both TCP and UDP, or a repeated env name, goes missing.",
	},
	Cause: "Without server-side apply, Helm patches a custom resource with the difference between two charts, " +
		"and ignores the live object. In built-in kinds, its patch confuses list entries that share a merge key.",
	Repair: "unsnag corrects the stored manifest, so that Helm sends the field. If that is not enough, it changes " +
		"the live object too, and holds back a workload's rollout until the upgrade. A field that a controller " +
		"writes needs --allow takeover, and is otherwise a warning.",
}

func drift(ctx context.Context, p *diagnose.Pass, o outcome) (err error) {
	if len(o.unmet) == 0 || o.Live == nil || o.Replace {
		return nil
	}
	builtIn := fields.BuiltIn(o.Ref.GVK())
	wanted, variants := o.unmet, remedy.Untanglings(p, o.Change)
	if !builtIn {
		if wanted, err = worthResending(ctx, p, o); err != nil || len(wanted) == 0 {
			return err
		}
		variants = remedy.Resendings(p, o.Change, wanted)
	}
	variant, left, err := o.improve(ctx, p, variants, func(left flaws) bool {
		return len(left.unmet) < len(o.unmet) && left.noWorse(o.flaws) && !touchesTangle(o.Change, left.unmet)
	})
	if err != nil {
		return err
	}

	finding := diagnose.Finding{Code: codeDrift, Object: o.Ref, Optional: true}
	switch {
	case variant != nil:
		wanted = pick.Without(o.unmet, func(path fields.Path) bool {
			return slices.ContainsFunc(left.unmet, path.Within)
		})
		finding.Repair = variant.Repair(p, o.Change, "have the upgrade set what the chart says")
		if controllers := owners.Controllers(o.Live, p.Deployer.Manager, wanted...); len(controllers) > 0 {
			finding.Repair.Risks = append(finding.Repair.Risks, snag.List(controllers)+" may write its value again.")
		}
	case touchesTangle(o.Change, o.unmet):
		finding.Remedy = "Remove the repeated list entries from the chart."
	case builtIn:
		return nil // a default, or the work of admission
	default:
		objection, err := p.Rehearser.CanCreate(ctx, o.Change, o.Target)
		if err != nil || !objection.For(cluster.Invalid) {
			return err
		}
		finding.Remedy = "Correct the chart, whose value the server refuses: " + o.HelmError(objection)
	}
	finding.Message = "Helm would report success and leave " + snag.Names(wanted) + " different from the chart."
	finding.Fields = diagnose.Differences(o.After, o.Target, wanted...)
	p.Report(finding)
	return nil
}

// worthResending returns the unmet fields of a custom resource that the upgrade should set. It warns of those that it
// leaves to a controller.
func worthResending(ctx context.Context, p *diagnose.Pass, o outcome) ([]fields.Path, error) {
	// What admission makes of a new object is no drift.
	fresh, err := p.Rehearser.AsNew(ctx, o.Change)
	if err != nil {
		return nil, err
	}
	drifted := func(path fields.Path) bool { return fresh == nil || !path.Same(fresh, o.After) }
	if p.World.ReadOnly() {
		// Admission cannot be asked, so only what somebody else has written is known to be drift.
		strangers := owners.Strangers(o.Live, p.Deployer.Manager)
		drifted = func(path fields.Path) bool { return len(strangers.Holding(path.Whole())) > 0 }
	}
	wanted := fields.Wholes(pick.Where(o.unmet, drifted))
	if p.Granted(snag.Takeover, o.Ref) {
		return wanted, nil
	}
	controlled := func(path fields.Path) bool { return len(owners.Controllers(o.Live, p.Deployer.Manager, path)) > 0 }
	if theirs := pick.Where(wanted, controlled); len(theirs) > 0 {
		p.Report(diagnose.Finding{
			Code: codeDrift, Object: o.Ref, Optional: true, Needs: diagnose.Consent{Grant: snag.Takeover},
			Fields: diagnose.Differences(o.Live, o.Target, theirs...),
			Message: fmt.Sprintf("The upgrade leaves %s as %s wrote it, and not as the chart says.",
				snag.Names(theirs), snag.List(owners.Controllers(o.Live, p.Deployer.Manager, theirs...))),
		})
	}
	return slices.DeleteFunc(wanted, controlled), nil
}

// touchesTangle reports whether a whole entry of a list with repeated merge keys is among the paths.
func touchesTangle(c *rehearsal.Change, paths []fields.Path) bool {
	if len(paths) == 0 {
		return false
	}
	for _, list := range slices.Concat(fields.Tangled(c.Target), fields.Tangled(c.Base)) {
		isWhole := func(path fields.Path) bool { return path.Within(list) && len(path) <= len(list)+1 }
		if slices.ContainsFunc(paths, isWhole) {
			return true
		}
	}
	return false
}
