package repair

import (
	"context"
	"fmt"

	"github.com/unsnag/unsnag/job/internal/snag"
)

// finish makes the steps of one repair. Once it is begun, a step that cannot be made is passed over: a later one may
// create again what an earlier one has deleted. A delete that cannot be made ends the repair.
func (w *Writer) finish(ctx context.Context, steps []snag.Step, begun bool) error {
	var passedOver error
	for _, step := range steps {
		if step.Op == snag.OpAwaitOwner && isContested(passedOver) {
			continue // a dependent that still has its old labels will not be adopted
		}
		err := w.perform(ctx, step)
		mayPass := begun && step.Op != snag.OpDelete
		switch {
		case err == nil:
		case !mayPass || !isChange(err) && !isContested(err):
			return err
		case !isContested(passedOver): // a contested step keeps the journal open, so no later error may replace its own
			passedOver = err
		}
		begun = true
	}
	return passedOver
}

func (w *Writer) perform(ctx context.Context, step snag.Step) error {
	if step.Op == snag.OpAwaitOwner {
		return w.awaitOwners(ctx, step)
	}
	if step.Op == snag.OpDelete && step.Object.HoldsData() {
		return fmt.Errorf("%s: unsnag never deletes a %s", step.Object, step.Object.Kind)
	}
	live, err := w.write(ctx, step)
	createsOrApplies := step.Op == snag.OpCreate || step.Op == snag.OpApply
	switch {
	case err != nil:
		return err
	case step.Op == snag.OpDelete && live != nil && !replaced(step.Before, live):
		live, err = nil, w.awaitGone(ctx, live)
	case step.Object.Is(snag.CRD) && live != nil && createsOrApplies:
		err = w.awaitServed(ctx, live)
	}
	if !step.Dependent {
		w.noteLeft(step.Object, live)
	}
	return err
}
