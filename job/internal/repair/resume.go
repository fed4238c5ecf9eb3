package repair

import (
	"context"
	"errors"
	"slices"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/world"
)

// Interruption is a run whose journal is open.
type Interruption struct {
	Run     string
	Journal snag.Ref
	// Rest is what remains of the repair that the run had in hand.
	Rest *snag.Repair
}

// HasOpenJournal reports whether a run is writing, or was stopped while it did.
func (t Target) HasOpenJournal(ctx context.Context) (bool, error) {
	open, err := t.journals(ctx, labelState+"="+stateOpen)
	if cluster.Refused(err, cluster.Forbidden) {
		return false, nil // with these rights no run could have written one
	}
	return len(open) > 0, err
}

// Interrupted describes the newest open journal, or returns nil.
func (t Target) Interrupted(ctx context.Context) (*Interruption, error) {
	j, err := t.newestOpen(ctx)
	if err != nil || j == nil {
		return nil, err
	}
	interruption, apis := t.describe(j), world.New(ctx, t.Client.Reader)
	if owed, err := t.owed(ctx, apis, j); err != nil || !owed {
		return interruption, err
	}
	for _, step := range j.inHand() {
		live, err := apis.Object(ctx, step.Object)
		if err != nil {
			return nil, err
		}
		// An object without a UID exists only in the simulation, where an earlier step has created it.
		ownsPlanned := step.Op == snag.OpOwn && live != nil && live.GetUID() == ""
		if progressOf(step, live) == pending || ownsPlanned {
			interruption.Rest.Steps = append(interruption.Rest.Steps, step)
			if err := apis.Simulate(ctx, step); err != nil {
				return nil, err
			}
		}
	}
	return interruption, nil
}

func (t Target) describe(j *journal) *Interruption {
	return &Interruption{
		Run: j.ID, Journal: cluster.Secrets.Ref(t.Release.StorageNamespace, t.journalName(j.ID)),
		Rest: &snag.Repair{Summary: "finish what it had in hand: " + j.Begun[len(j.Begun)-1]},
	}
}

func (t Target) newestOpen(ctx context.Context) (*journal, error) {
	open, err := t.journals(ctx, labelState+"="+stateOpen)
	if err != nil || len(open) == 0 {
		return nil, err
	}
	if len(open[0].Begun) == 0 {
		name := t.journalName(open[0].ID)
		return nil, errors.New("the journal in Secret/" + name + " is damaged: it is open and has begun nothing")
	}
	return open[0], t.load(ctx, open[0])
}

// owed reports whether the repair in hand has to be finished.
func (t Target) owed(ctx context.Context, apis *world.World, j *journal) (bool, error) {
	if begun, err := t.begun(ctx, apis, j.inHand()); err != nil || !begun {
		return false, err
	}
	abandoned, err := t.abandoned(ctx, apis, j)
	return !abandoned, err
}

// begun reports whether any of a repair has been written.
func (t Target) begun(ctx context.Context, apis *world.World, steps []snag.Step) (bool, error) {
	for at, step := range steps {
		if at > 0 && step.Op != snag.OpDelete && !patchesStored(step) {
			continue
		}
		live, err := apis.Fresh(ctx, step.Object)
		if err != nil {
			return false, err
		}
		// An apply to an existing object leaves no mark by which to tell, and is safe to finish.
		appliesToExisting := step.Op == snag.OpApply && step.Before != nil
		if progressOf(step, live) == done || appliesToExisting {
			return true, nil
		}
	}
	return false, nil
}

// patchesStored reports whether a step changes an object that was there before its repair, and that only it changes so.
func patchesStored(step snag.Step) bool {
	return step.Op == snag.OpPatch && !step.Dependent && step.Before.GetUID() != ""
}

// Resume finishes the repair that each open journal has in hand. What those runs had not begun is left to a new plan.
func (w *Writer) Resume(ctx context.Context) ([]*Interruption, error) {
	resumed, err := w.resumeWhile(ctx, func(*journal) bool { return true })
	if err != nil {
		return resumed, err
	}
	return resumed, w.awaitPublished(ctx)
}

func (w *Writer) resumeWhile(ctx context.Context, wanted func(*journal) bool) (resumed []*Interruption, err error) {
	ctx, stop := graceful(ctx)
	defer stop()
	for {
		j, err := w.newestOpen(ctx)
		if err != nil || j == nil || !wanted(j) {
			return resumed, err
		}
		interruption := w.describe(j)
		if err := w.resume(ctx, j); err != nil {
			return resumed, err
		}
		resumed = append(resumed, interruption)
	}
}

func (w *Writer) resume(ctx context.Context, j *journal) error {
	owed, err := w.owed(ctx, w.apis, j)
	if err != nil {
		return err
	}
	if owed {
		err = w.finish(ctx, j.inHand(), true)
	} else {
		j.Begun = j.Begun[:len(j.Begun)-1]
	}
	if isHalfDeleted(err) {
		if err := w.settle(ctx, j, err); !isChange(err) {
			return err
		}
		return nil // it has been taken back, and a new plan follows
	}
	if err != nil && !isChange(err) {
		return w.settle(ctx, j, err)
	}
	// The dead run could not note how it left its objects, so undo has to go by the steps alone.
	j.Left = nil
	clear(w.left)
	return w.close(ctx, j)
}

func (w *Writer) markUndone(ctx context.Context, run string) error {
	runs, err := w.runs(ctx)
	at := slices.IndexFunc(runs, func(j *journal) bool { return j.ID == run })
	if err != nil || at < 0 {
		return err
	}
	runs[at].State = stateUndone
	return w.save(ctx, runs[at])
}
