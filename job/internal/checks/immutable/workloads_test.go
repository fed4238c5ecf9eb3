package immutable_test

import (
	"testing"

	"github.com/unsnag/unsnag/job/internal/replay"
)

const (
	awaitReplicaSets = "await-owner ReplicaSet/"
	awaitPods        = "await-owner Pod/"
)

// Only what the new selector would miss is relabelled. Under Helm 3 the baseline gets the hold, for Helm to lift.
func TestChangedSelector(t *testing.T) {
	const replicaSet, pod = "patch ReplicaSet/api-*", "patch Pod/api-*"
	api := recreated("Deployment/api", "spec.selector").Saying("around its running pods")
	db := recreated("StatefulSet/db", "spec.selector")

	replay.Check(t,
		replay.Helm4("selector-gains-a-label",
			api.By("delete", replicaSet, replicaSet, pod, pod, pod, "create", awaitReplicaSets)),
		// The pods keep the old value, by which Services still find them.
		replay.Helm3("selector-value-changes",
			api.By("delete", replicaSet, "create", awaitReplicaSets, replay.Rebase)),
		replay.Helm4("selector-changes-with-the-apply-method",
			api.By("delete", replicaSet, "create", awaitReplicaSets)),
		replay.Helm3("selector-loses-a-label", api.By("delete", "create", awaitReplicaSets)),
		// A baseline would turn the install into an upgrade, and so skip its hook.
		replay.Helm3("install-with-hooks-reselects-a-workload",
			replay.Repairable("ownership", "Deployment/api").By("patch"),
			api.By("delete", replicaSet, pod, "create", awaitReplicaSets)),
		replay.Helm3("replicaset-selector-changes",
			recreated("ReplicaSet/api", "spec.selector").By("delete", pod, pod, "create", awaitPods)),
		replay.Helm4("daemonset-selector-changes", recreated("DaemonSet/agent", "spec.selector").
			By("delete", "patch ControllerRevision/agent-*", "patch Pod/agent-*", "create", awaitPods)),
		replay.Helm3("statefulset-selector-changes", db.By("delete", "patch ControllerRevision/db-*",
			"patch Pod/db-0", "patch Pod/db-1", "create", awaitPods, replay.Rebase)),
		replay.Helm4("namespace-admin-reselects-a-statefulset",
			db.By("delete", "patch Pod/db-0", "create", awaitPods).Saying("may not patch ControllerRevisions")),

		replay.Helm4("another-selector-would-take-the-pods",
			hopeless("Deployment/api", "spec.selector").Advising("Deployment/web", "Narrow")),
	)
}

func TestChangedStatefulSet(t *testing.T) {
	const (
		templates = "spec.volumeClaimTemplates"
		size      = templates + "[0].spec.resources.requests.storage"
		grow      = "patch PersistentVolumeClaim/data-db-"
	)
	db := func(field string) replay.Finding {
		return recreated("StatefulSet/db", field).By("delete", "create", awaitPods)
	}

	replay.Check(t,
		// The third claim is that of a replica which was scaled away. data-db-backup only looks like one.
		replay.Helm4("volumes-grow",
			db(size).By(grow+"0", grow+"1", grow+"2", "delete", "create", awaitPods).Saying("cannot shrink again")),
		replay.Helm3("claim-template-added", db(templates).Saying("creates the claims data-db-0")),
		replay.Helm4("claim-template-becomes-an-existing-claim", db(templates)),
		replay.Helm3("scaled-statefulset-changes-its-service", db("spec.serviceName")),

		replay.Helm3("volumes-shrink", hopeless("StatefulSet/db", size).Advising("cannot shrink", "4Gi")),
		replay.Helm4("class-cannot-expand", hopeless("StatefulSet/db", size).Advising("cannot be expanded", "4Gi")),
	)
}
