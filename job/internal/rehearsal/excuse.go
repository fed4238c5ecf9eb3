package rehearsal

import (
	"context"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/record"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// excuse withdraws the refusals that the real upgrade will not meet. A dry run meets them because the writes before it
// were not stored.
func (r *Rehearser) excuse(ctx context.Context, result *Result) error {
	for _, change := range result.all() {
		if change.Refusal == nil {
			continue
		}
		reason := r.Excuse(result, change, change.Refusal)
		if reason == "" {
			continue
		}
		if changesRole(change) {
			// The server looks for the role before it validates, so a missing role hides that roleRef is immutable.
			change.Refusal = cluster.InvalidField(metav1.CauseTypeFieldValueInvalid, "roleRef", "cannot change roleRef")
			continue
		}
		inNewNamespace := change.Refusal.For(cluster.NotFound) && change.Refusal.Subject == change.Ref.Namespace
		change.Refusal, change.Unverified = nil, reason
		if inNewNamespace && change != result.Record {
			if err := r.validateElsewhere(ctx, change); err != nil {
				return err
			}
		}
	}
	return nil
}

// changesRole reports whether the change points an existing binding to another role.
func changesRole(change *Change) bool {
	if !change.Ref.Is(snag.RoleBinding, snag.ClusterRoleBinding) || change.Live == nil {
		return false
	}
	return RoleOf(change.Live) != RoleOf(change.Target)
}

// Excuse says why a refusal will not recur in the real upgrade, or returns "".
func (r *Rehearser) Excuse(result *Result, change *Change, refusal *cluster.Refusal) string {
	switch {
	case refusal.For(cluster.NoDryRun):
		return fmt.Sprintf("the webhook %s takes no dry runs", refusal.Subject)
	case refusal.For(cluster.WebhookDown) && isLateHook(change):
		return fmt.Sprintf("the webhook %s is down, which the upgrade may mend before this hook runs", refusal.Subject)
	case refusal.For(cluster.Invalid) && change.Ref.Is(snag.Service) && portIsFreedFirst(result, change, refusal):
		return "it takes a node port that the upgrade frees first"
	case refusal.For(cluster.Invalid, cluster.Schema, cluster.Denied) && r.SchemaChanges(result, change):
		return "its CRD changes first"
	case refusal.For(cluster.RetiredVersion) && !hasOwnerInVersion(change.Live, refusal.Subject):
		return "its managed fields move to a served version first"
	case refusal.For(cluster.Invalid) && change.Ref.Is(snag.CRD) && r.world.Redefines(change.Ref.Key()):
		return "its stored versions are migrated first"
	}
	if refusal.For(cluster.NotFound, cluster.Denied, cluster.Escalation) {
		for _, needed := range references(change) {
			if strings.Contains(refusal.Message, needed.Name) && r.creates(result, needed, change) {
				return fmt.Sprintf("%s/%s is yet to be created", needed.Kind, needed.Name)
			}
		}
	}
	return ""
}

// isLateHook reports whether the change is a hook that runs before neither an install nor an upgrade.
func isLateHook(change *Change) bool {
	return change.Hook != nil && !change.Hook.FiresOn(record.PreInstall, record.PreUpgrade)
}

// hasOwnerInVersion reports whether an entry of the object's managedFields is in that API version.
func hasOwnerInVersion(obj fields.Object, apiVersion string) bool {
	return slices.ContainsFunc(fields.OwnersOf(obj), func(owner fields.Owner) bool {
		return owner.APIVersion == apiVersion
	})
}

// references returns the objects that must exist before the server admits this one.
func references(change *Change) []snag.Key {
	namespace, spec := change.Ref.Namespace, fields.At("spec")
	keys := []snag.Key{{GroupKind: snag.Namespace, Name: namespace}}
	if change.Ref.Is(snag.Pod) {
		named := func(field string) string { return spec.Child(field).Text(change.Target) }
		keys = append(keys,
			snag.Key{GroupKind: snag.ServiceAccount, Namespace: namespace, Name: named("serviceAccountName")},
			snag.Key{GroupKind: snag.ServiceAccount, Namespace: namespace, Name: named("serviceAccount")},
			snag.Key{GroupKind: snag.PriorityClass, Name: named("priorityClassName")},
			snag.Key{GroupKind: snag.RuntimeClass, Name: named("runtimeClassName")})
	}
	if change.Ref.Is(snag.RoleBinding, snag.ClusterRoleBinding) {
		keys = append(keys, RoleOf(change.Target))
	}
	return slices.DeleteFunc(keys, func(key snag.Key) bool { return key.Name == "" })
}

// RoleOf returns the role that a binding refers to.
func RoleOf(binding fields.Object) snag.Key {
	name := fields.At("roleRef", "name").Text(binding)
	if fields.At("roleRef", "kind").Text(binding) == snag.Role.Kind {
		return snag.Key{GroupKind: snag.Role, Namespace: binding.GetNamespace(), Name: name}
	}
	return snag.Key{GroupKind: snag.ClusterRole, Name: name}
}

// creates reports whether the repairs, the upgrade or one of its hooks creates the object in time for its user.
func (r *Rehearser) creates(result *Result, key snag.Key, user *Change) bool {
	if planned, _ := r.world.Planned(key); planned != nil && planned.GetUID() == "" {
		return true
	}
	if key.GroupKind == snag.Namespace && key.Name == r.Release.Namespace {
		// Helm's install creates it first of all, and so does a repair whose baseline makes an upgrade of that install.
		byFlag := r.Flags.CreateNamespace && (result.Install || key.Name == r.Release.StorageNamespace)
		return byFlag || r.Deployer.Apply.CreatesNamespace
	}
	if change := result.Change(key); change != nil {
		early := r.Deployer.RunsHelmHooks() && result.FiresEarly(user)
		return change.Live == nil && !early
	}
	return slices.ContainsFunc(result.Hooks, func(hook *Change) bool { return hook.Fires && hook.Ref.Key() == key })
}

// SchemaChanges reports whether the CRD of a custom resource will be another by the time that the resource is applied.
func (r *Rehearser) SchemaChanges(result *Result, change *Change) bool {
	key := snag.CRDRef(change.Resource.Plural + "." + change.Resource.Group).Key()
	if r.world.Redefines(key) {
		return true
	}
	crd := result.Change(key)
	if crd == nil || crd.Live == nil {
		return false
	}
	return crd.After == nil || !fields.At("spec").Same(crd.Live, crd.After)
}

// portIsFreedFirst reports whether the refusal is only about node ports, and an earlier Service of the chart gives up
// an address that this one asks for.
func portIsFreedFirst(result *Result, change *Change, refusal *cluster.Refusal) bool {
	for _, cause := range refusal.Causes {
		if !strings.HasSuffix(cause.Field, "odePort") { // nodePort or healthCheckNodePort
			return false
		}
	}
	position := max(slices.Index(result.Changes, change), 0)
	return slices.ContainsFunc(result.Changes[:position], func(earlier *Change) bool {
		if !earlier.Ref.Is(snag.Service) || earlier.After == nil {
			return false
		}
		holdsAddress := len(SharedAddresses(change.Target, earlier.Live)) > 0
		return holdsAddress && len(SharedAddresses(change.Target, earlier.After)) == 0
	})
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
