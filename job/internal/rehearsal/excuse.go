package rehearsal

import (
	"context"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// excuse withdraws the refusals that the real upgrade will not meet. A dry run meets them because the writes before it
// were not stored.
func (r *Rehearser) excuse(ctx context.Context, result *Result) error {
	writes := result.Timeline.Distinct()
	reasons := make([]string, len(writes))
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(cluster.Parallel)
	for at, write := range writes {
		if write.Refusal != nil {
			group.Go(func() (err error) {
				reasons[at], err = r.Excuse(groupCtx, result, write, write.Refusal)
				return err
			})
		}
	}
	if err := group.Wait(); err != nil {
		return err
	}
	for at, write := range writes {
		if reasons[at] == "" {
			continue
		}
		if err := r.withdraw(ctx, result, write, reasons[at]); err != nil {
			return err
		}
	}
	if result.Record != nil && result.Record.Refusal != nil {
		result.closing.Refusal = nil // Helm does not get that far
	}
	return nil
}

func (r *Rehearser) withdraw(ctx context.Context, result *Result, write *Write, reason string) error {
	if changesRole(write.Change) {
		// The server looks for the role before it validates, so a missing role hides that roleRef is immutable.
		write.Refusal = cluster.InvalidField(metav1.CauseTypeFieldValueInvalid, "roleRef", "cannot change roleRef")
		return nil
	}
	if hidden, err := r.hiddenRefusal(ctx, result, write); err != nil || hidden != nil {
		write.Refusal = hidden
		return err
	}
	inNewNamespace := write.Refusal.Missing == snag.Namespace
	write.Refusal, write.Unverified = nil, reason
	if !inNewNamespace {
		return nil
	}
	if write.Stage == Setup {
		write.Unverified = "" // every first install would have that finding
	}
	return r.validateElsewhere(ctx, write.Change)
}

// changesRole reports whether the change points an existing binding to another role.
func changesRole(change *Change) bool {
	if !change.Ref.Is(snag.RoleBinding, snag.ClusterRoleBinding) || change.Hook != nil {
		return false
	}
	return change.Live != nil && change.Target != nil && RoleOf(change.Live) != RoleOf(change.Target)
}

// Excuse says why a refusal of a write will not recur in the real upgrade, or returns "".
func (r *Rehearser) Excuse(
	ctx context.Context, result *Result, write *Write, refusal *cluster.Refusal,
) (string, error) {
	switch lacked := write.Lacked(refusal); {
	case refusal.For(cluster.NoDryRun):
		return fmt.Sprintf("the webhook %s takes no dry runs", refusal.Subject), nil
	case lacked.Name != "":
		if r.comesFirst(result, write, lacked) {
			return lacked.V1().String() + " is yet to be created", nil
		}
		return "", nil
	case refusal.For(cluster.RetiredVersion) && !hasOwnerInVersion(write.Live, refusal.Subject):
		return "its managed fields move to a served version first", nil
	case refusal.For(cluster.Invalid) && write.Ref.Is(snag.CRD) && r.world.Redefines(write.Ref.Key()):
		return "its stored versions are migrated first", nil
	}
	aboutSchema := refusal.For(cluster.Invalid, cluster.Schema, cluster.Denied) && !write.Deletes
	if aboutSchema && r.SchemaChanges(result, write.Change) {
		return "its CRD changes first", nil
	}
	reliefs, err := r.Reliefs(ctx, r.Before(result, write), write, refusal)
	if err != nil || len(reliefs) == 0 {
		return "", err
	}
	return reliefs[0].String(), nil
}

// hasOwnerInVersion reports whether an entry of the object's managedFields is in that API version.
func hasOwnerInVersion(obj fields.Object, apiVersion string) bool {
	return slices.ContainsFunc(fields.OwnersOf(obj), func(owner fields.Owner) bool {
		return owner.APIVersion == apiVersion
	})
}

// RoleOf returns the role that a binding refers to.
func RoleOf(binding fields.Object) snag.Key {
	name := fields.At("roleRef", "name").Text(binding)
	if fields.At("roleRef", "kind").Text(binding) == snag.Role.Kind {
		return snag.Key{GroupKind: snag.Role, Namespace: binding.GetNamespace(), Name: name}
	}
	return snag.Key{GroupKind: snag.ClusterRole, Name: name}
}

// Lacked returns the object for want of which the server refuses a change, or an empty key.
func (c *Change) Lacked(refusal *cluster.Refusal) snag.Key {
	switch {
	case refusal == nil:
	case refusal.Missing == snag.ServiceAccount:
		return snag.Key{GroupKind: refusal.Missing, Namespace: c.Ref.Namespace, Name: refusal.Subject}
	case !refusal.Missing.Empty():
		return snag.Key{GroupKind: refusal.Missing, Name: refusal.Subject}
	case refusal.For(cluster.NotFound) && c.Ref.Is(snag.RoleBinding, snag.ClusterRoleBinding):
		// The server gives the role's name, but not its kind.
		if c.Target != nil && RoleOf(c.Target).Name == refusal.Subject {
			return RoleOf(c.Target)
		}
	}
	return snag.Key{}
}

// ComesFirst reports whether the server misses an object that the repairs or the deployer create in time for a change.
func (r *Rehearser) ComesFirst(result *Result, change *Change, refusal *cluster.Refusal) bool {
	write, lacked := result.Timeline.Of(change), change.Lacked(refusal)
	return write != nil && lacked.Name != "" && r.comesFirst(result, write, lacked)
}

func (r *Rehearser) comesFirst(result *Result, write *Write, key snag.Key) bool {
	if last := result.Timeline.Last(key, write); last != nil {
		return !last.Deletes
	}
	if planned, _ := r.world.Planned(key); planned != nil {
		return true
	}
	switch {
	case r.Deployer.MayBring(key):
		return true
	case key.GroupKind == snag.ServiceAccount:
		return key.Name == "default" // Kubernetes gives every new namespace one
	case key.GroupKind != snag.Namespace || key.Name != r.Release.Namespace:
		return false
	default:
		// A repair whose baseline makes an upgrade of an install creates it as the flag would have.
		return r.Flags.CreateNamespace && key.Name == r.Release.StorageNamespace || r.Deployer.Apply.CreatesNamespace
	}
}

// SchemaChanges reports whether the CRD of a custom resource will be another by the time that the resource is applied.
func (r *Rehearser) SchemaChanges(result *Result, change *Change) bool {
	key := change.Resource.CRD().Key()
	if r.world.Redefines(key) {
		return true
	}
	crd := result.Timeline.Last(key, result.Timeline.Of(change))
	if crd == nil || crd.Live == nil || crd.Deletes {
		return false
	}
	return crd.After == nil || !fields.Spec.Same(crd.Live, crd.After)
}

// validateElsewhere tries an object whose namespace is yet to come in the default one. Only validation is the same
// there, so any other answer is ignored.
func (r *Rehearser) validateElsewhere(ctx context.Context, change *Change) error {
	moved := change.Target.DeepCopy()
	moved.SetNamespace(metav1.NamespaceDefault)
	trial := &Change{Ref: snag.RefOf(moved), Resource: change.Resource}
	if err := r.judgeCreate(ctx, trial, moved); err != nil && cluster.RefusalOf(err) == nil {
		return err
	}
	if trial.Refusal.For(cluster.Invalid) {
		change.Refusal, change.Unverified = trial.Refusal, ""
	}
	return nil
}
