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
	{Name: "namespace-admin-reselects-a-statefulset", Stage: namespaceAdminReselectsAStatefulSet},
	{Name: "claim-template-becomes-an-existing-claim", Stage: claimTemplateBecomesAnExistingClaim},
	{Name: "selector-changes-among-other-faults", Stage: selectorChangesAmongOtherFaults},
	{Name: "selector-changes-with-the-apply-method", Stage: selectorChangesWithTheApplyMethod, Only: helm4},
	{Name: "install-with-hooks-reselects-a-workload", Stage: installWithHooksReselectsAWorkload, Only: helm3},
	{Name: "claim-templates-are-emptied", Stage: claimTemplatesAreEmptied, Only: helm3},
	{Name: "overlapping-selectors-are-narrowed", Stage: overlappingSelectorsAreNarrowed, Only: helm3},
	{Name: "replicaset-selector-changes", Stage: replicaSetSelectorChanges, Only: helm3},
}

const (
	immutable    = "field is immutable"
	forbiddenSet = "updates to statefulset spec"
	strategyType = ".spec.updateStrategy.type"
	storageSize  = ".spec.resources.requests.storage"
)

// reselect stages a workload with so many pods whose selector, and image, are about to change.
func reselect(s *scene.Scene, ref string, pods int, workload doc.Doc, labels string) Want {
	s.Deploy(workload)
	s.Incoming(workload.Selecting(labels).Container("image: app:2"))
	return Want{
		Code: "immutable-field", Needs: "recreate=" + ref, Mentions: []string{"spec.selector"}, HelmError: immutable,
		Between: all(s.SamePods(pods), s.NoOrphans(), s.Has(ref, doc.Image, "app:1"),
			s.Has(ref, ".spec.paused", ""), s.Has(ref, strategyType, s.Field(ref, strategyType))),
		After:      all(s.NoOrphans(), s.Has(ref, doc.Image, "app:2")),
		RolledBack: all(s.Has(ref, doc.Image, "app:1")),
	}
}

func selectorGainsALabel(s *scene.Scene) Want {
	s.AsNamespaceAdmin()
	s.Deploy(api.Spec("replicas: 0").Container("image: app:0")) // leaves an old ReplicaSet to hand over too
	s.Expect(s.Count("ReplicaSet", 1))
	return reselect(s, "Deployment/api", 3, api.Spec("replicas: 3"), "{app: api, app.kubernetes.io/instance: shop}")
}

func selectorValueChanges(s *scene.Scene) Want {
	want := reselect(s, "Deployment/api", 2, api.Spec("replicas: 2"), "{app: storefront}")
	want.Between = append(want.Between, s.Count("Pod", 2, "app=storefront"))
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

// The admin role may read ControllerRevisions and not change them.
func namespaceAdminReselectsAStatefulSet(s *scene.Scene) Want {
	s.AsNamespaceAdmin()
	want := reselect(s, "StatefulSet/db", 1, doc.StatefulSet("db"), "{app: db, tier: data}")
	want.HelmError, want.Mentions = forbiddenSet, []string{"ControllerRevisions"}
	want.Between = all(s.SamePods(1), s.Has("Pod/db-0", ".metadata.ownerReferences[0].name", "db"))
	want.After = all(s.Has("Pod/db-0", ".spec.containers[0].image", "app:2"))
	return want
}

func claimTemplateBecomesAnExistingClaim(s *scene.Scene) Want {
	db := doc.StatefulSet("db").Container("volumeMounts: [{name: data, mountPath: /data}]")
	s.Create(doc.Storage("1Gi")...)
	s.Deploy(db.Claiming("data", "1Gi"))
	awaitBound(s, "data-db-0")
	s.Incoming(db.Pod("volumes: [{name: data, persistentVolumeClaim: {claimName: data-db-0}}]"))
	mounts := s.Has("StatefulSet/db", ".spec.template.spec.volumes[*].persistentVolumeClaim.claimName", "data-db-0")
	return Want{
		Code: "immutable-field", Needs: "recreate=StatefulSet/db", HelmError: forbiddenSet, Between: all(s.SamePods(1), mounts),
		After: all(mounts, s.Same("PersistentVolumeClaim/data-db-0"), s.Has("StatefulSet/db", ".spec.updateStrategy.type", "RollingUpdate")),
	}
}

func selectorChangesAmongOtherFaults(s *scene.Scene) Want {
	app := api.Container("readinessProbe: {tcpSocket: {port: 80}}")
	s.Deploy(app.Spec("replicas: 2").Pod("serviceAccountName: default"))
	s.Incoming(app.Selecting("{app: api, tier: front}").Spec("strategy: {type: Recreate}").Container("image: app:2"),
		doc.New("autoscaling/v1", "HorizontalPodAutoscaler", "api").Spec("{maxReplicas: 5, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: api}}"))
	s.Edit("Deployment/api", "[{op: replace, path: /spec/template/spec/containers/0/image, value: 'app:hotfix'},"+
		" {op: replace, path: /spec/template/spec/containers/0/readinessProbe, value: {exec: {command: [ok]}}}]")
	return Want{
		Code: "immutable-field", Needs: "recreate=Deployment/api", HelmError: bySide(s, immutable, "conflict"),
		Between: all(s.SamePods(3), s.NoOrphans()), // the edit's rollout never ends, since no pod becomes ready
		After: all(s.Has("Deployment/api", doc.Image, "app:2"), s.Has("Deployment/api", ".spec.replicas", "2"),
			s.Has("Deployment/api", ".spec.paused", ""), s.Has("Deployment/api", ".spec.template.spec.serviceAccountName", "")),
	}
}

func selectorChangesWithTheApplyMethod(s *scene.Scene) Want {
	s.StartDeploy([]doc.Doc{api}, "--server-side=false").Wait().Exits(0)
	s.HelmFlags = []string{"--server-side=true"}
	s.Incoming(api2.Selecting("{app: storefront}"))
	return Want{
		Code: "immutable-field", Needs: "recreate=Deployment/api", HelmError: immutable, Between: all(s.SamePods(1), s.NoOrphans()),
		After: all(s.Has("Deployment/api", doc.Image, "app:2"), s.Has("Deployment/api", ".spec.paused", "")),
	}
}

// A revision of unsnag's would turn the install into an upgrade, and that would skip the hook.
func installWithHooksReselectsAWorkload(s *scene.Scene) Want {
	s.Create(api)
	s.Incoming(api2.Selecting("{name: api}"), doc.Role("seed").Hook("post-install"))
	return Want{
		Code: "immutable-field", Needs: "recreate=Deployment/api", HelmError: notOwned,
		Between: all(s.SamePods(1), s.Count("ReplicaSet", 1), s.NoOrphans()),
		After:   all(s.NoOrphans(), s.Has("Deployment/api", doc.Image, "app:2"), s.Exists("Role/seed")),
	}
}

func claimTemplatesAreEmptied(s *scene.Scene) Want {
	db := doc.StatefulSet("db").Spec("replicas: 0")
	return recreate(s, "StatefulSet/db", db.Claiming("data", "1Gi"), db.Spec("volumeClaimTemplates: []"), ".spec.volumeClaimTemplates", "")
}

// Until it is recreated, web would adopt the ReplicaSet of api and scale it down.
func overlappingSelectorsAreNarrowed(s *scene.Scene) Want {
	web := doc.Deployment("web")
	s.Flags = []string{"--allow", "recreate=Deployment/web"}
	s.Deploy(api.Selecting("{app: web, part: api}"), web)
	s.Incoming(api.Selecting("{app: web, part: api, tier: ''}"), web.Selecting("{app: web, part: web}"))
	owned := s.Has("ReplicaSet/"+replicaSetOf(s, "part=api"), ".metadata.ownerReferences[0].name", "api")
	return Want{Code: "immutable-field", Needs: "recreate=Deployment/api", HelmError: immutable, Between: all(s.SamePods(2), owned), After: all(s.NoOrphans(), owned)}
}

func replicaSetOf(s *scene.Scene, selector string) string {
	s.Expect(s.Count("ReplicaSet", 1, selector))
	return s.List("ReplicaSet", selector)[0].GetName()
}

func replicaSetSelectorChanges(s *scene.Scene) Want {
	want := reselect(s, "ReplicaSet/api", 2, api.With("kind: ReplicaSet").Spec("replicas: 2"), "{app: storefront}")
	want.Between = all(s.SamePods(2), s.Count("Pod", 2, "app=storefront"))
	want.After = all(s.SamePods(2), s.Has("ReplicaSet/api", doc.Image, "app:2"))
	return want
}
