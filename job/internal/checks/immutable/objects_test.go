package immutable_test

import (
	"testing"

	"github.com/unsnag/unsnag/job/internal/replay"
)

// recreated is a change that needs consent for the object to be deleted and created again.
func recreated(object string, fields ...string) replay.Finding {
	return replay.Blocked("immutable-field", object).At(fields...).Needs("recreate="+object).
		By("delete", "create", replay.WayBack).Advising("--allow recreate=" + object)
}

// hopeless is a change for which no consent brings a repair.
func hopeless(object, field string) replay.Finding {
	return replay.Blocked("immutable-field", object).At(field)
}

func TestRecreatedObject(t *testing.T) {
	binding := recreated("RoleBinding/access", "roleRef")

	replay.Check(t,
		replay.Both("service-becomes-headless",
			recreated("Service/db", "spec.clusterIP").Saying("cluster IP changes", "Roll back to that")),
		replay.Helm4("secret-changes-type", recreated("Secret/tls", "type")),
		replay.Helm3("immutable-configmap-changes", recreated("ConfigMap/paint", "data.colour", "data.finish").
			By("delete", "create").Saying("`helm rollback` to an earlier revision will fail")),
		replay.Helm3("storage-class-parameters-change", recreated("StorageClass/$NS", "parameters.tier")),
		replay.Helm4("priority-changes", recreated("PriorityClass/$NS", "value")),
		replay.Helm3("server-misnames-the-field", recreated("CSIDriver/$NS", "spec.attachRequired")),
		// The staging passes --allow all, which does not cover a custom resource.
		replay.Helm4("custom-resource-rule-forbids-the-change",
			recreated("Gadget/main", "spec.gears").Saying("operator may destroy")),
		// The new role comes first, so that the subjects are never bound to nothing.
		replay.Helm3("binding-moves-to-a-new-role", binding.By("create Role/new", "delete", "create", replay.WayBack)),
		replay.Helm4("binding-moves-to-a-new-role", binding.By("apply Role/new", "delete", "create", replay.WayBack)),

		replay.Both("mutable-changes"),
	)
}

func TestObjectThatMustNotBeRecreated(t *testing.T) {
	replay.Check(t,
		replay.Both("claim-changes-class",
			hopeless("PersistentVolumeClaim/files", "spec.storageClassName").Advising("never recreates", `"$NS"`)),
		replay.Helm4("own-binding-changes-role",
			hopeless("RoleBinding/access", "roleRef").Advising("own rights", "new name")),
		replay.Helm3("service-has-endpoints-made-by-hand",
			hopeless("Service/db", "spec.clusterIP").Advising("Endpoints")),
		replay.Helm3("immutable-configmap-is-in-use",
			hopeless("ConfigMap/settings", "data.colour").Advising("Pod/api-", "new name")),
	)
}

// Helm would succeed and change nothing, so without consent these only warn.
func TestChangeThatTheServerIgnores(t *testing.T) {
	optional := func(object, field string) replay.Finding {
		return replay.Warning("immutable-field", object).At(field).Needs("recreate="+object).By("delete", "create")
	}

	replay.Check(t,
		replay.Helm4("service-stays-headless", optional("Service/db", "spec.clusterIP")),
		replay.Helm3("immutable-secret-drops-a-key", optional("Secret/tokens", "data.revoked")),
	)
}

func TestChangedJob(t *testing.T) {
	const app = replay.Container

	replay.Check(t,
		// Creating it is left to Helm, so that it does not run ahead of the hooks.
		replay.Helm3("finished-job-changes",
			recreated("Job/migrate", app+".args", app+".env", app+".image").By("delete", replay.WayBack).Saying("runs again")),
		replay.Helm4("changed-job-is-running",
			replay.Waiting("immutable-field", "Job/migrate").At(app+".image").Saying("still running")),
	)
}

func TestRenamedService(t *testing.T) {
	renamed := replay.Blocked("service-renamed", "Service/storefront").
		Needs("recreate=Service/api").Saying("move the address")

	replay.Check(t,
		replay.Helm3("renamed-service-wants-its-node-port",
			renamed.At("spec.ports[0].nodePort").By("create", "patch Service/api", "apply", replay.WayBack)),
		replay.Helm4("renamed-service-wants-its-ip", renamed.At("spec.clusterIP").
			By("delete Service/api", "apply", "create Service/api", replay.WayBack).Saying("gets a new cluster IP")),
		replay.Helm3("service-moves-to-a-taken-ip",
			replay.Blocked("rejected", "Service/api").At("spec.clusterIP").Saying("$NS/neighbour")),
	)
}
