package repair

import (
	"context"
	"slices"

	"github.com/unsnag/unsnag/job/internal/record"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// Undone is the result of an undo.
type Undone struct {
	// Run is the run that was put back. It is empty if there was nothing to do, or something stood in the way.
	Run string
	// Changed are the objects that have changed since the run, and Revisions the records that Helm has made since.
	Changed, Revisions []snag.Ref
	// Remains are the run's repairs that cannot be put back whole.
	Remains []Remainder
}

// Remainder is what undo leaves in place of a repair.
type Remainder struct {
	Object snag.Ref
	Reason string
}

// Undoable returns the ID of the run that an undo would put back: the given one, or else the newest. It returns ""
// if that has been done.
func (t Target) Undoable(ctx context.Context, run string) (string, error) {
	j, err := t.find(ctx, run)
	if err != nil || j == nil || j.State == stateUndone {
		return "", err
	}
	return j.ID, nil
}

func (t Target) find(ctx context.Context, run string) (*journal, error) {
	runs, err := t.runs(ctx)
	at := slices.IndexFunc(runs, func(j *journal) bool { return run == "" || j.ID == run })
	switch {
	case err != nil:
		return nil, err
	case at >= 0:
		return runs[at], nil
	case run != "":
		return nil, snag.Invalidf("release %s in namespace %s has no journal of run %s; "+
			"`unsnag undo --list` shows those that are kept", t.Release.Name, t.Release.StorageNamespace, run)
	default:
		return nil, nil //nolint:nilnil // there is nothing to undo
	}
}

// Undo puts back what a run changed. It writes all of that or none of it.
func (w *Writer) Undo(ctx context.Context, run string) (*Undone, error) {
	if _, err := w.resumeWhile(ctx, func(j *journal) bool { return j.ID != run }); err != nil {
		return nil, err
	}
	j, err := w.find(ctx, run)
	if err != nil || j.State == stateUndone {
		return &Undone{Run: run}, err
	}
	if err := w.load(ctx, j); err != nil {
		return nil, err
	}
	made := j.entries[:len(j.Begun)]
	back, err := w.reverse(ctx, made, j.State == stateFinished && len(j.Left) > 0)
	if err != nil {
		return nil, err
	}
	undone := &Undone{Changed: back.changed}
	if err := w.findObstacles(ctx, j, back, undone); err != nil || len(undone.Changed)+len(undone.Revisions) > 0 {
		return undone, err
	}
	undone.Run = j.ID
	for _, repair := range made {
		if repair.Irreversible != "" {
			at := max(slices.IndexFunc(repair.Steps, func(step snag.Step) bool { return step.Final }), 0)
			undone.Remains = append(undone.Remains, Remainder{repair.Steps[at].Object, repair.Irreversible})
		}
	}
	return undone, w.goBack(ctx, j.ID, back.steps)
}

func (w *Writer) findObstacles(ctx context.Context, j *journal, back *reversal, undone *Undone) error {
	for _, left := range j.Left {
		live, err := back.view.Stored(ctx, left.Object)
		if err != nil {
			return err
		}
		if j.State == stateFinished && !left.matches(live) && !slices.Contains(undone.Changed, left.Object) {
			undone.Changed = append(undone.Changed, left.Object)
		}
	}
	known := slices.Clone(j.Records)
	for _, made := range j.entries {
		for _, step := range made.Steps {
			known = append(known, step.Object.Name)
		}
	}
	// A finished run vouches for each object that it touched. A step for any other is not its own.
	touched := map[snag.Key]bool{}
	for _, left := range j.Left {
		touched[left.Object.Key()] = true
	}
	for _, step := range back.steps {
		if step.Dependent || step.Op == snag.OpAwaitOwner {
			continue
		}
		if back.verified && !touched[step.Object.Key()] && !slices.Contains(undone.Changed, step.Object) {
			undone.Changed = append(undone.Changed, step.Object)
		}
	}
	driver, err := record.Driver(j.Driver)
	if err != nil || j.Driver == "" {
		return err
	}
	records, err := w.Client.List(ctx, record.Labelled(driver, w.Release))
	for _, item := range records {
		if !slices.Contains(known, item.GetName()) {
			undone.Revisions = append(undone.Revisions, snag.RefOf(item))
		}
	}
	return err
}

// goBack makes the steps as one journalled repair, so that a later run finishes an undo that was killed.
func (w *Writer) goBack(ctx context.Context, run string, steps []snag.Step) error {
	if len(steps) == 0 {
		return w.markUndone(ctx, run)
	}
	if err := w.Require(ctx, w.apis, []*snag.Repair{{Steps: steps}}); err != nil {
		return err
	}
	ctx, stop := graceful(ctx)
	defer stop()
	repair := &snag.Repair{Summary: "undo run " + run, Steps: steps}
	j, err := w.open(ctx, []batch{{repair}}, nil)
	if err != nil {
		return err
	}
	j.Undoes, j.Begun = run, []string{repair.Summary}
	if err := w.save(ctx, j); err != nil {
		return err
	}
	if err := w.finish(ctx, steps, false); err != nil {
		return w.settle(ctx, j, err)
	}
	return w.close(ctx, j)
}
