package argocd_test

import (
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unsnag/unsnag/e2e/internal/doc"
	"github.com/unsnag/unsnag/e2e/internal/scene"
)

// enforce creates an admission policy, and waits until it refuses the object.
func (s *stage) enforce(policy []doc.Doc, refused doc.Doc) {
	s.T.Helper()
	s.Create(policy...)
	s.Expect(scene.That("the policy is enforced", func() bool {
		return s.TryCreate(refused, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}) != nil
	}))
}

func TestDenialThatNamesTheNamespace(t *testing.T) {
	s := newStage(t)
	const denial = "no node ports in namespace "
	nodePort := doc.Service("api").Spec("type: NodePort")
	s.deploy(red)
	s.enforce(doc.Policy("CREATE", "services", "object.spec.type != 'NodePort'", denial+"$NS"), nodePort)
	s.want(blue, nodePort)
	s.addHook("{}")
	s.sync().blocked().Mentions(denial)
	s.Expect(s.isColour("red"))

	s.hook = ""
	s.sync().fails(denial)
	s.Expect(s.isColour("blue"))
}

// The hook's own account says nothing about Argo CD's rights. One that the user names is taken for the deployer's.
func TestRoleBeyondTheHooksRights(t *testing.T) {
	s := newStage(t)
	role := doc.Role("quotas").With("rules: [{apiGroups: [''], resources: [resourcequotas], verbs: [delete]}]")
	s.want(red, role)
	s.Create(doc.New("v1", "ServiceAccount", "deployer"), doc.RoleBinding("deployer", "ClusterRole/admin", "deployer"))
	s.grantApplication("deployer")
	s.addHook("{serviceAccount: {name: deployer}}")
	refusal := s.sync().blocked().Finding("rejected", scene.Blocked)
	if !strings.Contains(refusal.Message, "permissions") {
		t.Errorf("this is not the cause: %s", refusal.Message)
	}

	s.addHook("{}")
	if hook := s.sync().passes().Mentions("rbac.rules"); strings.Contains(hook.Stdout, "yet to be created") {
		hook.Fatalf("the namespace exists")
	}
	s.Expect(s.synced(), s.Exists("Role/quotas"))
}

func TestUnknownField(t *testing.T) {
	s := newStage(t)
	s.deploy(oldWeb)
	s.want(oldWeb.Spec("replica: 2"))
	s.addHook("{}")
	s.sync().passes().Mentions("spec.replica")

	s.options = []string{serverSide}
	s.want(oldWeb, doc.Deployment("other").Spec("replica: 2"))
	s.sync().blocked().Mentions("spec.replica")
	s.hook = ""
	s.sync().fails("field not declared in schema")
}

func TestObjectTooLargeForAClientSideApply(t *testing.T) {
	s := newStage(t)
	large := doc.ConfigMap("large", `{text: '{{ repeat 300000 "x" }}'}`)
	s.want(large)
	s.sync().fails("Too long")
	s.addHook("{}")
	s.sync().blocked().Mentions("sync option " + serverSide)

	s.want(large.Annotate(syncOptions, serverSide))
	s.sync().passes()
	s.Expect(s.synced())
}

// Argo CD fails before any hook, so only a run from outside can tell.
func TestSharedObject(t *testing.T) {
	s := newStage(t)
	s.Create(red.Annotate("argocd.argoproj.io/tracking-id", "other:/ConfigMap:$NS/settings"))
	s.options = []string{"FailOnSharedResource=true"}
	s.want(blue)
	s.sync().fails("Shared resource found")
	s.fixFromOutside().Exits(3).WritesNothing().Finds("sync-settings", scene.Blocked)
}

func TestForceWithServerSideApply(t *testing.T) {
	s := newStage(t)
	s.options = []string{serverSide}
	s.deploy(red)
	s.want(blue.Annotate(syncOptions, "Force=true"))
	s.addHook("{}")
	s.sync().blocked().Finds("sync-settings", scene.Blocked)

	s.hook = ""
	s.sync().fails("--force cannot be used with --server-side")
}

func TestReplaceOfABoundClaim(t *testing.T) {
	s := newStage(t)
	kept := s.deployWithData(data, red)
	s.want(data.Annotate(syncOptions, "Replace=true"), blue)
	s.addHook("{}")
	s.sync().blocked().Mentions("PersistentVolumeClaim")
	s.Expect(kept, s.isColour("red"))

	s.hook = ""
	s.sync().fails("spec is immutable")
}
