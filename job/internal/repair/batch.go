package repair

import (
	"context"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/record"
	"github.com/unsnag/unsnag/job/internal/snag"
)

const (
	// smallestBatch leaves a few repairs to be made, logged and listed one by one.
	smallestBatch = 8
	// largestBatch can be finished within the grace after a signal.
	largestBatch = 250
)

// batch is what one entry of the journal holds: a single repair, or many that cannot affect each other. Those are
// made side by side, and a run that is killed leaves the next one to finish them all.
type batch []*snag.Repair

// batchesOf keeps the order of the repairs.
func batchesOf(repairs []*snag.Repair) (batches []batch) {
	for len(repairs) > 0 {
		size := independentPrefix(repairs)
		if size < smallestBatch {
			size = 1
		}
		batches, repairs = append(batches, repairs[:size]), repairs[size:]
	}
	return batches
}

// independentPrefix counts the repairs at the start that only mark an object, each another one.
func independentPrefix(repairs []*snag.Repair) int {
	marked := map[snag.Key]bool{}
	for at, repair := range repairs {
		if at == largestBatch || !onlyMarks(repair) || marked[repair.Steps[0].Object.Key()] {
			return at
		}
		marked[repair.Steps[0].Object.Key()] = true
	}
	return len(repairs)
}

// onlyMarks reports whether a repair changes the metadata of one object, and nothing that a later write depends on.
func onlyMarks(repair *snag.Repair) bool {
	if len(repair.Steps) == 0 || repair.Irreversible != "" {
		return false
	}
	return !slices.ContainsFunc(repair.Steps, func(step snag.Step) bool {
		return step.Object != repair.Steps[0].Object || !editsMetadata(step) || isAwaited(step)
	})
}

// isAwaited reports whether Helm, admission, a Service or the rest of a handover goes by what a step writes.
func isAwaited(step snag.Step) bool {
	if step.Dependent || step.Closing {
		return true
	}
	return record.IsObjectOf(step) || readByAdmission(step) || step.Object.Is(snag.Pod)
}

func editsMetadata(step snag.Step) bool {
	if step.Op != snag.OpPatch && step.Op != snag.OpOwn || step.Before == nil {
		return false
	}
	return step.Subresource == "" && !fields.DifferBeyondMetadata(step.Before, step.After)
}

func (b batch) entry() entry {
	made := entry{Summary: b[0].Summary, Irreversible: b[0].Irreversible}
	if len(b) > 1 {
		made.Summary += fmt.Sprintf(", and %d more changes of metadata", len(b)-1)
	}
	for _, repair := range b {
		made.Steps = append(made.Steps, repair.Steps...)
	}
	return made
}

// makeBatch makes the batch that the journal has in hand, and returns the repairs that are complete.
func (w *Writer) makeBatch(ctx context.Context, j *journal, repairs batch) (batch, error) {
	if len(repairs) == 1 {
		if err := w.finish(ctx, repairs[0].Steps, false); err != nil {
			return nil, w.settle(ctx, j, err)
		}
		return repairs, nil
	}
	failures, err := w.sideBySide(ctx, repairs)
	if err != nil {
		return nil, err
	}
	var made, failed batch
	var gravest error
	for at, failure := range failures {
		if failure == nil {
			made = append(made, repairs[at])
			continue
		}
		failed = append(failed, repairs[at])
		if gravest == nil || isChange(gravest) {
			gravest = failure
		}
	}
	if gravest == nil {
		return made, nil
	}
	if err := w.keepInHand(ctx, j, made, failed); err != nil {
		return made, err
	}
	return made, w.settle(ctx, j, gravest)
}

// sideBySide returns the error of each repair.
func (w *Writer) sideBySide(ctx context.Context, repairs batch) ([]error, error) {
	if _, err := w.lease.confirm(ctx); err != nil {
		return nil, err
	}
	w.inBatch = true
	defer func() { w.inBatch = false }()
	failures := make([]error, len(repairs))
	var group errgroup.Group
	group.SetLimit(cluster.Parallel)
	for at, repair := range repairs {
		group.Go(func() error {
			failures[at] = w.finish(ctx, repair.Steps, false)
			return nil
		})
	}
	return failures, group.Wait()
}

// keepInHand splits the journal's last entry, so that only the repairs that have failed are taken back or finished.
func (w *Writer) keepInHand(ctx context.Context, j *journal, made, failed batch) error {
	if len(made) == 0 {
		return nil
	}
	earlier := len(j.Begun) - 1
	j.entries = append(j.entries[:earlier], made.entry(), failed.entry())
	j.Begun = append(j.Begun[:earlier], j.entries[earlier].Summary, j.entries[earlier+1].Summary)
	if err := w.shelve(ctx, j); err != nil {
		return err
	}
	return w.save(ctx, j)
}
