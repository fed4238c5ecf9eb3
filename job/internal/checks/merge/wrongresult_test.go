package merge_test

import (
	"testing"

	"github.com/unsnag/unsnag/job/internal/replay"
)

func TestDrift(t *testing.T) {
	const ports = replay.Container + ".ports"

	replay.Check(t,
		// spec.label was added by hand, and is no drift.
		replay.Helm3("custom-resource-drifted",
			replay.Repairable("drift", "Gadget/main").At("spec.gears", "spec.tags").By(replay.Rebase)),
		replay.Helm3("custom-resource-changed-by-its-operator", replay.Warning("drift", "Gadget/main").
			At("spec.gears").Needs("takeover=Gadget/main").Saying("gadget-operator")),
		replay.Helm3("adopted-resource-gets-an-invalid-value",
			replay.Warning("drift", "Gadget/main").At("spec.gears").Advising("Correct the chart")),
		replay.Helm3("container-port-gains-udp", replay.Repairable("drift", "Deployment/api").
			At(ports+`[containerPort=514,protocol="TCP"]`, ports+`[containerPort=514,protocol="UDP"].name`).
			By("patch", replay.Rebase)),
		replay.Helm3("duplicate-env-name-removed", replay.Repairable("drift", "Deployment/api").
			At(replay.Container+`.env[name="LEVEL"]`).By("patch", replay.Rebase)),
		replay.Helm3("misplaced-field",
			replay.Warning("pruned-field", "Deployment/api").Saying("nodeSelector").Advising("Correct the field")),

		replay.Both("defaults-and-normalised-values"),
	)
}

func TestStaleField(t *testing.T) {
	const pod = "spec.template.spec."
	key := replay.Repairable("stale-field", "Secret/tokens").At("data.revoked")
	finish := replay.Repairable("stale-field", "ConfigMap/settings").At("data.finish").By("own")
	workload := replay.Repairable("stale-field", "Deployment/api")
	// The server copies each of the two fields to the other, so both must go.
	account := workload.At(pod+"serviceAccount", pod+"serviceAccountName")

	replay.Check(t,
		replay.Helm3("string-data-key-dropped", key.By(replay.Rebase)),
		replay.Helm4("string-data-key-dropped", key.By("own")),
		// Helm's patch could only remove the whole block, with the other key in it.
		replay.Helm3("string-data-key-dropped-beside-a-foreign-one", key.By("patch")),
		replay.Helm3("service-account-name-dropped", account.By(replay.Rebase)),
		replay.Helm4("service-account-name-emptied", account.By("own")),
		replay.Helm4("dropped-key-has-a-second-owner", finish),
		replay.Helm4("dropped-key-has-no-owner", finish),
		replay.Helm4("dropped-selector-has-a-second-owner", workload.At(pod+"nodeSelector").By("own")),
	)
}

func TestForeignKeys(t *testing.T) {
	replay.Check(t,
		replay.Helm3("data-block-dropped",
			replay.Repairable("foreign-keys", "ConfigMap/settings").By(replay.Rebase).Saying("data.theirs"),
			replay.Repairable("stale-field", "ConfigMap/settings").At("data.colour").By("patch")),
		replay.Helm3("force-erases-a-finalizer", replay.Warning("foreign-keys", "Gadget/main").
			Saying("metadata.finalizers", "spec.label", "gadget-operator").Advising("Leave out --force")),
	)
}
