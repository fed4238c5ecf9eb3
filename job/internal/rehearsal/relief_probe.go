package rehearsal

import (
	"context"
	"slices"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/guards"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// A webhook may look at any other object, and its words prove nothing. So these reliefs start from what the objects
// have in common, and ask the webhook again without that.

// ofHolders finds the objects that give up a host, path or port which the refused one asks for.
func (q reliefSearch) ofHolders(ctx context.Context) ([]Relief, error) {
	own := q.refused
	stored, err := q.world.Stored(ctx, own.Ref)
	if err != nil {
		return nil, err
	}
	var reliefs []Relief
	var contested []guards.Leaf
	for _, shift := range q.Shifts(ctx, func(key snag.Key) bool { return key != own.Ref.Key() }) {
		if addresses := guards.Contested(stored, own.Target, shift.From, shift.To); len(addresses) > 0 {
			reliefs = append(reliefs, Relief{Shift: shift, Addresses: addresses})
			contested = append(contested, addresses...)
		}
	}
	if reliefs == nil {
		return nil, nil
	}
	objection, err := q.probe(ctx, own.Ref, guards.Elsewhere(own.Target, contested))
	if err != nil || objection == nil {
		for at := range reliefs {
			reliefs[at].Certain = true
		}
		return reliefs, err
	}
	// Perhaps the webhook takes no made-up address from anyone. If it does from the holder, the fault is another.
	holder := reliefs[0]
	if objection, err = q.probe(ctx, holder.Ref, guards.Elsewhere(holder.From, contested)); objection == nil {
		return nil, err
	}
	return reliefs, err
}

// ofReferences finds the new objects that the refused one names, if the webhook's answer changes with that name.
func (q reliefSearch) ofReferences(ctx context.Context) ([]Relief, error) {
	own := q.refused
	for _, leaf := range guards.Leaves(own.Target, guards.ReferenceFields) {
		named := q.Shifts(ctx, func(key snag.Key) bool {
			inReach := key.Namespace == "" || key.Namespace == own.Ref.Namespace
			return key.Name == leaf.Value && inReach && key != own.Ref.Key()
		})
		at := slices.IndexFunc(named, func(shift *Shift) bool { return shift.From == nil && shift.To != nil })
		if at < 0 {
			continue
		}
		renamed := own.Target.DeepCopy()
		leaf.Path.Set(renamed, guards.Unlike(leaf.Value))
		objection, err := q.probe(ctx, own.Ref, renamed)
		if err != nil {
			return nil, err
		}
		if objection.From(cluster.Webhook) && objection.Message != q.refusal.Message {
			return []Relief{{Shift: named[at]}}, nil
		}
	}
	return nil, nil
}

// ofReferrers finds the objects that stop naming one which a webhook does not let go, as it would while that is in use.
func (q reliefSearch) ofReferrers(ctx context.Context) []Relief {
	names := func(obj fields.Object) bool {
		return slices.ContainsFunc(guards.Leaves(obj, guards.ReferenceFields), func(leaf guards.Leaf) bool {
			return leaf.Value == q.refused.Ref.Name
		})
	}
	for _, shift := range q.Shifts(ctx, func(key snag.Key) bool { return key != q.refused.Ref.Key() }) {
		if names(shift.From) && !names(shift.To) {
			return []Relief{{Shift: shift}}
		}
	}
	return nil
}

// probe returns the server's objection to an object with the spec of the variant, or nil.
func (q reliefSearch) probe(ctx context.Context, ref snag.Ref, variant fields.Object) (*cluster.Refusal, error) {
	stored, err := q.world.Stored(ctx, ref)
	if err != nil {
		return nil, err
	}
	step := snag.Step{Op: snag.OpCreate, Object: ref, After: variant}
	if stored != nil {
		step = snag.Patch(stored, func(after fields.Object) {
			fields.Spec.Copy(variant, after)
			for _, block := range []fields.Path{fields.Labels, fields.Annotations} {
				for key := range block.Map(variant) {
					block.Child(key).Copy(variant, after)
				}
			}
		})
	}
	return q.rehearser.CanWrite(ctx, step)
}
