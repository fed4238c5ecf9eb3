package world

import (
	"context"
	"errors"
	"slices"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// BlindSpot is a read that the job may not make, and that the deployer itself does not need.
type BlindSpot struct {
	// Question is what the read was to answer. It completes "this job cannot tell ...".
	Question string
	Rule     snag.Rule
}

// UnseenError is the result of such a read. It is an error so that "may not look" cannot pass for "nothing there".
type UnseenError struct{ BlindSpot }

func (e *UnseenError) Error() string {
	return "without the right to " + e.Rule.String() + ", this job cannot tell " + e.Question
}

// Unseen reports whether err is an *UnseenError.
func Unseen(err error) bool {
	_, unseen := errors.AsType[*UnseenError](err)
	return unseen
}

// BlindSpots returns every read that was refused in this world, whatever its caller made of that.
func (w *World) BlindSpots() []BlindSpot {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	return slices.Clone(w.blind)
}

// Optional takes the error of a read that the deployer itself does not need. It turns a missing right into an
// *UnseenError, and notes the blind spot.
func (w *World) Optional(err error, question string) error {
	refusal := cluster.RefusalOf(err)
	if !refusal.For(cluster.Forbidden) {
		return err
	}
	spot := BlindSpot{Question: question, Rule: refusal.Rule}
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.blind = append(w.blind, spot)
	return &UnseenError{spot}
}

// Peek is Object for an object that the deployer itself does not need. It may return an *UnseenError.
func (w *World) Peek(ctx context.Context, ref snag.Ref, question string) (fields.Object, error) {
	obj, err := w.Object(ctx, ref)
	return obj, w.Optional(err, question)
}

// Browse is List for objects that the deployer itself does not need, of the kind and namespace of a reference.
// It takes another version of the kind if that one is not served. It may return an *UnseenError.
func (w *World) Browse(ctx context.Context, kind snag.Ref, query cluster.Query, question string) ([]fields.Object, error) {
	resource, served, err := w.anyVersion(ctx, kind.GVK())
	if err != nil || !served {
		return nil, err
	}
	query.Resource, query.Namespace = resource, kind.Namespace
	items, err := w.List(ctx, query)
	return items, w.Optional(err, question)
}
