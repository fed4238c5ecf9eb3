package rehearsal

import (
	"context"
	"fmt"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/guards"
	"github.com/unsnag/unsnag/job/internal/pick"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/workload"
	"github.com/unsnag/unsnag/job/internal/world"
)

// Relief is a shift that takes away the cause of a refusal, or may.
type Relief struct {
	*Shift

	// Certain says that the guard which has objected has no say afterwards, or none against this write.
	Certain bool
	// Addresses are those that the shifted object gives up to the refused one.
	Addresses []guards.Leaf
}

// String completes "the server could not judge it: ...".
func (r Relief) String() string {
	return fmt.Sprintf("the verdict depends on %s, which %s first", r.Ref, r.verb())
}

// reliefSearch looks for what relieves one refusal at one moment.
type reliefSearch struct {
	Moment

	rehearser *Rehearser
	refused   *Write
	refusal   *cluster.Refusal
}

// Reliefs returns the shifts, up to a moment, on which the refusal of a write depends. They follow from the guard that
// has objected and from the objects that it goes by.
func (r *Rehearser) Reliefs(
	ctx context.Context, moment Moment, write *Write, refusal *cluster.Refusal,
) ([]Relief, error) {
	q := reliefSearch{moment, r, write, refusal}
	var reliefs []Relief
	var err error
	switch {
	case refusal.For(cluster.Escalation) && isBinding(write.Ref):
		reliefs = q.ofRole(ctx)
	case refusal.From(cluster.Webhook):
		reliefs, err = q.ofWebhook(ctx)
	case refusal.From(cluster.Policy):
		reliefs, err = q.ofPolicy(ctx)
	case refusal.From(cluster.ResourceQuota):
		reliefs = q.ofQuota(ctx)
	case refusal.From(cluster.LimitRange), refusal.For(cluster.Invalid) && write.Ref.Is(snag.Pod):
		reliefs = q.ofLimitRanges(ctx)
	case refusal.From(cluster.PodSecurity):
		reliefs = q.ofPodSecurity(ctx)
	case refusal.From(cluster.FixedSize):
		reliefs = q.ofStorageClass(ctx)
	case refusal.From(cluster.DefaultPriority):
		reliefs = q.ofDefaultPriority(ctx)
	case refusal.For(cluster.Invalid) && write.Ref.Is(snag.Service):
		reliefs = q.ofNodePorts(ctx)
	}
	if err == nil && reliefs == nil && q.judgesContent() {
		reliefs, err = q.ofMutations(ctx)
	}
	if world.Unseen(err) {
		err = nil // the refusal stands, and the report names what could not be read
	}
	return reliefs, err
}

// only returns a relief if there is a shift and it passes the test.
func only(shift *Shift, certain bool, test func() bool) []Relief {
	if shift == nil || !test() {
		return nil
	}
	return []Relief{{Shift: shift, Certain: certain}}
}

// neighbours returns the shifts of one kind in the refused object's namespace.
func (q reliefSearch) neighbours(ctx context.Context, kind snag.Ref) []*Shift {
	return q.Shifts(ctx, func(key snag.Key) bool {
		return kind.Is(key.GroupKind) && key.Namespace == q.refused.Ref.Namespace
	})
}

func (q reliefSearch) namespaceShift(ctx context.Context) *Shift {
	return q.Shift(ctx, snag.NamespaceRef(q.refused.Ref.Namespace).Key())
}

func (q reliefSearch) ofRole(ctx context.Context) []Relief {
	role := q.Shift(ctx, RoleOf(q.refused.Target))
	return only(role, false, func() bool { return role.To != nil && !fields.At("rules").Same(role.From, role.To) })
}

func (q reliefSearch) ofQuota(ctx context.Context) []Relief {
	key := snag.Key{GroupKind: snag.ResourceQuota, Namespace: q.refused.Ref.Namespace, Name: q.refusal.Subject}
	quota := q.Shift(ctx, key)
	if reliefs := only(quota, true, func() bool { return guards.Eased(quota.From, quota.To) }); reliefs != nil {
		return reliefs
	}
	if q.refusal.LacksRequests() {
		// A LimitRange fills in what a container leaves out.
		ranges := q.neighbours(ctx, snag.Key{GroupKind: snag.LimitRange}.V1())
		changed := pick.First(ranges, func(shift *Shift) bool {
			return shift.To != nil && !fields.Spec.Same(shift.From, shift.To)
		})
		return only(changed, false, func() bool { return true })
	}
	// The room is free once the quota's controller has counted again.
	var reliefs []Relief
	for _, shift := range q.neighbours(ctx, q.refused.Ref) {
		if shift.From != nil && (shift.To == nil || guards.Shrinks(q.refused.Resource, shift.From, shift.To)) {
			reliefs = append(reliefs, Relief{Shift: shift})
		}
	}
	return reliefs
}

func (q reliefSearch) ofLimitRanges(ctx context.Context) (reliefs []Relief) {
	for _, shift := range q.neighbours(ctx, snag.Key{GroupKind: snag.LimitRange}.V1()) {
		if shift.From == nil || fields.Spec.Same(shift.From, shift.To) {
			continue
		}
		known := guards.OutOfRange(shift.From, q.refused.Target) != nil
		if guards.OutOfRange(shift.To, q.refused.Target) == nil && (known || q.refusal.From(cluster.LimitRange)) {
			reliefs = append(reliefs, Relief{Shift: shift, Certain: known || shift.To == nil})
		}
	}
	return reliefs
}

func (q reliefSearch) ofPodSecurity(ctx context.Context) []Relief {
	namespace := q.namespaceShift(ctx)
	return only(namespace, true, func() bool {
		if namespace.To == nil || guards.SameStandard(namespace.From, namespace.To) {
			return false
		}
		return guards.Insecure(namespace.To, q.refused.Target) == nil
	})
}

func (q reliefSearch) ofStorageClass(ctx context.Context) []Relief {
	expands := workload.Expandable
	class := q.Shift(ctx, snag.Key{GroupKind: snag.StorageClass, Name: workload.StorageClass.Text(q.refused.Live)})
	return only(class, true, func() bool { return expands.True(class.To) && !expands.True(class.From) })
}

func (q reliefSearch) ofDefaultPriority(ctx context.Context) []Relief {
	class := q.Shift(ctx, snag.Key{GroupKind: snag.PriorityClass, Name: q.refusal.Subject})
	return only(class, true, func() bool { return !guards.GlobalDefault.True(class.To) })
}
