package argocd_test

import (
	"os"
	"strings"
	"testing"

	"github.com/unsnag/unsnag/e2e/internal/doc"
	"github.com/unsnag/unsnag/e2e/internal/example"
	"github.com/unsnag/unsnag/e2e/internal/kubelet"
	"github.com/unsnag/unsnag/e2e/internal/scene"
)

func TestNoOtherHookRunsWhenUnsnagBlocks(t *testing.T) {
	s := newStage(t)
	s.deploy(oldWeb)
	early := doc.Job("early").Hook("pre-upgrade").Annotate("helm.sh/hook-weight", "-5000")
	s.want(newWeb, doc.Job("migrate").Hook("pre-upgrade"), early)
	s.addHook("{}")
	s.sync().blocked()
	s.Expect(s.Gone("Job/migrate"), s.Gone("Job/early"))
}

func TestHookClaimIsNotReplacedBeforeTheBlock(t *testing.T) {
	s := newStage(t)
	claim := data.Hook("pre-upgrade").Annotate("helm.sh/hook-weight", "-5")
	kept := s.deployWithData(claim, red)
	s.want(claim, blue)
	s.addHook("{}")
	s.blocksLoss(dataClaim)
	s.Expect(kept)
}

func TestRightsEndWithTheSync(t *testing.T) {
	s := newStage(t)
	own := "app.kubernetes.io/component=" + s.Namespace + "-unsnag"
	noRights := []scene.Claim{s.Count("ClusterRoleBinding", 0, own), s.Count("ServiceAccount", 0, own),
		s.home.Count("RoleBinding", 0, own), s.home.Count("Role", 0, own)}
	s.addHook("{rbac: {clusterWide: true}}")
	s.want(oldWeb)
	s.sync().passes()
	s.Expect(noRights...)

	s.want(newWeb)
	s.sync().blocked()
	s.Expect(append(noRights, s.Exists("Job/$NS-unsnag"))...)
}

func TestRetryRunsTheHookAgain(t *testing.T) {
	s := newStage(t)
	kept := s.deployWithData(data, red)
	s.app = s.app.Spec("syncPolicy: {automated: {prune: true}}")
	s.want(blue)
	s.addHook("{}")
	s.push()
	kubelet.RunJob(s.Scene, s.Namespace+"-unsnag", kubelet.Process).Exits(3)

	s.Edit(dataClaim, "metadata: {annotations: {"+syncOptions+": Prune=false}}")
	s.awaitAutomatedSync("2.0.0").passes()
	s.Expect(kept, s.isColour("blue"))
}

// Argo CD 3.2 fails on each RBAC object that it creates under this option, and succeeds when it tries again.
func TestApplicationWithReplace(t *testing.T) {
	s := newStage(t)
	s.options = []string{"Replace=true"}
	s.deploy(oldWeb)
	s.want(newWeb)
	s.sync().fails(immutable)

	s.app = s.app.Spec("syncPolicy: {automated: {}}")
	s.want(newWeb)
	s.addHook("{allow: [recreate]}")
	s.push()
	s.awaitAutomatedSync("3.0.0").succeeds().unsnag().Finds("immutable-field", scene.Repaired)
	s.Expect(s.runsNewWeb())
}

func TestTenantWithAnAdministratorsGrant(t *testing.T) {
	s := newStage(t)
	s.Create(project("$NS").Spec("destinations: [{server: '*', namespace: $NS}]"))
	s.app = s.app.Spec("project: $NS")
	s.want(red)
	s.addHook("{}")
	s.sync().fails("not permitted in project")

	s.addHook("{argocd: {grant: false}}")
	unread := s.sync()
	unread.appliedNothing()
	unread.unsnag().Exits(1).Mentions("applications")

	grant, err := os.ReadFile(example.Copy(s.Scene, "") + "/argocd/grant.yaml")
	s.Must(err)
	example.Apply(s.Scene, example.Parse(s.Scene, strings.ReplaceAll(string(grant), "web", s.Namespace)))
	s.sync().passes()
	s.Expect(s.synced())
}
