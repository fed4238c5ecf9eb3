package rehearsal

import (
	"context"
	"slices"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/guards"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/world"
)

// judgeReplacement is judgeCreate for an object that is created once the stored one of its name is deleted. A quota
// counts both in a dry run. It is the last of the guards, so its refusal says that nothing else objects.
func (r *Rehearser) judgeReplacement(ctx context.Context, change *Change, obj fields.Object) error {
	if err := r.judgeCreate(ctx, change, obj); err != nil || !change.Refusal.For(cluster.Quota) {
		return err
	}
	stored, err := r.world.Stored(ctx, change.Ref)
	if err != nil || stored == nil || change.Ref.Is(snag.Pod, snag.Claim) {
		return err // those take more of a quota than can be counted here
	}
	all := snag.Key{GroupKind: snag.ResourceQuota, Namespace: change.Ref.Namespace}.V1()
	quotas, err := r.world.Browse(ctx, all, cluster.Query{}, "whether a quota has room for an object that is recreated")
	if world.Unseen(err) {
		return nil
	}
	for _, quota := range quotas {
		for name, hard := range guards.Hard(quota) {
			needed, used := guards.Usage(change.Resource, obj, name), guards.Used(quota)[name]
			used.Sub(guards.Usage(change.Resource, stored, name))
			used.Add(needed)
			if !needed.IsZero() && used.Cmp(hard) > 0 {
				return err
			}
		}
	}
	if err == nil {
		change.After, change.Predicted, change.Refusal = obj, true, nil
	}
	return err
}

// judgeUpdateOfReplacement asks admission about the deployer's update of an object that a repair recreates, of which a
// dry-run create shows nothing. The same change to the stored object stands in for it.
func (r *Rehearser) judgeUpdateOfReplacement(
	ctx context.Context, change *Change, stored, replacement, updated fields.Object,
) error {
	paths := fields.Differing(replacement, updated)
	if r.world.ReadOnly() || !slices.ContainsFunc(paths, fields.Path.BeyondMetadata) {
		return nil
	}
	alike := stored.DeepCopy()
	for _, path := range paths {
		path.Copy(updated, alike)
	}
	trial := &Change{Ref: change.Ref, Resource: change.Resource}
	err := r.judgeUpdate(ctx, trial, stored, alike)
	if err != nil || !trial.Refusal.From(cluster.Webhook, cluster.Policy) {
		return err
	}
	// A guard that refuses the stored object as it is may object to just what the replacement does away with.
	idle := &Change{Ref: change.Ref, Resource: change.Resource}
	if err := r.judgeUpdate(ctx, idle, stored, stored); err != nil || idle.Refusal != nil {
		return err
	}
	change.After, change.Refusal = nil, trial.Refusal
	return nil
}
