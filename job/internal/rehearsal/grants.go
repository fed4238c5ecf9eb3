package rehearsal

import (
	"context"
	"fmt"
	"slices"
	"sync"

	authenticationv1 "k8s.io/api/authentication/v1"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/guards"
	"github.com/unsnag/unsnag/job/internal/pick"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/world"
)

const grantQuestion = "whether a role of the chart gives the deployer a right that it lacks"

// rights follows what the chart's roles and bindings give to the deployer, and take from it. A right is a rule with
// one verb.
type rights struct {
	*Rehearser

	result *Result
	user   func() authenticationv1.UserInfo
}

func (r *Rehearser) rightsIn(ctx context.Context, result *Result) rights {
	return rights{r, result, sync.OnceValue(func() authenticationv1.UserInfo { return r.world.Identity(ctx) })}
}

func isBinding(ref snag.Ref) bool { return ref.Is(snag.RoleBinding, snag.ClusterRoleBinding) }

// bearsOn reports whether the object is a role or a binding that counts in a namespace or, for "", cluster-wide.
func bearsOn(ref snag.Ref, namespace string) bool {
	inReach := ref.Namespace == "" || ref.Namespace == namespace
	return inReach && (isBinding(ref) || ref.Is(snag.Role, snag.ClusterRole))
}

// brought returns the roles and bindings that are new or changed before a write, and that count in a namespace.
func (r rights) brought(ctx context.Context, write *Write, namespace string) []*Shift {
	shifts := r.Before(r.result, write).Shifts(ctx, func(key snag.Key) bool { return bearsOn(key.V1(), namespace) })
	return pick.Where(shifts, func(shift *Shift) bool {
		refused := shift.By != nil && shift.By.Refusal != nil
		return shift.To != nil && shift.Matters() && !refused
	})
}

// grant returns the role or binding that may give the deployer a right in time for a write, or nil.
func (r rights) grant(ctx context.Context, write *Write, right snag.Rule) (*Shift, error) {
	moment, brought := r.Before(r.result, write), r.brought(ctx, write, right.Namespace)
	for _, shift := range brought {
		var gives bool
		var err error
		switch {
		case !isBinding(shift.Ref) && guards.Allows(shift.To, right):
			gives, err = r.holds(ctx, moment, shift, right.Namespace)
		case isBinding(shift.Ref) && guards.Binds(shift.To, r.user()):
			var role fields.Object
			role, err = moment.Object(ctx, RoleOf(shift.To).V1(), grantQuestion)
			gives = guards.Allows(role, right)
		}
		if gives || world.Unseen(err) {
			return shift, nil
		}
		if err != nil {
			return nil, err
		}
	}
	return nil, nil //nolint:nilnil // there is none
}

// holds reports whether the deployer is bound to a role by then, or to one that takes in its rules.
func (r rights) holds(ctx context.Context, moment Moment, role *Shift, namespace string) (bool, error) {
	var kinds []snag.Key
	if namespace != "" {
		kinds = append(kinds, snag.Key{GroupKind: snag.RoleBinding, Namespace: namespace})
	}
	if role.Ref.Is(snag.ClusterRole) {
		kinds = append(kinds, snag.Key{GroupKind: snag.ClusterRoleBinding})
	}
	for _, kind := range kinds {
		bindings, err := moment.All(ctx, kind, grantQuestion)
		if err != nil {
			return false, err
		}
		for _, binding := range bindings {
			if !guards.Binds(binding, r.user()) {
				continue
			}
			if reaches, err := reaches(ctx, moment, RoleOf(binding), role); err != nil || reaches {
				return reaches, err
			}
		}
	}
	return false, nil
}

// reaches reports whether whoever has the bound role has the rules of the other.
func reaches(ctx context.Context, moment Moment, bound snag.Key, role *Shift) (bool, error) {
	if bound.GroupKind != snag.ClusterRole || !role.Ref.Is(snag.ClusterRole) || bound == role.Ref.Key() {
		return bound == role.Ref.Key(), nil
	}
	whole, err := moment.Object(ctx, bound.V1(), grantQuestion)
	return guards.Aggregates(whole, role.To), err
}

// excuse withdraws the refusal of a write for want of rights that the chart gives first. It reports whether it has.
func (r rights) excuse(ctx context.Context, write *Write) (bool, error) {
	var grant *Shift
	switch right := write.Refusal.Rule; {
	case write.Refusal.For(cluster.Escalation):
		grant = pick.First(r.brought(ctx, write, write.Ref.Namespace), r.newlyBinds)
	case !write.readsFirst(right):
		if !slices.Contains(right.Verbs, "create") {
			right.ResourceNames = []string{write.Ref.Name}
		}
		var err error
		if grant, err = r.grant(ctx, write, right); err != nil {
			return false, err
		}
	}
	if grant != nil {
		write.Refusal, write.Unverified = nil, awaits(grant)
	}
	return grant != nil, nil
}

func (r rights) newlyBinds(shift *Shift) bool {
	if !isBinding(shift.Ref) || r.user().Username == "" {
		return false
	}
	return guards.Binds(shift.To, r.user()) && !guards.Binds(shift.From, r.user())
}

func awaits(grant *Shift) string {
	return fmt.Sprintf("the deployer's right depends on %s, which %s first", grant.Ref, grant.verb())
}

// noteLosses marks the writes whose right comes from a role or binding that the chart has taken away by then. That is
// never certain, since the server names only the first source of a right.
func (r rights) noteLosses(ctx context.Context) error {
	timeline := r.result.Timeline
	for _, loser := range pick.Where(timeline.Writes, r.takesRights) {
		sources := map[string][]snag.Key{}
		for _, later := range timeline.After(loser) {
			for _, right := range pick.Where(r.needs(later), loser.mayTake) {
				anyName := right
				anyName.ResourceNames = nil // one question answers for all objects
				if _, asked := sources[anyName.String()]; !asked {
					status, err := r.world.Review(ctx, anyName)
					if err != nil {
						return err
					}
					sources[anyName.String()] = cluster.GrantedBy(status.Reason)
				}
				if !slices.Contains(sources[anyName.String()], loser.Ref.Key()) {
					continue
				}
				if err := r.noteLoss(ctx, loser, later, right); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func (r rights) noteLoss(ctx context.Context, loser, later *Write, right snag.Rule) error {
	successor, err := r.grant(ctx, later, right)
	if err == nil && successor == nil {
		lost := &Shift{From: loser.Live, To: loser.Leaves()}
		later.Unverified = fmt.Sprintf("the deployer's right to %s comes from %s, which %s first",
			right.Verbs[0], loser.Ref, lost.verb())
	}
	return err
}

// takesRights reports whether a write changes the rules of a role, or takes the deployer out of a binding.
func (r rights) takesRights(write *Write) bool {
	switch {
	case write.Hook != nil || write.Live == nil || write.Refusal != nil:
		return false
	case write.Ref.Is(snag.Role, snag.ClusterRole):
		return !fields.At("rules").Same(write.Live, write.Leaves())
	case !isBinding(write.Ref) || fields.At("subjects").Same(write.Live, write.Leaves()):
		return false
	default:
		return guards.Binds(write.Live, r.user()) && !guards.Binds(write.Leaves(), r.user())
	}
}

// mayTake reports whether the write of a role or binding may take a right away.
func (w *Write) mayTake(right snag.Rule) bool {
	if !bearsOn(w.Ref, right.Namespace) {
		return false
	}
	return isBinding(w.Ref) || guards.Allows(w.Live, right) && !guards.Allows(w.Leaves(), right)
}
