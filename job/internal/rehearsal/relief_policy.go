package rehearsal

import (
	"context"

	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/guards"
	"github.com/unsnag/unsnag/job/internal/snag"
)

const policyQuestion = "whether the upgrade changes what a policy goes by before that policy is asked"

// ofPolicy looks at the policy that has denied the write, at its binding, its parameters and the namespace.
func (q reliefSearch) ofPolicy(ctx context.Context) ([]Relief, error) {
	request, err := q.Request(ctx, q.refused)
	if err != nil {
		return nil, err
	}
	keys := []snag.Key{
		{GroupKind: guards.ValidatingPolicy, Name: q.refusal.Subject},
		{GroupKind: guards.PolicyBinding, Name: q.refusal.Binding},
	}
	parts := make([]fields.Object, len(keys))
	for at, key := range keys {
		if parts[at], err = q.Object(ctx, key.V1(), policyQuestion); err != nil {
			return nil, err
		}
	}
	policy := guards.BoundPolicy(parts[0], parts[1])
	for _, key := range keys {
		if shift := q.Shift(ctx, key); shift != nil && !fields.Spec.Same(shift.From, shift.To) {
			return []Relief{{Shift: shift, Certain: !policy.Covers(request)}}, nil
		}
	}
	if namespace := q.namespaceShift(ctx); namespace != nil && namespace.Remarked() {
		if covered := policy.Covers(request); !covered || policy.ReadsNamespace() {
			return []Relief{{Shift: namespace, Certain: !covered}}, nil
		}
	}
	own := q.refused.Ref
	for _, shift := range q.Shifts(ctx, func(key snag.Key) bool { return key != own.Key() }) {
		read := policy.Reads(shift.From, own.Namespace) || policy.Reads(shift.To, own.Namespace)
		if read && shift.Matters() {
			return []Relief{{Shift: shift}}, nil
		}
	}
	return nil, nil
}

// Remarked reports whether the shift changes labels or annotations.
func (s *Shift) Remarked() bool {
	return !fields.Labels.Same(s.From, s.To) || !fields.Annotations.Same(s.From, s.To)
}

// Matters reports whether the object comes, goes, or changes in more than its metadata. Many charts put their own
// version on every object.
func (s *Shift) Matters() bool {
	if s.From == nil || s.To == nil {
		return s.From != s.To
	}
	for _, path := range fields.Differing(fields.Content(s.From), fields.Content(s.To)) {
		if path.BeyondMetadata() {
			return true
		}
	}
	return false
}
