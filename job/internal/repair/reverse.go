package repair

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/snag"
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
		var awaits []snag.Step
		before := len(r.steps)
		for _, step := range slices.Backward(made.Steps) {
			if step.Op == snag.OpAwaitOwner {
				awaits = append(awaits, step)
			} else if err := r.add(ctx, step); err != nil {
				return nil, err
			}
		}
		if len(r.steps) > before {
			r.steps = append(r.steps, awaits...)
		}
	}
	return r, nil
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
		remove := snag.Step{Op: snag.OpDelete, Object: step.Object, Before: live, Orphan: step.Orphan}
		asCreated := r.verified || progressOf(step, live) == done
		return []snag.Step{remove}, asCreated
	case step.Op == snag.OpDelete && gone:
		return snag.Restore(step.Before, step.Orphan), true
	case step.Op == snag.OpDelete:
		return nil, !replaced(step.Before, live)
	case gone:
		return nil, step.Dependent || step.Before.GetUID() == "" || r.spent[step.Object.Key()]
	case step.Op == snag.OpApply:
		restored := live.DeepCopy()
		for _, path := range []fields.Path{fields.Spec, fields.Labels, fields.Annotations} {
			path.Copy(step.Before, restored)
		}
		return []snag.Step{{Op: snag.OpPatch, Object: step.Object, Before: live, After: restored}}, true
	}
	// The object may be one that an earlier step back has just restored, under a new UID.
	swapped := step
	swapped.Before, swapped.After = step.After.DeepCopy(), step.Before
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
