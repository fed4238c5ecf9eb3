package repair

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/rs/zerolog"

	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/record"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/world"
)

// Run names the run that writes.
type Run struct {
	ID      string
	Command string
}

// Writer is a run that holds a release's Lease.
type Writer struct {
	Target

	run   Run
	lease *lease
	// apis only resolves kinds: every read here is fresh.
	apis *world.World
	// inBatch spares each write its own look at the Lease, and at an object that the plan has just read.
	inBatch bool

	// mutex guards left and records while a batch is made.
	mutex sync.Mutex
	// left holds how this writer last saw each object.
	left map[snag.Key]trace
	// records is what the release records must be, by name and resourceVersion, for the plan to hold.
	records    map[string]string
	journalled bool
	// scales holds the replicas of the workloads that were deleted to be created again.
	scales  map[snag.Key]int64
	routing routing
	// unpublished holds the CRDs that were written since the last awaitPublished.
	unpublished map[snag.Key]fields.Object
}

// Lock takes the release's Lease, or returns a *HeldError.
func (t Target) Lock(ctx context.Context, run Run) (*Writer, error) {
	// The request may finish even if ctx ends: a Lease that was taken without our knowing would not be given back.
	ctx, stop := graceful(ctx)
	defer stop()
	taken, err := t.acquire(ctx, run.ID)
	if err != nil {
		return nil, err
	}
	apis := world.New(taken.held, t.Client.Reader)
	return &Writer{
		Target: t, run: run, lease: taken, apis: apis,
		left: map[snag.Key]trace{}, scales: map[snag.Key]int64{}, unpublished: map[snag.Key]fields.Object{},
	}, nil
}

// Unlock gives the Lease back.
func (w *Writer) Unlock(ctx context.Context) { w.lease.release(ctx) }

// Journalled reports whether this writer has begun a repair that undo could put back.
func (w *Writer) Journalled() bool { return w.journalled }

// Execute journals the repairs and makes them in order, as long as the release records are the given ones. It returns
// those that are complete. When ctx ends, it finishes what it has in hand.
func (w *Writer) Execute(
	ctx context.Context, repairs []*snag.Repair, records map[string]string,
) (made []*snag.Repair, err error) {
	w.records = maps.Clone(records)
	var j *journal
	writing, stop := graceful(ctx)
	defer stop()
	defer func() {
		saved := j != nil && j.resourceVersion != ""
		if saved && len(j.Begun) > 0 {
			w.journalled = true
		}
	}()
	batches := batchesOf(repairs)
	for _, next := range batches {
		if len(next[0].Steps) == 0 {
			made = append(made, next...)
			continue
		}
		err := context.Cause(ctx)
		if err == nil && j == nil {
			j, err = w.open(writing, batches, records)
		}
		if err != nil {
			return made, errors.Join(err, w.close(writing, j))
		}
		if err := w.begin(writing, j); err != nil {
			return made, err
		}
		complete, err := w.makeBatch(writing, j, next)
		if made = append(made, complete...); err != nil {
			return made, err
		}
	}
	if err := w.close(writing, j); err != nil {
		return made, err
	}
	return made, w.awaitPublished(ctx)
}

// begin notes in the journal that its next entry is in hand.
func (w *Writer) begin(ctx context.Context, j *journal) error {
	next := j.entries[len(j.Begun)]
	if err := awaitLull(ctx, next.Steps); err != nil {
		return err
	}
	j.Begun = append(j.Begun, next.Summary)
	if err := w.save(ctx, j); err != nil {
		return err
	}
	// Checked last, which leaves Helm the least time to start unnoticed.
	if err := w.RecordsUnchanged(ctx, w.records); err != nil {
		j.Begun = j.Begun[:len(j.Begun)-1]
		return errors.Join(err, w.close(ctx, j))
	}
	zerolog.Ctx(ctx).Info().Str("object", next.Steps[0].Object.String()).Msg("repairing: " + next.Summary)
	return nil
}

// open returns the run's journal with the repairs added, ready to be saved.
func (w *Writer) open(ctx context.Context, batches []batch, records map[string]string) (*journal, error) {
	journals, err := w.journals(ctx, labelState)
	if err != nil {
		return nil, err
	}
	started := w.Client.Now().UTC().Truncate(clockGrain)
	j := &journal{header: header{
		ID: w.run.ID, Command: w.run.Command, Started: started, Sequence: 1,
		Release: w.Release.Name, Namespace: w.Release.StorageNamespace, Records: slices.Sorted(maps.Keys(records)),
	}}
	if records != nil {
		j.Driver = w.Driver.Kind
	}
	if len(journals) > 0 {
		j.Sequence = journals[0].Sequence + 1
	}
	if at := slices.IndexFunc(journals, func(earlier *journal) bool { return earlier.ID == w.run.ID }); at >= 0 {
		if j = journals[at]; j.State == stateUndone {
			return nil, snag.Busyf("this run's repairs were undone while it waited")
		}
		if err := w.load(ctx, j); err != nil {
			return nil, err
		}
	}
	j.State, j.entries = stateOpen, j.entries[:len(j.Begun)]
	for _, repairs := range batches {
		if made := repairs.entry(); len(made.Steps) > 0 {
			j.entries = append(j.entries, made)
		}
	}
	j.Version = formatOf(j.entries)
	return j, w.shelve(ctx, j)
}

// settle deals with a repair that failed. Without the server's verdict nothing is certain, so the journal stays open
// and the next run goes on. A repair that the server refuses is taken back, so that no object stays deleted.
func (w *Writer) settle(ctx context.Context, j *journal, failure error) error {
	_, isRefusal := errors.AsType[*refusedError](failure)
	inHand := j.entries[len(j.Begun)-1 : len(j.Begun)]
	switch {
	case (isRefusal || isHalfDeleted(failure)) && j.Undoes == "":
		back, err := w.reverse(ctx, inHand, false)
		if err == nil {
			err = w.finish(ctx, back.steps, true)
		}
		if err != nil {
			return fmt.Errorf("%w; taking the repair back failed too, so the next run tries again: %s", failure, err.Error())
		}
		j.Begun = j.Begun[:len(j.Begun)-1]
	case isContested(failure):
		return snag.Busyf("%w", failure)
	case isChange(failure):
		if begun, err := w.begun(ctx, w.apis, inHand[0].Steps); err != nil {
			return err
		} else if !begun {
			j.Begun = j.Begun[:len(j.Begun)-1]
		}
	case !isLetdown(failure):
		return failure
	}
	if err := w.close(ctx, j); err != nil {
		return err
	}
	return failure
}

// close marks a journal finished, with the state in which it leaves each object. One that began nothing is not kept.
func (w *Writer) close(ctx context.Context, j *journal) error {
	if j == nil || j.resourceVersion == "" {
		return nil
	}
	j.noteLeft(w.left)
	if j.Undoes != "" && len(j.Begun) > 0 {
		if err := w.markUndone(ctx, j.Undoes); err != nil {
			return err
		}
	}
	j.State = stateFinished
	if err := w.save(ctx, j); err != nil {
		return err
	}
	if err := w.tidy(ctx); err != nil {
		zerolog.Ctx(ctx).Warn().Err(err).Msg("old journals could not be deleted")
	}
	return nil
}

func (w *Writer) noteLeft(ref snag.Ref, live fields.Object) {
	left := traceOf(ref, live)
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.left[ref.Key()] = left
	if w.records != nil && ref.Is(w.Driver.GroupKind()) && ref.Namespace == w.Release.StorageNamespace {
		delete(w.records, ref.Name)
		if record.Belongs(live, w.Release.Name) {
			w.records[ref.Name] = live.GetResourceVersion()
		}
	}
}

// RecordsUnchanged returns a *ChangedError if Helm has been at the release since its records had these versions.
// Nil stands for a deployer that reads no records.
func (t Target) RecordsUnchanged(ctx context.Context, records map[string]string) error {
	if records == nil {
		return nil
	}
	items, err := t.Client.List(ctx, record.Labelled(t.Driver, t.Release))
	if err != nil {
		return err
	}
	missing := maps.Clone(records)
	for _, item := range items {
		if records[item.GetName()] != item.GetResourceVersion() {
			return &ChangedError{snag.RefOf(item)}
		}
		delete(missing, item.GetName())
	}
	for name := range missing {
		return &ChangedError{t.Driver.Ref(t.Release.StorageNamespace, name)}
	}
	return nil
}
