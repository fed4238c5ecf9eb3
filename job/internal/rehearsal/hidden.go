package rehearsal

import (
	"context"
	"slices"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/guards"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/workload"
	"github.com/unsnag/unsnag/job/internal/world"
)

// standIn is a new object without what the server refuses only in a dry run. The server stops at its first objection,
// so only such an object shows the next.
type standIn struct {
	obj fields.Object
	// edited are the names of the fields in which it differs from the chart's.
	edited []string
}

// hiddenRefusal returns the refusal that an excused one hides, and that the real upgrade is certain to meet, or nil.
func (r *Rehearser) hiddenRefusal(ctx context.Context, result *Result, write *Write) (*cluster.Refusal, error) {
	if !write.Ref.Is(snag.Pod, snag.Claim) || write.Deletes {
		return nil, nil //nolint:nilnil // no stand-in is known
	}
	if result.Timeline.Finds(write) != nil {
		return nil, nil //nolint:nilnil // a stand-in is tried as a create
	}
	moment, other := r.Before(result, write), &standIn{obj: write.Target.DeepCopy()}
	for refusal := write.Refusal; other.avoid(ctx, moment, refusal); {
		var err error
		if refusal, err = r.CanCreate(ctx, write.Change, other.obj); err != nil || refusal == nil {
			return nil, err
		}
		reason, err := r.Excuse(ctx, result, write, refusal)
		if err != nil {
			return nil, err
		}
		if reason != "" {
			continue
		}
		if shared, err := other.shares(ctx, moment, refusal); err != nil || !shared {
			return nil, err
		}
		return refusal, nil
	}
	return nil, nil //nolint:nilnil // what lies behind it stays unverified
}

// avoid takes the cause of a refusal out of the stand-in. It reports whether that has changed anything.
func (s *standIn) avoid(ctx context.Context, moment Moment, refusal *cluster.Refusal) (changed bool) {
	if dropReference(s.obj, refusal) {
		s.edited = append(s.edited, workload.NamingFields[refusal.Missing]...)
		s.edited = append(s.edited, derivedFields[refusal.Missing.Kind]...)
		return true
	}
	if !refusal.From(cluster.LimitRange) || slices.Contains(s.edited, "resources") {
		return false
	}
	for _, shift := range moment.Shifts(ctx, func(key snag.Key) bool { return key.GroupKind == snag.LimitRange }) {
		if shift.Ref.Namespace == s.obj.GetNamespace() && guards.Fit(shift.From, s.obj) {
			s.edited, changed = append(s.edited, "resources"), true
		}
	}
	return changed
}

// derivedFields are those of a pod that the server fills in from the object of that kind.
var derivedFields = map[string][]string{
	snag.ServiceAccount.Kind: {"imagePullSecrets", "automountServiceAccountToken", "volume"},
	snag.PriorityClass.Kind:  {"priority", "preemptionPolicy"},
	snag.RuntimeClass.Kind:   {"overhead", "nodeSelector", "tolerations"},
}

// shares reports whether the chart's object would be refused as the stand-in is. A webhook may go by any field.
func (s *standIn) shares(ctx context.Context, moment Moment, refusal *cluster.Refusal) (bool, error) {
	resized := slices.Contains(s.edited, "resources")
	switch {
	case refusal.For(cluster.Invalid), refusal.From(cluster.LimitRange):
		return !resized, nil
	case refusal.From(cluster.PodSecurity):
		return !slices.Contains(s.edited, "runtimeClassName"), nil // a cluster may exempt a runtime class
	case refusal.From(cluster.Policy):
		key := snag.Key{GroupKind: guards.ValidatingPolicy, Name: refusal.Subject}
		policy, err := moment.Object(ctx, key.V1(), policyQuestion)
		if world.Unseen(err) {
			return false, nil
		}
		return policy != nil && !guards.Mentions(policy, s.edited...), err
	default:
		return !refusal.Missing.Empty(), nil
	}
}
