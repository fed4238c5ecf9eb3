package rehearsal

import (
	"context"

	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/guards"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/workload"
)

// Breach returns what a guard that has changed by then has against a pod or a claim, and that change. Both are nil if
// there is nothing. A claim that exists is given as it was too.
func (m Moment) Breach(ctx context.Context, was, obj fields.Object) (*Shift, *guards.Breach) {
	ref := snag.RefOf(obj)
	shifts := m.Shifts(ctx, func(key snag.Key) bool {
		limits := key.GroupKind == snag.LimitRange || key.GroupKind == snag.ResourceQuota
		return limits && key.Namespace == ref.Namespace
	})
	newDefaults := false
	for _, shift := range shifts {
		if !shift.Ref.Is(snag.LimitRange) || !shift.Matters() {
			continue
		}
		if breach := guards.OutOfRange(shift.To, obj); breach != nil {
			return shift, breach
		}
		newDefaults = true
	}
	if ref.Is(snag.Claim) {
		return m.breachOfClass(ctx, was, obj)
	}
	for _, shift := range shifts {
		if !shift.Ref.Is(snag.ResourceQuota) || !shift.Matters() || newDefaults {
			continue
		}
		if breach := guards.Unspecified(shift.To, obj); breach != nil {
			return shift, breach
		}
	}
	namespace := m.Shift(ctx, snag.NamespaceRef(ref.Namespace).Key())
	if namespace == nil || namespace.To == nil || guards.SameStandard(namespace.From, namespace.To) {
		return nil, nil
	}
	return namespace, guards.Insecure(namespace.To, obj)
}

func (m Moment) breachOfClass(ctx context.Context, was, claim fields.Object) (*Shift, *guards.Breach) {
	if was == nil {
		return nil, nil
	}
	class := m.Shift(ctx, snag.Key{GroupKind: snag.StorageClass, Name: workload.StorageClass.Text(claim)})
	size := workload.Size(claim)
	if class == nil || workload.Expandable.True(class.To) || size.Cmp(workload.Size(was)) <= 0 {
		return nil, nil
	}
	return class, &guards.Breach{Field: workload.RequestedSize, Reason: "the storage class does not allow expansion"}
}
