package repair

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/rs/zerolog"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/world"
)

const (
	// leastPatience holds even with --max-wait 0: a repair that has been begun must be finished.
	leastPatience = time.Minute
	logEvery      = 5 * time.Second
)

// letdownError says that a step is written, and that the cluster has not done its part. No later run could help that.
type letdownError struct {
	text string
}

func (e *letdownError) Error() string { return e.text }

func isLetdown(err error) bool {
	_, letDown := errors.AsType[*letdownError](err)
	return letDown
}

// Await polls until the condition holds. It reports whether it did in time.
func Await(ctx context.Context, patience time.Duration, what string, condition func() (bool, error)) (bool, error) {
	started, logged := time.Now(), time.Now()
	for pause := 20 * time.Millisecond; ; pause = min(pause*3/2, time.Second) {
		if holds, err := condition(); holds || err != nil || time.Since(started) > patience {
			return holds, err
		}
		if time.Since(logged) > logEvery {
			logged = time.Now()
			zerolog.Ctx(ctx).Info().Msg("waiting until " + what)
		}
		if err := cluster.Sleep(ctx, pause); err != nil {
			return false, err
		}
	}
}

func (w *Writer) awaitGone(ctx context.Context, deleted fields.Object) error {
	ref := snag.RefOf(deleted)
	gone, err := Await(ctx, max(w.Patience, leastPatience), ref.String()+" is gone", func() (bool, error) {
		live, err := w.apis.Fresh(ctx, ref)
		if err != nil {
			return false, err
		}
		return live == nil || replaced(deleted, live), nil
	})
	if err == nil && !gone {
		return snag.Busyf("%s is still being deleted; the next run finishes the repair", ref)
	}
	return err
}

// awaitServed waits until discovery has a CRD's kinds, which is where Helm looks for them.
func (w *Writer) awaitServed(ctx context.Context, crd fields.Object) error {
	served, err := Await(ctx, leastPatience, snag.RefOf(crd).String()+" is served", func() (bool, error) {
		w.apis = world.New(w.lease.held, w.Client.Reader)
		apis, err := w.apis.APIs()
		if err != nil {
			return false, err
		}
		unserved := func(wanted cluster.Resource) bool {
			_, served := apis.Resource(wanted.GroupVersionKind)
			return !served
		}
		return !slices.ContainsFunc(cluster.ServedBy(crd), unserved), nil
	})
	if err == nil && !served {
		return &refusedError{text: snag.RefOf(crd).String() + " is not served: its status says why"}
	}
	return err
}

// awaitPublished waits until an old server's OpenAPI document has caught up with the CRDs that this writer has
// written, since Helm checks the chart against it. The repairs are whole without that, so a document that stays behind
// only gets a warning.
func (w *Writer) awaitPublished(ctx context.Context) error {
	crds := slices.Collect(maps.Values(w.unpublished))
	clear(w.unpublished)
	if len(crds) == 0 || !w.apis.Before(cluster.ValidatesFieldsFrom) {
		return nil
	}
	const what = "the OpenAPI document has the new CRDs"
	published, err := Await(ctx, leastPatience, what, func() (bool, error) { return w.Client.Publishes(ctx, crds) })
	if ctx.Err() != nil {
		return err
	}
	if err != nil || !published {
		zerolog.Ctx(ctx).Warn().Err(err).Msg("could not confirm that " + what + ", so Helm may refuse their new fields")
	}
	return nil
}

// awaitOwners confirms that a recreated workload has taken its dependents back.
func (w *Writer) awaitOwners(ctx context.Context, step snag.Step) error {
	resource, err := w.apis.ResourceOf(ctx, step.Object)
	if err != nil {
		return err
	}
	dependents := cluster.Query{
		Resource: resource, Namespace: step.Object.Namespace, Labels: step.Selector, MetadataOnly: true,
	}
	what := "every " + step.Object.Kind + " of " + snag.RefOf(step.Before).String() + " has an owner"
	var stray snag.Ref
	adopted, err := Await(ctx, leastPatience, what, func() (bool, error) {
		items, err := w.Client.List(ctx, dependents)
		for _, item := range items {
			if awaitsAdoption(item, step.Before) {
				stray = snag.RefOf(item)
				return false, nil
			}
		}
		return err == nil, err
	})
	if err == nil && !adopted {
		return &letdownError{stray.String() + " has no owner, and its workload's controller has not adopted it"}
	}
	return err
}

// awaitsAdoption reports whether the item is a dependent of the workload that has no controller.
func awaitsAdoption(item, workload fields.Object) bool {
	if metav1.GetControllerOf(item) != nil || item.GetDeletionTimestamp() != nil {
		return false
	}
	// Controllers name what they create after themselves. Anything else only shares the labels.
	return strings.HasPrefix(item.GetName(), workload.GetName()+"-")
}
