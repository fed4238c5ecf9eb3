package repair

import (
	"context"
	"errors"
	"maps"

	"golang.org/x/sync/errgroup"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/workload"
)

// relabel changes the labels of a workload's dependents. It lists them until none is left to change, since pods come
// and go all the time.
func (w *Writer) relabel(ctx context.Context, step snag.Step) error {
	resource, err := w.apis.ResourceOf(ctx, step.Object)
	if err != nil {
		return err
	}
	for range writeAttempts {
		patches, err := w.patchesFor(ctx, step, resource)
		if err != nil || len(patches) == 0 {
			return err
		}
		if paused, err := w.routing.await(ctx, step); err != nil {
			return err
		} else if paused {
			continue
		}
		if err := w.patchAll(ctx, resource, patches); err != nil {
			return err
		}
	}
	return &contestedError{step.Owner}
}

func (w *Writer) patchesFor(ctx context.Context, step snag.Step, resource cluster.Resource) ([]snag.Step, error) {
	items, err := w.Client.List(ctx, cluster.Query{
		Resource: resource, Namespace: step.Object.Namespace, Labels: step.From.Selector, MetadataOnly: true,
	})
	var patches []snag.Step
	for _, item := range items {
		patch := step.On(item)
		if workload.DependsOn(item, step.Owner) && !maps.Equal(item.GetLabels(), patch.After.GetLabels()) {
			patches = append(patches, patch)
		}
	}
	return patches, err
}

// patchAll sends the patches at once, since a workload has no controller meanwhile.
func (w *Writer) patchAll(ctx context.Context, resource cluster.Resource, patches []snag.Step) error {
	if _, err := w.lease.confirm(ctx); err != nil {
		return err
	}
	defer w.routing.note(patches[0])
	var group errgroup.Group
	group.SetLimit(cluster.Parallel)
	for _, patch := range patches {
		group.Go(func() error {
			if w.lease.held.Err() != nil {
				return errLeaseLost
			}
			_, err := w.send(ctx, patch, requestFor(patch, resource, patch.Before, sameObject), patch.Before, sameObject)
			if err == nil || errors.Is(err, errLostRace) || w.isReplaced(ctx, patch.Before) {
				return nil // the next list shows what has become of it
			}
			return err
		})
	}
	return group.Wait()
}

// isReplaced reports whether another object has taken the name. The server then refuses a patch as one of the UID.
func (w *Writer) isReplaced(ctx context.Context, item fields.Object) bool {
	live, err := w.apis.Fresh(ctx, snag.RefOf(item))
	return err == nil && (live == nil || replaced(item, live))
}

// revise marks the pods of one revision as being of another, which differs from it only in labels that they have been
// given. So their controller has no reason to restart them.
func (w *Writer) revise(ctx context.Context, step snag.Step) error {
	newest, err := w.awaitRevision(ctx, step.Before)
	if err != nil || newest == "" {
		return err
	}
	named := func(labelling snag.Labelling) string {
		if revision := labelling.Labels[workload.RevisionLabel]; revision != "" {
			return revision
		}
		return newest
	}
	step.From = snag.Labelling{Selector: step.From.Selector + "," + workload.RevisionLabel + "=" + named(step.From)}
	step.To.Labels = map[string]string{workload.RevisionLabel: named(step.To)}
	return w.relabel(ctx, step)
}

// awaitRevision returns the revision that the controller has made of a recreated workload's template. It returns "" if
// the workload has another template by now, whose pods the running ones must not pass for.
func (w *Writer) awaitRevision(ctx context.Context, created fields.Object) (string, error) {
	ref := snag.RefOf(created)
	resource, err := w.apis.ResourceOf(ctx, snag.Key{GroupKind: snag.ControllerRevision}.V1())
	if err != nil {
		return "", err
	}
	revisions := cluster.Query{Resource: resource, Namespace: ref.Namespace, Labels: workload.Selector(created).String()}
	var newest string
	settled, err := Await(ctx, leastPatience, "the controller has taken up "+ref.String(), func() (bool, error) {
		live, err := w.apis.Fresh(ctx, ref)
		if err != nil || live == nil || !workload.KeepsTemplate(live, created) {
			return true, err
		}
		items, err := w.Client.List(ctx, revisions)
		newest = workload.NewestRevision(live, items)
		return newest != "" && workload.Observed(live), err
	})
	if err == nil && !settled {
		return "", snag.Busyf("the controller has not taken up %s; the next run finishes the repair", ref)
	}
	return newest, err
}
