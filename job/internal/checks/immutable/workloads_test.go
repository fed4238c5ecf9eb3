package immutable_test

import (
	"testing"

	"github.com/unsnag/unsnag/job/internal/replay"
)

const (
	awaitReplicaSets = "await-owner ReplicaSet/"
	awaitPods        = "await-owner Pod/"
	relabelPods      = "relabel Pod/"
	replicaSet       = "ReplicaSet/api-*"
	// rebuild recreates a Deployment and its ReplicaSet, once both are deleted and the pods relabelled.
	rebuild = "create " + replicaSet + ", " + awaitPods + ", create, " + awaitReplicaSets
	// revise creates a StatefulSet or DaemonSet that rolls nothing out, and lets it go once its pods pass for new.
	revise = "create, revise Pod/, patch, " + awaitPods
)

// Only what the new selector would miss is relabelled.
func TestChangedSelector(t *testing.T) {
	const relabelRevisions = "relabel ControllerRevision/"
	api := recreated("Deployment/api", "spec.selector").Saying("around its running pods")
	db := recreated("StatefulSet/db", "spec.selector")

	replay.Check(t,
		replay.Helm4("selector-gains-a-label", api.By("delete", "patch "+replicaSet, "patch "+replicaSet, relabelPods,
			"create", awaitReplicaSets, "create Secret/shop.v3", "patch Secret/shop.v2")),
		replay.Helm3("selector-value-changes", api.By("delete", "delete "+replicaSet, relabelPods, rebuild, replay.WayBack)),
		replay.Helm4("selector-changes-with-the-apply-method",
			api.By("delete", "delete "+replicaSet, relabelPods, rebuild, replay.WayBack)),
		replay.Helm3("selector-loses-a-label", api.By("delete", "create", awaitReplicaSets, replay.WayBack)),
		// A revision would turn the install into an upgrade, and so skip its hook.
		replay.Helm3("install-with-hooks-reselects-a-workload",
			replay.Repairable("ownership", "Deployment/api").By("patch"),
			api.By("delete", "patch "+replicaSet, relabelPods, "create", awaitReplicaSets)),
		replay.Helm3("replicaset-selector-changes",
			recreated("ReplicaSet/api", "spec.selector").By("delete", relabelPods, "create", awaitPods, replay.WayBack)),
		replay.Helm4("daemonset-selector-changes", recreated("DaemonSet/agent", "spec.selector").
			By("delete", relabelPods, relabelRevisions, revise, replay.WayBack)),
		replay.Helm3("statefulset-selector-changes", db.By("delete", relabelPods, relabelRevisions, revise, replay.WayBack)),
		replay.Helm4("namespace-admin-reselects-a-statefulset",
			db.By("delete", relabelPods, revise, replay.WayBack).Saying("may not patch ControllerRevisions")),

		replay.Helm4("another-selector-would-take-the-pods",
			hopeless("Deployment/api", "spec.selector").Advising("Deployment/web", "Narrow")),
	)
}

// A Service crosses a bridge only where the value of a label changes.
func TestWhatSelectsTheHandedOverPods(t *testing.T) {
	api := recreated("Deployment/api", "spec.selector")
	bridged := func(service string) []string {
		return []string{
			"delete", "delete " + replicaSet, relabelPods, "patch " + service, relabelPods, rebuild,
			"patch " + service, relabelPods, replay.WayBack,
		}
	}

	replay.Check(t,
		replay.Helm3("service-follows-a-changed-label", api.By(bridged("Service/api")...)),
		replay.Helm3("outside-service-selects-a-changed-label",
			api.By(bridged("Service/theirs")...).Saying("not the release's", "app=shop")),
		replay.Helm3("service-follows-a-renamed-label", api.By("delete", "patch "+replicaSet, relabelPods, "create",
			awaitReplicaSets, "patch Service/api", replay.WayBack)),
		replay.Helm3("policies-select-a-changed-label", api.By("delete", "delete "+replicaSet, "patch NetworkPolicy/api",
			"patch PodDisruptionBudget/api", relabelPods, rebuild, replay.WayBack).Saying("NetworkPolicy/theirs stops")),

		replay.Helm4("owned-service-selects-a-changed-label",
			hopeless("Deployment/api", "spec.selector").Advising("Service/theirs", "has an owner")),
	)
}

func TestChangedStatefulSet(t *testing.T) {
	const (
		templates = "spec.volumeClaimTemplates"
		size      = templates + "[0].spec.resources.requests.storage"
		grow      = "patch PersistentVolumeClaim/data-db-"
	)
	db := func(field string) replay.Finding {
		return recreated("StatefulSet/db", field).By("delete", "create", awaitPods, replay.WayBack)
	}

	replay.Check(t,
		// The third claim is that of a replica which was scaled away. data-db-backup only looks like one.
		replay.Helm4("volumes-grow",
			db(size).By(grow+"0", grow+"1", grow+"2", "delete", "create", awaitPods, replay.WayBack).
				Saying("cannot shrink again")),
		replay.Helm4("claim-template-becomes-an-existing-claim", db(templates)),
		replay.Helm3("scaled-statefulset-changes-its-service", db("spec.serviceName"),
			replay.Warning("needs-restart", "StatefulSet/db").Needs("restart=StatefulSet/db").
				By("evict Pod/db-0", "evict Pod/db-1")),

		replay.Helm3("volumes-shrink", hopeless("StatefulSet/db", size).Advising("cannot shrink", "4Gi")),
		replay.Helm4("class-cannot-expand", hopeless("StatefulSet/db", size).Advising("cannot be expanded", "4Gi")),
	)
}
