package repair

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/rs/zerolog"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/redact"
	"github.com/unsnag/unsnag/job/internal/snag"
)

const (
	// writeAttempts bounds the races with whatever else writes to an object.
	writeAttempts = 20
	// exactAttempts is how many races in a row may be lost to mere changes of status and of controllers' annotations.
	// After that, a write's precondition is the UID in place of the resourceVersion.
	exactAttempts = 3
	// looseTimeout bounds such a write, which the server itself repeats for as long as it loses the race.
	looseTimeout = 10 * time.Second
)

// refusedError is the server's verdict against a step, without the secrets that it may quote.
type refusedError struct {
	text string
	// by is the part of admission that has denied it, if that is known.
	by cluster.Guard
}

func (e *refusedError) Error() string { return e.text }

// contestedError says that a step is still right and still to be made, and has lost every race.
type contestedError struct {
	object snag.Ref
}

func (e *contestedError) Error() string {
	return fmt.Sprintf("%s changes too fast to be written to; the next run finishes the repair", e.object)
}

// write makes a step unless it has been made, and returns the object as it then is; after a delete, as it last was.
func (w *Writer) write(ctx context.Context, step snag.Step) (fields.Object, error) {
	resource, err := w.apis.ResourceOf(ctx, step.Object)
	if err != nil {
		return nil, err
	}
	var contest race
	for attempt := range writeAttempts {
		live, state := w.lastReading(step), pending
		if attempt > 0 || live == nil {
			if live, err = w.Client.Get(ctx, resource, step.Object.Namespace, step.Object.Name); err != nil {
				return nil, err
			}
			state = progressOf(step, live)
		}
		switch {
		case state == done:
			return live, nil
		case state == changed:
			return nil, &ChangedError{step.Object}
		case creates(step) && live != nil:
			if err := w.awaitGone(ctx, live); err != nil {
				return nil, err
			}
			continue
		}
		// A pause makes the reading old, which is no lost race.
		if paused, err := w.routing.await(ctx, step); err != nil {
			return nil, err
		} else if paused {
			continue
		}
		written, err := w.attempt(ctx, step, resource, live, contest.guardFor(live))
		if !errors.Is(err, errLostRace) {
			return written, err
		}
	}
	return nil, &contestedError{step.Object}
}

// lastReading returns the object on which a step of a batch is first tried, or nil if it must be read. The write names
// that resourceVersion, so if anything has changed, it only loses a race and the object is read after all.
func (w *Writer) lastReading(step snag.Step) fields.Object {
	if !w.inBatch {
		return nil
	}
	w.mutex.Lock()
	left, written := w.left[step.Object.Key()]
	w.mutex.Unlock()
	reading := step.Before
	if written {
		reading = left.metadata // which is all that a batch changes
	}
	if reading == nil || reading.GetResourceVersion() == "" || progressOf(step, reading) != pending {
		return nil
	}
	return reading
}

var errLostRace = errors.New("the object changed between the read and the write")

// attempt sends one write.
func (w *Writer) attempt(
	ctx context.Context, step snag.Step, resource cluster.Resource, live fields.Object, guard precondition,
) (fields.Object, error) {
	if err := w.requireLease(ctx); err != nil {
		return nil, err
	}
	defer w.routing.note(step)
	return w.send(ctx, step, requestFor(step, resource, live, guard), live, guard)
}

func (w *Writer) requireLease(ctx context.Context) error {
	if w.inBatch && w.lease.held.Err() == nil {
		return nil // its renewals notice a loss
	}
	_, err := w.lease.confirm(ctx)
	return err
}

func (w *Writer) send(
	ctx context.Context, step snag.Step, request cluster.Request, live fields.Object, guard precondition,
) (fields.Object, error) {
	if guard == sameObject {
		var cancel func()
		ctx, cancel = context.WithTimeoutCause(ctx, looseTimeout, &contestedError{step.Object})
		defer cancel()
	}
	reply, err := w.Client.Write(ctx, request)
	switch refusal := cluster.RefusalOf(err); {
	case refusal.For(cluster.Stale, cluster.AlreadyExists), live != nil && refusal.For(cluster.NotFound):
		return nil, errLostRace
	case refusal.For(cluster.Invalid) && live == nil && w.exists(ctx, step.Object):
		// A create that is repeated because its reply was lost finds its own IP or node port taken.
		return nil, errLostRace
	case refusal != nil:
		reason := redact.Refusal(refusal.Message, step.Before, step.After)
		refused := &refusedError{text: fmt.Sprintf("%s: the server refused to %s it: %s", step.Object, step.Op, reason)}
		if refusal.For(cluster.Denied, cluster.Quota) {
			refused.by = refusal.By
		}
		return nil, refused
	case err != nil && isContested(context.Cause(ctx)):
		return nil, context.Cause(ctx)
	case err != nil:
		return nil, err
	}
	zerolog.Ctx(ctx).Info().Str("op", string(step.Op)).Str("object", step.Object.String()).Msg("written")
	if step.Op == snag.OpDelete {
		return live, nil
	}
	return reply.Object()
}

func (w *Writer) exists(ctx context.Context, ref snag.Ref) bool {
	live, err := w.apis.Fresh(ctx, ref)
	return err == nil && live != nil
}

// race follows the readings of an object that a write keeps missing.
type race struct {
	last fields.Object
	// lostToNoise counts the races in a row in which nothing changed that a repair could be about.
	lostToNoise int
}

// guardFor takes the next reading, and returns the precondition for the write that follows it. A controller may write
// more often than a request takes to arrive, and then no write that names a resourceVersion ever gets through.
func (r *race) guardFor(live fields.Object) precondition {
	if onlyNoiseBetween(r.last, live) {
		r.lostToNoise++
	} else {
		r.lostToNoise = 0
	}
	r.last = live
	if r.lostToNoise >= exactAttempts {
		return sameObject
	}
	return sameVersion
}

// onlyNoiseBetween reports whether two readings are of one object, and differ only in what controllers report on it.
func onlyNoiseBetween(last, live fields.Object) bool {
	if last == nil || live == nil {
		return false
	}
	return !replaced(last, live) && sameSubstance(last, live)
}

func isContested(err error) bool {
	_, contested := errors.AsType[*contestedError](err)
	return contested
}

func isChange(err error) bool {
	_, changed := errors.AsType[*ChangedError](err)
	return changed
}
