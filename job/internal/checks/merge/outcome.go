package merge

import (
	"context"
	"slices"

	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/owners"
	"github.com/unsnag/unsnag/job/internal/pick"
	"github.com/unsnag/unsnag/job/internal/rehearsal"
	"github.com/unsnag/unsnag/job/internal/remedy"
)

// flaws are the ways in which the outcome of an upgrade may differ from the chart. Defaults and admission show up
// here too: a flaw is a fault only if some repair makes it go away.
type flaws struct {
	// unmet is what the chart says and the object would not.
	unmet []fields.Path
	// stale is what an earlier chart said and the object would keep.
	stale []suspect
	// lost is what others wrote and the object would lose.
	lost []fields.Path
}

// outcome is an object whose write the server accepts, with the flaws of the result.
type outcome struct {
	*rehearsal.Change
	flaws

	suspects []suspect
}

// outcomes holds the outcomes that have been worked out in this round.
var outcomes = diagnose.Shared(func(context.Context, *diagnose.Pass) (map[*rehearsal.Change]outcome, error) {
	return map[*rehearsal.Change]outcome{}, nil
})

// ofOutcome makes a check's Change function of one that judges what the server has returned for an object.
func ofOutcome(
	judge func(context.Context, *diagnose.Pass, outcome) error,
) func(context.Context, *diagnose.Pass, *rehearsal.Change) error {
	return func(ctx context.Context, p *diagnose.Pass, c *rehearsal.Change) error {
		if !c.Accepted() || c.Predicted || p.Rehearser.SchemaChanges(p.Result, c) {
			return nil
		}
		known, err := outcomes(ctx, p)
		if err != nil {
			return err
		}
		o, found := known[c]
		if !found {
			past, err := pastDocuments(ctx, p)
			if err != nil {
				return err
			}
			o = outcome{Change: c, suspects: suspectsOf(p, c, past[c.Ref.Key()])}
			o.flaws = o.flawsOf(p, c.After)
			known[c] = o
		}
		return judge(ctx, p, o)
	}
}

// flawsOf compares a result with the chart. It takes the live object from o, so that all trials are measured alike.
func (o outcome) flawsOf(p *diagnose.Pass, after fields.Object) flaws {
	found := flaws{stale: pick.Where(o.suspects, func(field suspect) bool { return field.survives(after) })}
	if o.ServerSide {
		return found // an apply sets all that it names, and removes only what is the deployer's
	}
	found.unmet = fields.Unmet(o.Target, after)
	if after != o.Live && o.Live != nil {
		found.lost = o.lostToStrangers(p, after)
	}
	return found
}

func (o outcome) lostToStrangers(p *diagnose.Pass, after fields.Object) []fields.Path {
	removed := fields.Absent(o.Live, after)
	if len(removed) == 0 {
		return nil // which spares the reading of the managed fields
	}
	strangers := owners.Strangers(o.Live, p.Deployer.Manager)
	var lost []fields.Path
	for _, path := range removed {
		for _, unit := range path.Units(o.Live) {
			if !o.wasCharted(unit) && len(strangers.Holding(unit.Whole())) > 0 {
				lost = append(lost, unit)
			}
		}
	}
	return lost
}

// wasCharted reports whether an earlier chart set the field.
func (o outcome) wasCharted(unit fields.Path) bool {
	setIt := func(field suspect) bool { return unit.Within(field.path) && unit.Has(field.from) }
	return unit.Has(fields.Content(o.Base)) || slices.ContainsFunc(o.suspects, setIt)
}

// improve returns the first variant whose flaws the test prefers, or nil, and those flaws.
func (o outcome) improve(
	ctx context.Context, p *diagnose.Pass, variants []remedy.Variant, better func(left flaws) bool,
) (*remedy.Variant, flaws, error) {
	var left flaws
	variant, err := remedy.First(ctx, p, o.Change, variants, func(trial *rehearsal.Change) bool {
		if !trial.Accepted() || !trial.ServerSide && leavesDropped(o.Change, trial) {
			return false
		}
		left = o.flawsOf(p, trial.After)
		return better(left)
	})
	return variant, left, err
}

// noWorse reports whether no kind of flaw has grown.
func (f flaws) noWorse(than flaws) bool {
	return len(f.unmet) <= len(than.unmet) && len(f.stale) <= len(than.stale) && len(f.lost) <= len(than.lost)
}
