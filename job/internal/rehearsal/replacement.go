package rehearsal

import (
	"context"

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
