package repair

import (
	"context"
	"errors"
	"fmt"

	"github.com/rs/zerolog"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/redact"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// writeAttempts bounds the races with a controller that keeps updating an object's status.
const writeAttempts = 20

// refusedError is the server's verdict against a step, without the secrets that it may quote.
type refusedError struct {
	text string
}

func (e *refusedError) Error() string { return e.text }

// finish makes the steps of one repair. Once it is begun, an object that has changed is passed over, since what follows
// may be the create that a delete is owed. A delete that cannot be made ends it.
func (w *Writer) finish(ctx context.Context, steps []snag.Step, begun bool) error {
	var passedOver error
	for _, step := range steps {
		err := w.perform(ctx, step)
		if _, isChange := errors.AsType[*ChangedError](err); isChange && begun && step.Op != snag.OpDelete {
			passedOver = err
		} else if err != nil {
			return err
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
	switch {
	case err != nil:
		return err
	case step.Op == snag.OpDelete && live != nil && !replaced(step.Before, live):
		live, err = nil, w.awaitGone(ctx, live)
	case step.Object.Is(snag.CRD) && live != nil && (step.Op == snag.OpCreate || step.Op == snag.OpApply):
		err = w.awaitServed(ctx, live)
	}
	if !step.Dependent {
		w.noteLeft(step.Object, live)
	}
	return err
}

// write makes a step unless it has been made, and returns the object as it then is; after a delete, as it last was.
func (w *Writer) write(ctx context.Context, step snag.Step) (fields.Object, error) {
	resource, err := w.apis.ResourceOf(ctx, step.Object)
	if err != nil {
		return nil, err
	}
	for range writeAttempts {
		live, err := w.Client.Get(ctx, resource, step.Object.Namespace, step.Object.Name)
		if err != nil {
			return nil, err
		}
		switch state := progressOf(step, live); {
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
		if _, err := w.lease.confirm(ctx); err != nil {
			return nil, err
		}
		reply, err := w.Client.Write(ctx, requestFor(step, resource, live))
		switch {
		case cluster.Refused(err, cluster.Stale, cluster.AlreadyExists), live != nil && cluster.Refused(err, cluster.NotFound):
			continue
		case cluster.RefusalOf(err) != nil:
			return nil, &refusedError{fmt.Sprintf("%s: the server refused to %s it: %s", step.Object, step.Op, redact.Refusal(cluster.RefusalOf(err).Message, step.Before, step.After))}
		case err != nil:
			return nil, err
		}
		zerolog.Ctx(ctx).Info().Str("op", string(step.Op)).Str("object", step.Object.String()).Msg("written")
		if step.Op == snag.OpDelete {
			return live, nil
		}
		return reply.Object()
	}
	return nil, &ChangedError{step.Object}
}
