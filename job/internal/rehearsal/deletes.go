package rehearsal

import (
	"context"
	"fmt"

	"golang.org/x/sync/errgroup"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/pick"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/world"
)

// playDeletes gets admission's verdict on each delete. The request is unsnag's own, and never the deployer's.
func (r *Rehearser) playDeletes(ctx context.Context, timeline *Timeline) error {
	deletes := pick.Where(timeline.Writes, func(write *Write) bool { return write.Deletes })
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(cluster.Parallel)
	for _, write := range deletes {
		if len(deletes) < idleFrom || !r.isIdleDelete(ctx, write.Change) {
			group.Go(func() error { return write.note(r.judgeDelete(groupCtx, write.Change)) })
		}
	}
	return group.Wait()
}

// judgeDelete leaves without a verdict what is not stored yet, and what is too precious to ask about.
func (r *Rehearser) judgeDelete(ctx context.Context, change *Change) error {
	if change.Live == nil || change.Ref.HoldsData() {
		change.Unasked = true
		return nil
	}
	if change.Live.GetUID() == "" {
		return nil // the rehearsal after the repairs asks
	}
	if safe, err := r.honoursDryRun(ctx, change.Resource); err != nil || !safe {
		change.Unasked = true
		return err
	}
	question := fmt.Appendf(nil, "DELETE %s", change.Resource.Path(change.Ref.Namespace, change.Ref.Name))
	_, err := r.askOnce(question, func() (cluster.Reply, error) {
		return r.world.TryDelete(ctx, change.Resource, change.Ref)
	})
	if cluster.Refused(err, cluster.NotFound) {
		return nil
	}
	return err
}

// honoursDryRun reports whether the API server itself stores the kind. The server behind an aggregated API is free to
// ignore dryRun, and would then really delete.
func (r *Rehearser) honoursDryRun(ctx context.Context, resource cluster.Resource) (bool, error) {
	if fields.BuiltIn(resource.GroupVersionKind) {
		return true, nil
	}
	name := resource.Version + "." + resource.Group
	ref := snag.Ref{APIVersion: "apiregistration.k8s.io/v1", Kind: "APIService", Name: name}
	registration, err := r.world.Peek(ctx, ref, "whether admission lets a custom resource be deleted")
	if world.Unseen(err) {
		return false, nil
	}
	return registration != nil && !fields.Spec.Child("service").Has(registration), err
}
