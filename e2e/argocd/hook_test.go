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

// The docs advise to make the account once, outside the sync. The first attempt then succeeds.
func TestApplicationWithReplaceAndAStandingAccount(t *testing.T) {
	s := newStage(t)
	s.options = []string{"Replace=true"}
	s.deploy(oldWeb)
	example.Apply(s.Scene, example.Chart(s.Scene, s.Namespace, "{mode: job, argocd: {app: "+s.Namespace+"}}",
		"--show-only=templates/rbac.yaml"))
	s.addHook("{allow: [recreate], serviceAccount: {name: $NS-unsnag}}")
	s.want(newWeb)
	s.sync().succeeds().unsnag().Finds("immutable-field", scene.Repaired)
	s.Expect(s.runsNewWeb())

	kept := s.deployWithData(data, newWeb)
	s.sync().blocked().Finds("force-replace", scene.Blocked)
	s.Expect(kept)

	s.want(newWeb, doc.Role("new"))
	s.addHook("{allow: [data-loss], serviceAccount: {name: $NS-unsnag}}")
	failed := s.sync()
	failed.fails("already exists")
	failed.unsnag().Exits(0).Finds("sync-settings", scene.Warning).Mentions("Role/new")
}

// The docs give the commands that remove what outlasts the hook's source and the Application.
func TestLeftoversAndTheirRemoval(t *testing.T) {
	s := newStage(t)
	const own, records = "app.kubernetes.io/name=unsnag", "unsnag/release="
	s.deploy(oldWeb)
	s.want(newWeb)
	s.addHook("{allow: [recreate]}")
	s.sync().succeeds().unsnag().Finds("immutable-field", scene.Repaired)
	s.hook = ""
	s.sync().succeeds()
	s.Expect(s.runsNewWeb(), s.Count("ServiceAccount", 0, own), s.Count("RoleBinding", 0), s.Count("Job", 1, own))

	s.home.Edit(s.ref(), "metadata: {finalizers: [resources-finalizer.argocd.argoproj.io]}")
	s.home.Delete(s.ref())
	s.Expect(s.home.Gone(s.ref()), s.Gone("Deployment/web"), s.Count("Job", 0))
	s.Expect(s.Count("Secret", 1), s.Count("Lease", 1))
	example.Kubectl(s.Scene, nil, "delete", "secret,lease", "--selector", records+s.Namespace).Exits(0)
	s.Expect(s.Count("Secret", 0), s.Count("Lease", 0))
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

	s.grantApplication(s.Namespace + "-unsnag")
	s.sync().passes()
	s.Expect(s.synced())
}

// grantApplication applies the administrator's example for an account of the scene.
func (s *stage) grantApplication(account string) {
	s.T.Helper()
	grant, err := os.ReadFile(example.Copy(s.Scene, "") + "/argocd/grant.yaml")
	s.Must(err)
	names := strings.NewReplacer("Account, name: web-unsnag", "Account, name: "+account, "web", s.Namespace)
	example.Apply(s.Scene, example.Parse(s.Scene, names.Replace(string(grant))))
}
