package repair

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/guards"
	"github.com/unsnag/unsnag/job/internal/record"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/workload"
)

const (
	// admissionLag is how long the API server may go by an old configuration. It loads its policies once a second, and
	// has no way to ask which it has.
	admissionLag = 1500 * time.Millisecond
	// cacheLag is how long a webhook's server or a quota's controller is given to notice a write.
	cacheLag = 5 * time.Second
	// recountLag is the same for an object that has been deleted, and must not stay so.
	recountLag = 15 * time.Second
)

// halfDeletedError says that one object is deleted, and that another which was to go with it has changed.
type halfDeletedError struct{ error }

func (e halfDeletedError) Unwrap() error { return e.error }

func isHalfDeleted(err error) bool {
	_, half := errors.AsType[halfDeletedError](err)
	return half
}

// finish makes the steps of one repair. Once it is begun, a step that cannot be made is passed over: a later one may
// create again what an earlier one has deleted. A delete or an eviction that cannot be made ends the repair.
func (w *Writer) finish(ctx context.Context, steps []snag.Step, begun bool) error {
	var passedOver error
	halfLabelled, overtaken := false, false
	for at, step := range steps {
		if step.Op == snag.OpAwaitOwner && isContested(passedOver) {
			continue // a dependent that still has its old labels will not be adopted
		}
		if halfLabelled && !creates(step) && step.Op != snag.OpOwn {
			continue // a Service that went on would leave those pods behind
		}
		if overtaken && record.IsObjectOf(step) {
			continue // Helm has taken the number of the revision that was to supersede this one
		}
		err := w.outlastCache(ctx, step, steps[:at])
		if record.IsObjectOf(step) && creates(step) && isChange(err) {
			overtaken = true
		}
		switch {
		case err == nil:
		case isChange(err) && step.Op == snag.OpDelete && slices.ContainsFunc(steps[:at], deletes):
			return halfDeletedError{err}
		case !begun || !mayPassOver(step, err):
			return err
		case !isContested(passedOver): // a contested step keeps the journal open, so no later error may replace its own
			passedOver = err
		}
		begun, halfLabelled = true, halfLabelled || step.Sweeps() && err != nil
	}
	return passedOver
}

func deletes(step snag.Step) bool { return step.Op == snag.OpDelete }

func mayPassOver(step snag.Step, failure error) bool {
	if step.Op == snag.OpDelete || step.Op == snag.OpEvict {
		return false
	}
	return isChange(failure) || isContested(failure) || isLetdown(failure)
}

// patienceWith returns for how long a step's failure may only mean that an earlier step has yet to be noticed.
func patienceWith(failure error, step snag.Step, earlier []snag.Step) time.Duration {
	refused, isRefusal := errors.AsType[*refusedError](failure)
	if !isRefusal {
		return 0
	}
	for _, other := range earlier {
		recreates := other.Object == step.Object && deletes(other)
		inherits := other.Object.Kind == step.Object.Kind && other.Object != step.Object && !step.Dependent
		switch {
		case recreates && refused.by == cluster.ResourceQuota:
			return recountLag
		case inherits && (refused.by == cluster.ResourceQuota || refused.by == cluster.Webhook):
			return cacheLag
		}
	}
	return 0
}

// outlastCache makes a step, and repeats it while a webhook or a quota may deny it only for an outdated cache.
func (w *Writer) outlastCache(ctx context.Context, step snag.Step, earlier []snag.Step) error {
	failure := w.perform(ctx, step)
	patience := patienceWith(failure, step, earlier)
	if patience == 0 {
		return failure
	}
	_, err := Await(ctx, patience, "the server admits "+step.Object.String(), func() (bool, error) {
		failure = w.perform(ctx, step)
		return patienceWith(failure, step, earlier) == 0, nil
	})
	return cmp.Or(err, failure)
}

func (w *Writer) perform(ctx context.Context, step snag.Step) error {
	switch step.Op {
	case snag.OpAwaitOwner:
		return w.awaitOwners(ctx, step)
	case snag.OpRelabel:
		return w.relabel(ctx, step)
	case snag.OpRevise:
		return w.revise(ctx, step)
	case snag.OpEvict:
		return w.evict(ctx, step)
	default:
		return w.performOnOne(ctx, w.rescaled(step))
	}
}

// rescaled gives a workload that is created the scale at which its predecessor was deleted.
func (w *Writer) rescaled(step snag.Step) snag.Step {
	if scale, known := w.scales[step.Object.Key()]; known && creates(step) {
		step.After = step.After.DeepCopy()
		workload.Replicas.Set(step.After, scale)
	}
	return step
}

func (w *Writer) performOnOne(ctx context.Context, step snag.Step) error {
	if step.Op == snag.OpDelete && step.Object.HoldsData() {
		return fmt.Errorf("%s: unsnag never deletes a %s", step.Object, step.Object.Kind)
	}
	live, err := w.write(ctx, step)
	createsOrApplies := step.Op == snag.OpCreate || step.Op == snag.OpApply
	switch {
	case err != nil:
		return err
	case step.Op == snag.OpDelete && live != nil && !replaced(step.Before, live):
		delete(w.scales, step.Object.Key())
		if step.Loose && workload.Replicas.Has(live) {
			w.scales[step.Object.Key()] = workload.Replicas.Int(live)
		}
		live, err = nil, w.awaitGone(ctx, live)
	case step.Object.Is(snag.CRD) && live != nil && createsOrApplies:
		w.unpublished[step.Object.Key()] = live
		err = w.awaitServed(ctx, live)
	}
	if err == nil && readByAdmission(step) {
		err = cluster.Sleep(ctx, admissionLag)
	}
	if !step.Dependent {
		w.noteLeft(step.Object, live)
	}
	return err
}

// readByAdmission reports whether a step changes what the API server judges other writes by.
func readByAdmission(step snag.Step) bool {
	if step.Op == snag.OpDelete {
		return guards.Configures(step.Object)
	}
	if step.Op != snag.OpPatch || !guards.Consults(step.Object) {
		return false
	}
	// Adoption only marks an object.
	return slices.ContainsFunc(fields.Differing(step.Before, step.After), func(path fields.Path) bool {
		namespaceLabel := step.Object.Is(snag.Namespace) && path.Under("metadata", "labels")
		return path.BeyondMetadata() || namespaceLabel && path.Last() != record.ManagedBy.Last()
	})
}
