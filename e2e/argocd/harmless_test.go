package argocd_test

import (
	"testing"

	"github.com/unsnag/unsnag/e2e/internal/doc"
	"github.com/unsnag/unsnag/e2e/internal/kubelet"
	"github.com/unsnag/unsnag/e2e/internal/scene"
)

// Each of these syncs looks like a fault, and succeeds. The hook must neither block nor write.

func TestClaimOfAnotherSource(t *testing.T) {
	s := newStage(t)
	s.others = []doc.Doc{s.publish(s.BuildChart(data))}
	s.Create(doc.Storage("1Gi")...)
	s.deploy(red)
	s.Expect(s.Has(dataClaim, ".status.phase", "Bound"))
	kept := s.Same(dataClaim)

	s.want(blue)
	s.addHook("{}")
	s.sync().passes().Healthy()
	s.Expect(s.synced(), kept)
}

func TestIgnoredSizes(t *testing.T) {
	s := newStage(t)
	s.options = []string{"RespectIgnoreDifferences=true"}
	s.app = s.app.Spec("ignoreDifferences: [" +
		"{kind: PersistentVolumeClaim, jsonPointers: [/spec/resources/requests/storage]}, " +
		"{group: apps, kind: StatefulSet, jsonPointers: [/spec/volumeClaimTemplates]}]")
	s.Create(doc.Storage("2Gi", "2Gi")...)
	s.deploy(doc.Claim("data", "2Gi"), doc.StatefulSet("db").Claiming("data", "1Gi"))
	s.Expect(s.synced(), s.Has("PersistentVolumeClaim/data-db-0", ".status.phase", "Bound"))
	const size = ".spec.resources.requests.storage"
	untouched := []scene.Claim{s.Keeps(dataClaim, size), s.Keeps("PersistentVolumeClaim/data-db-0", size)}

	s.want(doc.Claim("data", "1Gi"), doc.StatefulSet("db").Claiming("data", "2Gi"))
	s.addHook("{allow: [recreate]}")
	s.sync().passes()
	s.Expect(append(untouched, s.synced())...)
}

// Without RespectIgnoreDifferences, a rule spares an object only while nothing else of it changes.
func TestIgnoredSelectorWithApplyOutOfSyncOnly(t *testing.T) {
	s := newStage(t)
	s.options = []string{"ApplyOutOfSyncOnly=true"}
	s.app = s.app.Spec("ignoreDifferences: [" +
		"{group: apps, kind: Deployment, jsonPointers: [/spec/selector, /spec/template/metadata]}]")
	s.deploy(oldWeb)
	s.want(oldWeb.Selecting("{app: web, tier: front}"))
	s.addHook("{}")
	s.sync().passes().Healthy()

	s.want(newWeb)
	s.sync().blocked().Finds("immutable-field", scene.Blocked)
	s.hook = ""
	s.sync().fails(immutable)
}

func TestChangedRoleRef(t *testing.T) {
	s := newStage(t)
	s.deploy(doc.RoleBinding("reader", "ClusterRole/view", "default"))
	s.want(doc.RoleBinding("reader", "ClusterRole/edit", "default"))
	s.addHook("{}")
	s.sync().passes()
	s.Expect(s.synced(), s.Has("RoleBinding/reader", ".roleRef.name", "edit"))
}

// Later versions of Argo CD would fail, so unsnag warns, and recreates the binding if it may.
func TestChangedRoleRefUnderServerSideApply(t *testing.T) {
	s := newStage(t)
	s.options = []string{serverSide}
	s.deploy(doc.RoleBinding("reader", "ClusterRole/view", "default"))
	s.want(doc.RoleBinding("reader", "ClusterRole/edit", "default"))
	s.addHook("{}")
	s.sync().passes().Finds("immutable-field", scene.Warning)
	s.Expect(s.synced(), s.Has("RoleBinding/reader", ".roleRef.name", "edit"))

	s.want(doc.RoleBinding("reader", "ClusterRole/view", "default"))
	s.addHook("{allow: [recreate]}")
	s.sync().succeeds().unsnag().Finds("immutable-field", scene.Repaired)
	s.Expect(s.synced(), s.Has("RoleBinding/reader", ".roleRef.name", "view"))
}

func TestNamespaceAndCRDOfALaterWave(t *testing.T) {
	s := newStage(t)
	s.want(red.Meta("namespace: $NS-new").Hook("pre-install"), doc.Gadget("gears: 1"),
		doc.New("v1", "Namespace", "$NS-new").Annotate(syncWave, "1"),
		doc.GadgetCRD("{gears: {type: integer}}").Annotate(syncWave, "1"))
	s.addHook("{rbac: {clusterWide: true}}")
	s.sync().passes().Healthy()
	s.Expect(s.Exists(doc.GadgetRef))
}

func TestHookWithAGeneratedName(t *testing.T) {
	eachApplyMode(t, func(_ *testing.T, s *stage) {
		s.want(red, doc.Job("").Meta("{name: null, generateName: migrate-}").Hook("pre-upgrade"))
		s.addHook("{}")
		s.sync().passes().Healthy().Mentions("Job/migrate-")
		s.Expect(s.synced())
	})
}

func TestChangedJobWithForce(t *testing.T) {
	t.Parallel()
	for _, option := range []string{"Force=true", "Force=true,Replace=true"} {
		t.Run(option, func(t *testing.T) {
			s := newStage(t)
			job := doc.Job("seed").Annotate(syncOptions, option)
			s.deploy(job)
			s.Expect(s.synced())
			s.want(job.Container("image: 'app:2'"))
			s.addHook("{}")
			if hook := s.sync().passes().Healthy(); len(hook.Report.Upgrade.Delete) > 0 {
				hook.Fatalf("nothing is pruned")
			}
			s.Expect(s.synced(), s.Has("Job/seed", doc.Image, "app:2"))
		})
	}
}

func TestReplacedObject(t *testing.T) {
	s := newStage(t)
	s.deploy(red.Annotate(syncOptions, "Replace=true"))
	s.want(blue.Annotate(syncOptions, "Replace=true"))
	s.addHook("{}")
	s.sync().passes().Healthy()
	s.Expect(s.synced(), s.isColour("blue"))
}

// Argo CD does not track CRDs, so it prunes none.
func TestDroppedCRDWithTheInstanceLabel(t *testing.T) {
	s := newStage(t)
	s.deploy(red, doc.GadgetCRD("{gears: {type: integer}}").Meta("labels: {app.kubernetes.io/instance: $NS}"))
	s.Create(doc.Gadget("gears: 1"))
	kept := s.Same(doc.GadgetRef)

	s.want(blue)
	s.addHook("{rbac: {clusterWide: true}}")
	s.sync().passes()
	s.Expect(s.synced(), kept)
}

// The test is the operator that an earlier wave installs, and that makes its CRD.
func TestKindThatArrivesDuringTheSync(t *testing.T) {
	s := newStage(t)
	gadget := doc.Gadget("gears: 1").Annotate(syncOptions, "SkipDryRunOnMissingResource=true").Annotate(syncWave, "1")
	s.want(doc.Deployment("operator"), gadget)
	s.addHook("{rbac: {clusterWide: true}}")
	s.push()
	isIt := s.startOperation("{}")
	kubelet.RunJob(s.Scene, s.Namespace+"-unsnag", kubelet.Process).Exits(0).WritesNothing()
	s.Expect(s.Exists("Deployment/operator"))
	s.Create(doc.GadgetCRD("{gears: {type: integer}}"))
	s.awaitOperation(isIt).succeeds()
	s.Expect(s.Exists(doc.GadgetRef))
}

func TestAdmissionThatRequiresTracking(t *testing.T) {
	s := newStage(t)
	const tracked = "has(object.metadata.annotations) && 'argocd.argoproj.io/tracking-id' in object.metadata.annotations"
	s.enforce(doc.Policy("CREATE", "services", tracked, "only Argo CD makes Services"), doc.Service("web"))
	s.want(doc.Service("web"))
	s.addHook("{}")
	s.sync().passes().Healthy()
	s.Expect(s.synced())
}

func TestCapabilitiesInAnImmutableObject(t *testing.T) {
	s := newStage(t)
	const versions = "{kube: '{{ .Capabilities.KubeVersion.Version }}', " +
		"helm: '{{ .Capabilities.HelmVersion.Version | trunc 2 }}'}"
	frozen := doc.ConfigMap("versions", versions).With("immutable: true")
	s.deploy(frozen, red)
	s.want(frozen, blue)
	s.addHook("{}")
	s.sync().passes().Healthy()
	s.Expect(s.synced())
}
