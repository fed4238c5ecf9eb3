package repair

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/workload"
	"github.com/unsnag/unsnag/job/internal/world"
)

// reversal is the way back from some repairs.
type reversal struct {
	steps []snag.Step
	// changed are the objects that stand in the way.
	changed []snag.Ref

	view *world.World
	// originals are the objects that the repairs meant to delete, which no step back may mistake for replacements.
	originals map[types.UID]bool
	// spent are the objects that the repairs delete for good, so that their earlier changes need no way back.
	spent map[snag.Key]bool
	// verified says that the objects are known to be as the repairs left them.
	verified bool
}

// reverse works out the way back from the live objects, so it holds for repairs that were only partly made.
func (w *Writer) reverse(ctx context.Context, entries []entry, verified bool) (*reversal, error) {
	r := &reversal{view: w.apis.Unread(), originals: map[types.UID]bool{}, spent: map[snag.Key]bool{}, verified: verified}
	for _, made := range entries {
		for _, step := range made.Steps {
			if step.Op == snag.OpDelete {
				r.originals[step.Before.GetUID()], r.spent[step.Object.Key()] = true, step.Final
			}
		}
	}
	for _, made := range slices.Backward(entries) {
		if err := r.addRepair(ctx, made.Steps); err != nil {
			return nil, err
		}
	}
	return r, nil
}

func (r *reversal) addRepair(ctx context.Context, steps []snag.Step) error {
	untouched, err := r.untouched(ctx, steps)
	if err != nil {
		return err
	}
	var closing []snag.Step
	before := len(r.steps)
	for _, step := range slices.Backward(steps) {
		switch {
		case untouched[step.Object.Key()]:
		case step.Op == snag.OpAwaitOwner || step.Closing:
			closing = append(closing, step)
		case step.Sweeps():
			step.From, step.To = step.To, step.From
			r.steps = append(r.steps, step)
		default:
			if err := r.add(ctx, step); err != nil {
				return err
			}
		}
	}
	if len(r.steps) > before {
		r.steps = append(r.steps, closing...)
	}
	return nil
}

// untouched returns the objects whose first patch was never made. Their later steps start from a state that they have
// not been in.
func (r *reversal) untouched(ctx context.Context, steps []snag.Step) (map[snag.Key]bool, error) {
	untouched := map[snag.Key]bool{}
	for _, step := range steps {
		key := step.Object.Key()
		if _, seen := untouched[key]; seen || r.verified {
			continue
		}
		untouched[key] = false
		if step.Op == snag.OpPatch && !step.Dependent {
			live, err := r.view.Object(ctx, step.Object)
			if err != nil {
				return nil, err
			}
			untouched[key] = strictProgressOf(step, live) == pending
		}
	}
	return untouched, nil
}

// staysMade reports whether the way back leaves a step as it is.
func staysMade(step snag.Step) bool {
	switch {
	case step.Final, step.Op == snag.OpRewrite:
		return true
	case step.Op == snag.OpOwn && step.Before == nil:
		return true
	default:
		// The way back from a create is a delete, and nothing that holds data is ever deleted.
		return creates(step) && step.Object.HoldsData()
	}
}

func (r *reversal) add(ctx context.Context, step snag.Step) error {
	if staysMade(step) {
		return nil
	}
	live, err := r.view.Object(ctx, step.Object)
	if err != nil {
		return err
	}
	back, possible := r.opposite(step, live)
	if !possible {
		r.changed = append(r.changed, step.Object)
	}
	for _, step := range back {
		step.Dependent = false // the next step back builds on this one, whatever a controller may do
		if err := r.view.Simulate(ctx, step); err != nil {
			return err
		}
	}
	r.steps = append(r.steps, back...)
	return nil
}

func (r *reversal) opposite(step snag.Step, live fields.Object) (back []snag.Step, possible bool) {
	gone := live == nil || live.GetDeletionTimestamp() != nil
	switch {
	case creates(step) && (gone || r.originals[live.GetUID()]):
		return nil, true
	case creates(step):
		// What an earlier step back leaves is known only up to the server's defaults.
		_, patchedBack := r.view.Planned(step.Object.Key())
		remove := snag.Step{
			Op: snag.OpDelete, Object: step.Object, Before: live, Orphan: step.Orphan, Dependent: step.Dependent,
			Loose: patchedBack || workload.Replicas.Has(live),
		}
		asCreated := r.verified || progressOf(step, live) == done
		return []snag.Step{remove}, asCreated
	case step.Op == snag.OpDelete && gone:
		restore := snag.Restore(step.Before, step.Orphan)
		for at := range restore {
			restore[at].Dependent = step.Dependent
		}
		return restore, true
	case step.Op == snag.OpDelete:
		return nil, !replaced(step.Before, live)
	case gone:
		return nil, step.Dependent || step.Before.GetUID() == "" || r.spent[step.Object.Key()]
	case step.Before.GetUID() == "" && r.originals[live.GetUID()]:
		return nil, true // the step is for a replacement that was never made
	case step.Op == snag.OpApply:
		restored := live.DeepCopy()
		for _, path := range appliedPaths(step) {
			path.Copy(step.Before, restored)
		}
		return []snag.Step{{Op: snag.OpPatch, Object: step.Object, Before: live, After: restored}}, true
	}
	// The object may be one that an earlier step back has just restored, under a new UID.
	swapped := step
	swapped.Before, swapped.After, swapped.Exact = step.After.DeepCopy(), step.Before, false
	if !step.Dependent {
		swapped.Before.SetUID(live.GetUID())
	}
	switch state := progressOf(swapped, live); {
	case state == pending:
		return []snag.Step{swapped}, true
	case state == changed && r.verified: // the server stored the write in another spelling
		swapped.Before, swapped.After = live, world.Advance(live, swapped)
		return []snag.Step{swapped}, true
	default:
		return nil, state == done
	}
}

// appliedPaths returns what an apply over an existing object may have changed.
func appliedPaths(step snag.Step) []fields.Path {
	if step.Before.GetUID() == "" {
		return fields.Differing(step.Before, step.After) // a planned object lacks what the server has assigned to it
	}
	return []fields.Path{fields.Spec, fields.Labels, fields.Annotations}
}
