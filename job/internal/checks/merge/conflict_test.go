package merge_test

import (
	"testing"

	"github.com/unsnag/unsnag/job/internal/replay"
)

func TestFieldConflict(t *testing.T) {
	contested := func(object, field, manager string) replay.Finding {
		return replay.Blocked("field-conflict", object).At(field).Needs("takeover="+object).By("own").
			Saying(manager).Advising("take the field out of the chart", manager)
	}

	replay.Check(t,
		// kubectl has set minReadySeconds too, which the chart leaves alone.
		replay.Helm4("fields-changed-with-kubectl", replay.Repairable("field-conflict", "Deployment/api").
			At("spec.replicas", replay.Container+".image").By("own").Saying("kubectl-set")),
		replay.Helm4("switch-to-server-side-apply", replay.Repairable("field-conflict", "ConfigMap/settings").
			At("data.colour").By("own").Saying("kubectl-client-side-apply")),
		replay.Helm4("field-of-an-operator", contested("ConfigMap/settings", "data.colour", "paint-operator")),
		replay.Helm4("replicas-of-an-autoscaler",
			contested("StatefulSet/db", "spec.replicas", "kube-controller-manager")),

		replay.Helm4("clean-switch-to-server-side-apply"),
		replay.Both("fields-added-by-others"),
	)
}

// The repair has Helm remove the field: Helm 3 through the baseline, and Helm 4 through the managed fields.
func TestLeftoverSibling(t *testing.T) {
	stray := func(object string, field ...string) replay.Finding {
		return replay.Repairable("leftover-sibling", object).At(field...)
	}
	value := stray("Deployment/api", replay.Container+`.env[name="PASSWORD"].value`).Saying("valueFrom")
	port := stray("Service/api", `spec.ports[port=8080,protocol="TCP"]`).Saying("Duplicate value")

	replay.Check(t,
		replay.Helm3("value-edited-over-value-from", value.By(replay.Rebase)),
		replay.Helm4("value-edited-over-value-from", value.By("own")),
		replay.Helm3("service-port-edited", port.By(replay.Rebase)),
		replay.Helm4("service-port-edited", port.By("own")),
		replay.Helm3("probe-handler-edited",
			stray("StatefulSet/db", replay.Container+".readinessProbe.exec").By(replay.Rebase)),
		replay.Helm4("rolling-update-becomes-recreate",
			stray("Deployment/api", "spec.strategy.rollingUpdate").By("own")),
		replay.Helm4("defaulted-volume-gets-a-type",
			stray("Deployment/api", `spec.template.spec.volumes[name="config"].emptyDir`).By("own")),
		replay.Helm4("budget-edited-to-the-other-bound",
			stray("PodDisruptionBudget/api", "spec.maxUnavailable").By("own")),
		replay.Helm3("service-port-loses-udp",
			stray("Service/log", `spec.ports[port=514,protocol="UDP"]`).By(replay.Rebase)),
		replay.Helm3("nameless-pull-secret-stays",
			stray("Deployment/api").By("patch", replay.Rebase).Saying("merge key"),
			replay.Warning("server-warning", "Deployment/api").Saying("imagePullSecrets")),
	)
}

func TestAssignedField(t *testing.T) {
	replay.Check(t,
		replay.Helm3("empty-cluster-ip",
			replay.Repairable("assigned-field", "Service/api").By(replay.Rebase).Saying("spec.clusterIP")),
		replay.Helm3("force-with-a-job",
			replay.Blocked("force-replace", "Job/seed").Saying("spec.selector").Advising("--force", "post-render")),
	)
}
