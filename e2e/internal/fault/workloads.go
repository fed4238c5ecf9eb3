package fault

import (
	"github.com/unsnag/unsnag/e2e/internal/doc"
	"github.com/unsnag/unsnag/e2e/internal/scene"
)

var workloads = []Fault{
	{Name: "selector-gains-a-label", Stage: selectorGainsALabel},
	{Name: "selector-value-changes", Stage: selectorValueChanges},
	{Name: "selector-loses-a-label", Stage: selectorLosesALabel},
	{Name: "statefulset-selector-changes", Stage: statefulSetSelectorChanges},
	{Name: "statefulset-on-delete-selector-changes", Stage: statefulSetOnDeleteSelectorChanges},
	{Name: "daemonset-selector-changes", Stage: daemonSetSelectorChanges},
	{Name: "volumes-grow", Stage: volumesGrow},
	{Name: "scaled-statefulset-changes-its-service", Stage: scaledStatefulSetChangesItsService, Since: "1.27"},
}

const (
	immutable    = "field is immutable"
	forbiddenSet = "updates to statefulset spec"
	storageSize  = ".spec.resources.requests.storage"
)

// reselect stages a workload with so many pods whose selector, and image, are about to change.
func reselect(s *scene.Scene, ref string, pods int, workload doc.Doc, labels string) Want {
	s.Deploy(workload)
	s.Incoming(workload.Selecting(labels).Container("image: app:2"))
	return Want{
		Code: "immutable-field", Needs: "recreate=" + ref, Mentions: []string{"spec.selector"}, HelmError: immutable,
		Between: all(s.SamePods(pods), s.NoOrphans(), s.Has(ref, doc.Image, "app:1")),
		After:   all(s.NoOrphans(), s.Has(ref, doc.Image, "app:2"), s.Has(ref, ".spec.paused", "")),
	}
}

func selectorGainsALabel(s *scene.Scene) Want {
	s.AsNamespaceAdmin()
	s.Deploy(api.Spec("replicas: 0").Container("image: app:0")) // leaves an old ReplicaSet to hand over too
	s.Expect(s.Count("ReplicaSet", 1))
	want := reselect(s, "Deployment/api", 3, api.Spec("replicas: 3"), "{app: api, app.kubernetes.io/instance: shop}")
	want.RollbackTo = 2
	return want
}

func selectorValueChanges(s *scene.Scene) Want {
	want := reselect(s, "Deployment/api", 2, api.Spec("replicas: 2"), "{app: storefront}")
	want.Between = append(want.Between, s.Count("Pod", 2, "app=api"))
	return want
}

func selectorLosesALabel(s *scene.Scene) Want {
	return reselect(s, "Deployment/api", 1, api.Selecting("{app: api, chart: shop-1}"), "{app: api}")
}

func statefulSetSelectorChanges(s *scene.Scene) Want {
	want := reselect(s, "StatefulSet/db", 2, doc.StatefulSet("db").Spec("replicas: 2").Claiming("data", "1Gi"), "{component: database}")
	want.HelmError = forbiddenSet
	want.After = append(want.After, s.Same("PersistentVolumeClaim/data-db-1"), s.Has("StatefulSet/db", ".spec.updateStrategy.type", "RollingUpdate"))
	return want
}

// The env value is masked, and is part of the name.
func statefulSetOnDeleteSelectorChanges(s *scene.Scene) Want {
	db := doc.StatefulSet("db-primary").Spec("updateStrategy: {type: OnDelete}").Container("env: [{name: ROLE, value: primary}]")
	want := reselect(s, "StatefulSet/db-primary", 1, db, "{component: database}")
	want.HelmError, want.Mentions = forbiddenSet, []string{"until you delete them: db-primary-0", `db-primary\" is invalid`}
	want.After = append(want.After, s.SamePods(1))
	return want
}

func daemonSetSelectorChanges(s *scene.Scene) Want {
	s.Create(doc.New("v1", "Node", "$NS").Meta("labels: {scene: $NS}").Spec("taints: [{key: $NS, effect: NoSchedule}]"))
	agent := doc.DaemonSet("agent").Pod("{nodeSelector: {scene: $NS}, tolerations: [{operator: Exists}]}")
	want := reselect(s, "DaemonSet/agent", 1, agent, "{app: agent, tier: node}")
	want.After = append(want.After, s.Has("DaemonSet/agent", ".spec.updateStrategy.type", "RollingUpdate"))
	return want
}

// The third claim belongs to a replica that was scaled away, and would come back too small.
func volumesGrow(s *scene.Scene) Want {
	db := doc.StatefulSet("db").Spec("replicas: 2")
	s.Create(append(doc.Storage("1Gi", "1Gi", "1Gi", "1Gi"), doc.Claim("data-db-2", "1Gi").Meta("labels: {app: db}"), doc.Claim("data-db-backup", "1Gi"))...)
	s.Deploy(db.Claiming("data", "1Gi"))
	awaitBound(s, "data-db-0", "data-db-1", "data-db-2", "data-db-backup")
	s.Incoming(db.Claiming("data", "3Gi"))
	want := Want{
		Code: "immutable-field", Needs: "recreate=StatefulSet/db", Mentions: []string{"volumeClaimTemplates", "1Gi", "3Gi"}, HelmError: forbiddenSet,
		Between: all(s.SamePods(2), s.NoOrphans()),
		After:   all(s.SamePods(2), s.Has("PersistentVolumeClaim/data-db-backup", storageSize, "1Gi")),
	}
	for _, ordinal := range []string{"0", "1", "2"} {
		claim := "PersistentVolumeClaim/data-db-" + ordinal
		want.After = append(want.After, s.Same(claim), s.Has(claim, storageSize, "3Gi"))
	}
	return want
}

func scaledStatefulSetChangesItsService(s *scene.Scene) Want {
	db := doc.StatefulSet("db").Claiming("data", "1Gi").Spec("persistentVolumeClaimRetentionPolicy: {whenScaled: Delete, whenDeleted: Delete}")
	s.Deploy(db)
	s.Patch("kubectl", "StatefulSet/db", "spec: {replicas: 2}", "scale")
	pods := s.SamePods(2)
	s.Incoming(db.Spec("serviceName: db-headless"))
	return Want{
		Code: "immutable-field", Needs: "recreate=StatefulSet/db", Mentions: []string{"spec.serviceName", "db-headless"}, HelmError: forbiddenSet,
		Between: all(pods, s.NoOrphans()),
		After:   all(s.Has("StatefulSet/db", ".spec.replicas", "2"), s.Same("PersistentVolumeClaim/data-db-0"), s.Same("PersistentVolumeClaim/data-db-1")),
	}
}
