package merge

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/owners"
	"github.com/unsnag/unsnag/job/internal/pick"
	"github.com/unsnag/unsnag/job/internal/rehearsal"
	"github.com/unsnag/unsnag/job/internal/remedy"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// LeftoverSiblings finds the live fields that make the merged object invalid.
var LeftoverSiblings = &diagnose.Check{
	Name:    "leftover-siblings",
	Codes:   []*snag.Explanation{codeSibling},
	Phase:   diagnose.Objects,
	After:   []string{"field-conflicts", "assigned-fields"},
	Refused: leftoverSiblings,
}

var codeSibling = &snag.Explanation{
	Code:  "leftover-sibling",
	Title: "The chart's object is valid, but not once it is merged with the live one",
	Symptoms: []string{
		"may not be specified when strategy `type` is 'Recreate'",
		"may not be specified when `value` is not empty",
		"may not specify more than 1 handler type",
		"may not specify more than 1 volume type",
		"Duplicate value",
		"doesn't match $setElementOrder list",
		"does not contain declared merge key",
		"spec.ports: Required value",
	},
	Cause: "A default or an edit gave the live object a field that Helm does not know, and that field excludes " +
		"one that the chart sets. Or two list entries share a merge key, so Helm's patch confuses them.",
	Repair: "unsnag adds as few stray fields as it can to the stored manifest or to Helm's managed fields, so " +
		"that the upgrade removes them. It corrects such a list in the live object too, and holds back a " +
		"workload's rollout until the upgrade. Where it cannot hold that back, it needs --allow restart. A " +
		"controller's field needs --allow takeover.",
}

func leftoverSiblings(ctx context.Context, p *diagnose.Pass, c *rehearsal.Change) error {
	if c.Live == nil || c.Replace || !c.Refusal.For(cluster.Invalid, cluster.Schema, cluster.Unpatchable) {
		return nil
	}
	// Taking live fields away can get even a malformed object past the server.
	if objection, err := p.Rehearser.CanCreate(ctx, c, c.Target); err != nil || objection.Malformed() {
		return err
	}
	strays, variant, err := findStrays(ctx, p, c)
	if err != nil {
		return err
	}
	if variant == nil {
		return tangledLists(ctx, p, c)
	}
	finding := diagnose.Refusal(codeSibling, c)
	finding.Message = "The live object has " + snag.Names(strays) +
		", which Helm would leave in place and which clashes with the chart."
	finding.Fields = diagnose.Differences(c.Live, c.Target, strays...)
	finding.Repair = variant.Repair(p, c, "have the upgrade remove the stray fields")
	if controllers := owners.Controllers(c.Live, p.Deployer.Manager, strays...); len(controllers) > 0 {
		finding.Message += " It was written by " + snag.List(controllers) + "."
		finding.Needs.Grant = snag.Takeover
	}
	p.Report(finding)
	return nil
}

// tangledLists reports a refusal that goes away once the lists with a repeated merge key are put right.
func tangledLists(ctx context.Context, p *diagnose.Pass, c *rehearsal.Change) error {
	variant, err := remedy.First(ctx, p, c, remedy.Untanglings(p, c), func(trial *rehearsal.Change) bool {
		return trial.Accepted() && !leavesDropped(c, trial) || fewerCauses(trial.Refusal, c.Refusal)
	})
	if err != nil || variant == nil {
		return err
	}
	finding := diagnose.Refusal(codeSibling, c)
	finding.Message = "One of its lists has entries that a strategic patch cannot tell apart."
	finding.Repair = variant.Repair(p, c, "put the list right, so that Helm's patch leaves it alone")
	p.Report(finding)
	return nil
}

// leavesDropped reports whether a trial keeps a list item that the chart has dropped.
func leavesDropped(c, trial *rehearsal.Change) bool {
	return slices.ContainsFunc(fields.Absent(c.Base, c.Target), func(path fields.Path) bool {
		return path[len(path)-1].Key != nil && path.Has(trial.After)
	})
}

// fewerCauses reports whether a refusal is a step towards none. An immutable field may be at fault as well, so it is
// enough that some of the causes go.
func fewerCauses(now, before *cluster.Refusal) bool {
	if !now.For(cluster.Invalid) {
		return false
	}
	if !before.For(cluster.Invalid) {
		return now.Causes[0].Field != "patch" // the patch has got as far as validation
	}
	isNew := func(cause metav1.StatusCause) bool { return !before.Names(cause.Field) }
	return len(now.Causes) < len(before.Causes) && !slices.ContainsFunc(now.Causes, isNew)
}

// findStrays returns the fewest live fields whose removal helps. It looks at the fields that the server names, and
// then at their neighbours.
func findStrays(ctx context.Context, p *diagnose.Pass, c *rehearsal.Change) ([]fields.Path, *remedy.Variant, error) {
	extras := pick.Where(fields.Absent(c.Live, c.Target), func(path fields.Path) bool {
		return path.BeyondMetadata() && len(path) > 1
	})
	for levelsUp := range 2 {
		strays := pick.Where(extras, func(path fields.Path) bool { return nearCause(c.Refusal, path, levelsUp) })
		if len(strays) == 0 {
			continue
		}
		var remaining *cluster.Refusal
		variant, err := remedy.First(ctx, p, c, remedy.Removals(p, c, strays), func(trial *rehearsal.Change) bool {
			remaining = trial.Refusal
			return trial.Accepted() || fewerCauses(trial.Refusal, c.Refusal)
		})
		if err != nil {
			return nil, nil, err
		}
		if variant != nil {
			return narrow(ctx, p, c, strays, variant, remaining)
		}
	}
	return nil, nil, nil
}

// narrow puts back each stray field whose removal makes no difference to the refusal that remains, if any.
func narrow(
	ctx context.Context, p *diagnose.Pass, c *rehearsal.Change,
	strays []fields.Path, best *remedy.Variant, remaining *cluster.Refusal,
) ([]fields.Path, *remedy.Variant, error) {
	asGood := func(trial *rehearsal.Change) bool {
		if trial.Accepted() || remaining == nil {
			return trial.Accepted()
		}
		return fewerCauses(trial.Refusal, c.Refusal) && len(trial.Refusal.Causes) <= len(remaining.Causes)
	}
	for at := len(strays) - 1; at >= 0 && len(strays) > 1; at-- {
		fewer := slices.Delete(slices.Clone(strays), at, at+1)
		variant, err := remedy.First(ctx, p, c, remedy.Removals(p, c, fewer), asGood)
		if err != nil {
			return nil, nil, err
		}
		if variant != nil {
			strays, best = fewer, variant
		}
	}
	return strays, best, nil
}

// nearCause reports whether a field lies within one that the refusal names, or so many levels above that.
func nearCause(refusal *cluster.Refusal, path fields.Path, levelsUp int) bool {
	for _, cause := range refusal.Causes {
		names := fields.CauseNames(cause.Field)
		// A refused selector or a forbidden block is about a change, which no removal undoes.
		forbiddenBlock := len(names) == 1 && cause.Type == metav1.CauseTypeForbidden
		selector := len(names) > 1 && names[1] == "selector"
		if len(names) == 0 || forbiddenBlock || selector {
			continue
		}
		if path.Under(names[:len(names)-levelsUp]...) {
			return true
		}
	}
	return false
}
