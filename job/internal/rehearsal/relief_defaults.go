package rehearsal

import (
	"context"
	"slices"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/guards"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// A guard judges an object with its defaults and mutations, and a dry run has given it those of today.

// judgesContent reports whether the refusal is a verdict on the object as defaults and mutations have left it.
func (q reliefSearch) judgesContent() bool {
	if q.refused.Deletes {
		return false
	}
	if q.refusal.From(cluster.Webhook, cluster.Policy) {
		return q.refusal.For(cluster.Denied)
	}
	// The check of a workload's pods has its own word on these guards.
	isSample := q.timeline.Of(q.refused.Change) == nil
	return !isSample && (q.refusal.From(cluster.PodSecurity, cluster.LimitRange) || q.refusal.LacksRequests())
}

// ofMutations finds the shifts after which the guard sees another object.
func (q reliefSearch) ofMutations(ctx context.Context) ([]Relief, error) {
	mutators := q.Shifts(ctx, guards.Mutates)
	if len(mutators) > 0 {
		request, err := q.Request(ctx, q.refused)
		if err != nil {
			return nil, err
		}
		for _, shift := range mutators {
			if differs, err := q.mutatesOtherwise(ctx, shift, request); err != nil || differs {
				return only(shift, false, func() bool { return differs }), err
			}
		}
	}
	if !q.refusal.From(cluster.Webhook, cluster.Policy) || q.timeline.Finds(q.refused) != nil {
		return nil, nil
	}
	return q.ofDefaults(ctx)
}

func (q reliefSearch) mutatesOtherwise(ctx context.Context, shift *Shift, request guards.Request) (bool, error) {
	switch {
	case shift.Ref.Is(guards.MutatingWebhooks):
		return guards.MutatesOtherwise(shift.From, shift.To, request), nil
	case fields.Spec.Same(shift.From, shift.To):
		return false, nil
	case shift.Ref.Is(guards.MutatingPolicy):
		return guards.Constrains(shift.From, request) || guards.Constrains(shift.To, request), nil
	}
	for _, binding := range []fields.Object{shift.From, shift.To} {
		if binding == nil {
			continue
		}
		ref := shift.Ref
		ref.Kind, ref.Name = guards.MutatingPolicy.Kind, guards.PolicyOf(binding).Name
		if policy, err := q.Object(ctx, ref, policyQuestion); err != nil || guards.Constrains(policy, request) {
			return err == nil, err
		}
	}
	return false, nil
}

// ofDefaults finds the classes and limit ranges that fill in a new object otherwise than today.
func (q reliefSearch) ofDefaults(ctx context.Context) ([]Relief, error) {
	own := q.refused
	var reliefs []Relief
	filled := own.Target
	for _, shift := range q.Shifts(ctx, func(key snag.Key) bool { return guards.GivesDefaults(key, own.Ref) }) {
		if !fields.Spec.Same(guards.Defaulted(shift.From, own.Target), guards.Defaulted(shift.To, own.Target)) {
			reliefs, filled = append(reliefs, Relief{Shift: shift}), guards.Defaulted(shift.To, filled)
		}
	}
	// A policy sees only the object, so it can be asked with the new defaults written out. That shows nothing where
	// the server would still add an old one.
	keepsOld := slices.ContainsFunc(reliefs, func(relief Relief) bool {
		return !fields.Spec.Same(filled, guards.Defaulted(relief.From, filled))
	})
	if reliefs == nil || keepsOld || !q.refusal.From(cluster.Policy) {
		return reliefs, nil
	}
	objection, err := q.rehearser.CanCreate(ctx, own.Change, filled)
	if objection.From(cluster.Policy) && objection.Subject == q.refusal.Subject {
		return nil, err
	}
	return reliefs, err
}
