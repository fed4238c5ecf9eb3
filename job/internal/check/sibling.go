package check

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/snag"
)

var codeSibling = explain(snag.Explanation{
	Code:  "leftover-sibling",
	Title: "The chart's object is valid, and its merge with the live one is not",
	Symptoms: []string{
		"may not be specified when strategy `type` is 'Recreate'", "may not be specified when `value` is not empty",
		"may not specify more than 1 handler type", "may not specify more than 1 volume type", "Duplicate value",
		"doesn't match $setElementOrder list", "does not contain declared merge key", "spec.ports: Required value",
	},
	Cause: "The live object has a field that Helm does not know, from a default or an edit, and that excludes one the chart sets. " +
		"Or a list has two entries with one merge key, which a strategic patch cannot tell apart.",
	Repair: "Puts the stray field into the baseline or Helm's Apply entry, so that the upgrade removes it; as few fields as make the object valid. " +
		"A tangled list is also put right in the live object, with a workload held still until the upgrade. A controller's field needs --allow takeover.",
})

func leftoverSiblings(ctx context.Context, s *Scope) error {
	return each(ctx, s.changes(), func(ctx context.Context, c change) error {
		if c.Live == nil || c.Replace || !c.Refusal.For(cluster.Invalid, cluster.Schema, cluster.Unpatchable) {
			return nil
		}
		// An immutable field may be at fault as well, so it is enough that some of the causes go.
		improves := func(trial change) bool { return accepted(trial) || fewerCauses(trial.Refusal, c.Refusal) }
		finding := snag.Finding{Code: codeSibling, Object: c.Ref, HelmError: helmError(c, c.Refusal)}
		strays, v, err := s.findStrays(ctx, c, improves)
		if err != nil {
			return err
		}
		if len(strays) > 0 {
			finding.Message = "The live object has " + pathList(strays) + ", which Helm would leave in place and which clashes with the chart."
			finding.Fields, finding.Repair = differences(c.Live, c.Target, strays), s.realise(c, v, "have the upgrade remove the stray fields")
			if controllers := s.controllers(c.Live, strays); len(controllers) > 0 {
				finding.Message += " It was written by " + list(controllers) + "."
				finding = s.given(snag.Takeover, finding, true)
			}
			return s.add(ctx, finding)
		}
		v, found, err := s.firstThat(ctx, c, s.untanglings(c), func(trial change) bool {
			return accepted(trial) && !leavesDropped(c, trial) || fewerCauses(trial.Refusal, c.Refusal)
		})
		if err != nil || !found {
			return err
		}
		finding.Message = "One of its lists has entries that a strategic patch cannot tell apart."
		finding.Repair = s.realise(c, v, "put the list right, so that Helm's patch leaves it alone")
		return s.add(ctx, finding)
	})
}

// leavesDropped reports whether a trial keeps a list item that the chart has dropped.
func leavesDropped(c, trial change) bool {
	return slices.ContainsFunc(fields.Absent(c.Base, c.Target), func(path fields.Path) bool { return path[len(path)-1].Key != nil && path.Has(trial.After) })
}

func fewerCauses(now, before *cluster.Refusal) bool {
	if !now.For(cluster.Invalid) || !before.For(cluster.Invalid) {
		return now.For(cluster.Invalid) && now.Causes[0].Field != "patch"
	}
	known := map[string]bool{}
	for _, cause := range before.Causes {
		known[cause.Field] = true
	}
	for _, cause := range now.Causes {
		if !known[cause.Field] {
			return false
		}
	}
	return len(now.Causes) < len(before.Causes)
}

// findStrays returns the fewest live fields whose removal helps. It looks at the fields that the server names, then at
// their neighbours, and then puts back each one that makes no difference.
func (s *Scope) findStrays(ctx context.Context, c change, improves func(change) bool) ([]fields.Path, variant, error) {
	extras := where(fields.Absent(c.Live, c.Target), func(path fields.Path) bool { return !path.Under("metadata") && len(path) > 1 })
	for up := range 2 {
		strays := where(extras, func(path fields.Path) bool { return nearCause(c.Refusal, path, up) })
		if len(strays) == 0 {
			continue
		}
		var outcome change
		best, found, err := s.firstThat(ctx, c, s.removals(c, strays), func(trial change) bool {
			outcome = trial
			return improves(trial)
		})
		if err != nil {
			return nil, variant{}, err
		}
		if !found {
			continue
		}
		asGood := func(trial change) bool {
			return accepted(trial) || !accepted(outcome) && trial.Refusal.For(cluster.Invalid) && len(trial.Refusal.Causes) <= len(outcome.Refusal.Causes) && improves(trial)
		}
		for at := len(strays) - 1; at >= 0 && len(strays) > 1; at-- {
			fewer := slices.Delete(slices.Clone(strays), at, at+1)
			if v, found, err := s.firstThat(ctx, c, s.removals(c, fewer), asGood); err != nil {
				return nil, variant{}, err
			} else if found {
				strays, best = fewer, v
			}
		}
		return strays, best, nil
	}
	return nil, variant{}, nil
}

// nearCause reports whether a field lies within one that the refusal names, or so many levels above that.
func nearCause(refusal *cluster.Refusal, path fields.Path, up int) bool {
	for _, cause := range refusal.Causes {
		// A refused selector or a forbidden block is about a change, which no removal undoes.
		names := fields.CauseNames(cause.Field)
		aboutChange := len(names) == 1 && cause.Type == metav1.CauseTypeForbidden || len(names) > 1 && names[1] == "selector"
		if len(names) > 0 && !aboutChange && path.Under(names[:len(names)-up]...) {
			return true
		}
	}
	return false
}
