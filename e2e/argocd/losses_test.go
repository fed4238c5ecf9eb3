package argocd_test

import (
	"strings"
	"testing"

	"github.com/unsnag/unsnag/e2e/internal/doc"
	"github.com/unsnag/unsnag/e2e/internal/scene"
)

// blocksLoss syncs with the hook, and asserts that it blocks for the object's sake.
func (s *stage) blocksLoss(object string) scene.Finding {
	s.T.Helper()
	hook := s.sync().blocked()
	for _, finding := range hook.Report.Findings {
		if finding.Code == "data-loss" && strings.Contains(finding.Object.String()+finding.Message, s.Expand(object)) {
			return finding
		}
	}
	hook.Fatalf("it does not name the loss of %s", object)
	return scene.Finding{}
}

// losesWithoutHook shows that the block was no false alarm.
func (s *stage) losesWithoutHook(ref string) {
	s.T.Helper()
	s.hook = ""
	s.sync().succeeds()
	s.Expect(s.Gone(ref))
}

// trackByLabel changes Argo CD's settings until the test ends.
func (s *stage) trackByLabel(key string) {
	s.T.Helper()
	s.home.Edit("ConfigMap/argocd-cm",
		"data: {application.resourceTrackingMethod: label, application.instanceLabelKey: "+key+"}")
}

func (s *stage) trackByAnnotation() {
	s.T.Helper()
	s.home.Edit("ConfigMap/argocd-cm", "data: null")
}

func TestDroppedClaimUnderAnotherReleaseName(t *testing.T) {
	s := newStage(t)
	kept := s.deployWithData(data, red)
	s.want(blue)
	s.chart = s.chart.With("helm: {releaseName: other}")
	s.addHook("{}")
	s.blocksLoss(dataClaim)
	s.Expect(kept, s.isColour("red"))
	s.losesWithoutHook(dataClaim)
}

func TestDroppedClaimOfAnApplicationOutsideArgoCDsNamespace(t *testing.T) {
	s := newStage(t)
	s.home.Namespace = s.Namespace + "-team"
	s.Create(doc.New("v1", "Namespace", s.home.Namespace))
	kept := s.deployWithData(data, red)
	s.want(blue)
	s.addHook("{}")
	s.hook = s.hook.With("helm: {parameters: [{name: argocd.app, value: $ARGOCD_APP_NAME}]}")
	s.blocksLoss(dataClaim)
	s.Expect(kept)
	s.losesWithoutHook(dataClaim)
}

func TestDroppedClaimInASecondNamespace(t *testing.T) {
	s := newStage(t)
	second := *s.Scene
	second.Namespace += "-data"
	s.Create(append(doc.Storage("1Gi"), doc.New("v1", "Namespace", second.Namespace))...)
	s.deploy(red, data.Meta("namespace: "+second.Namespace))
	s.Expect(second.Has(dataClaim, ".status.phase", "Bound"))
	kept := second.Same(dataClaim)

	s.want(blue)
	s.addHook("{rbac: {clusterWide: true}}")
	s.blocksLoss(dataClaim)
	s.Expect(kept)
}

func TestDroppedCustomResourceThatOwnsAClaim(t *testing.T) {
	s := newStage(t)
	s.Create(append(doc.Storage("1Gi"), doc.GadgetCRD("{gears: {type: integer}}"))...)
	s.deploy(red, doc.Gadget("gears: 1"))
	s.touchCRDUntil(s.synced())
	owner := "{apiVersion: $NS.test/v1, kind: Gadget, name: main, uid: " + s.Field(doc.GadgetRef, ".metadata.uid") + "}"
	s.Create(data.Meta("ownerReferences: [" + owner + "]"))
	s.Expect(s.Has(dataClaim, ".status.phase", "Bound"))
	kept := s.Same(dataClaim)

	s.want(blue)
	s.addHook("{rbac: {rules: [{apiGroups: [$NS.test], resources: [gadgets], verbs: ['*']}]}}")
	s.blocksLoss("data")
	s.Expect(kept)
	s.losesWithoutHook(dataClaim)
}

func TestDroppedBoundVolume(t *testing.T) {
	s := newStage(t)
	const volume = "PersistentVolume/$NS-0"
	storage := doc.Storage("1Gi")
	s.Create(storage[0])
	s.deploy(red, data, storage[1])
	s.Expect(s.Has(volume, ".status.phase", "Bound"))
	kept := s.Same(volume)

	s.want(blue, data)
	s.addHook("{rbac: {clusterWide: true}}")
	s.blocksLoss(volume)
	s.Expect(kept)
}

func TestDroppedClaimUnderLabelTracking(t *testing.T) {
	s := newLoneStage(t)
	const key = "argocd.argoproj.io/instance"
	s.trackByLabel(key)
	defer s.trackByAnnotation()
	kept := s.deployWithData(data, red)
	s.Expect(s.Count("PersistentVolumeClaim", 1, key+"="+s.Namespace))

	s.want(blue)
	s.addHook("{}")
	s.blocksLoss(dataClaim)
	s.Expect(kept)
}

// A StatefulSet hands its selector's labels to its claims. Argo CD takes them for its own once the StatefulSet is gone.
func TestRetainedClaimUnderLabelTracking(t *testing.T) {
	s := newLoneStage(t)
	const claim = "PersistentVolumeClaim/data-db-0"
	s.trackByLabel("app.kubernetes.io/instance")
	defer s.trackByAnnotation()
	s.Create(doc.Storage("1Gi")...)
	s.deploy(red, doc.StatefulSet("db").Claiming("data", "1Gi").Selecting("{app.kubernetes.io/instance: $NS}"))
	s.Expect(s.Has(claim, ".status.phase", "Bound"))
	kept := s.Same(claim)

	s.want(blue)
	s.addHook("{}")
	s.blocksLoss("data-db-0")
	s.Expect(kept)
}

func TestAdviceOnALossProtectsTheClaim(t *testing.T) {
	s := newStage(t)
	kept := s.deployWithData(data.Keep(), red)
	s.want(blue)
	s.addHook("{}")
	remedy := s.blocksLoss(dataClaim).Remedy
	if !strings.Contains(remedy, "Prune=false") || strings.Contains(remedy, "resource-policy") {
		t.Fatalf("Argo CD would not heed this advice: %s", remedy)
	}

	s.Edit(dataClaim, "metadata: {annotations: {"+syncOptions+": Prune=false}}")
	s.sync().passes()
	s.Expect(kept, s.isColour("blue"))
}

// A selective sync counts as a success at that revision, and self-heal then prunes with no hook.
func TestOnlyTheAdviceSurvivesSelfHealAfterABlock(t *testing.T) {
	s := newStage(t)
	s.Create(doc.Storage("1Gi", "1Gi")...)
	const spareClaim = "PersistentVolumeClaim/spare"
	s.deploy(red, data, doc.Claim("spare", "1Gi"))
	s.Expect(s.Has(dataClaim, ".status.phase", "Bound"), s.Has(spareClaim, ".status.phase", "Bound"))
	kept := s.Same(dataClaim)

	s.app = s.app.Spec("syncPolicy: {automated: {prune: true, selfHeal: true}, retry: {limit: 0}}")
	s.want(blue)
	s.addHook("{}")
	s.push()
	s.awaitAutomatedSync("2.0.0").blocked().Mentions("Prune=false")
	s.Edit(dataClaim, "metadata: {annotations: {"+syncOptions+": Prune=false}}")
	s.refresh()

	s.startOperation("sync: {resources: [{kind: ConfigMap, name: settings}]}")
	s.Expect(s.isColour("blue"), s.Gone(spareClaim))
	s.Expect(s.home.Has(s.ref(), ".status.operationState.phase", "Succeeded"), kept)
}

// Only the first source changes here, and the hook follows it.
func TestOnlyTheAdviceSurvivesPruningThatIsTurnedOnLater(t *testing.T) {
	s := newStage(t)
	s.Create(doc.Storage("1Gi", "1Gi")...)
	const spareClaim = "PersistentVolumeClaim/spare"
	s.addHook("{}")
	s.deploy(red, data, doc.Claim("spare", "1Gi"))
	s.Expect(s.Has(dataClaim, ".status.phase", "Bound"), s.Has(spareClaim, ".status.phase", "Bound"))
	kept := s.Same(dataClaim)

	s.app = s.app.Spec("syncPolicy: {automated: {selfHeal: true}}")
	s.want(blue)
	s.push()
	s.awaitAutomatedSync("2.0.0").passes().Mentions("Once pruning is turned on", "Prune=false")
	s.Edit(dataClaim, "metadata: {annotations: {"+syncOptions+": Prune=false}}")
	lastHook := s.Same("Job/$NS-unsnag")

	s.app = s.app.Spec("syncPolicy: {automated: {prune: true}}")
	s.push()
	s.Expect(s.Gone(spareClaim))
	s.Expect(s.home.Has(s.ref(), ".status.operationState.phase", "Succeeded"), kept, lastHook)
}

func TestClaimThatIsReplacedByForce(t *testing.T) {
	s := newStage(t)
	claim := data.Annotate(syncOptions, "Force=true,Replace=true")
	kept := s.deployWithData(claim, red)
	s.want(claim, blue)
	s.addHook("{}")
	if message := s.blocksLoss(dataClaim).Message; strings.Contains(message, "prun") {
		t.Errorf("the claim is replaced, not pruned: %s", message)
	}
	s.Expect(kept)
}
