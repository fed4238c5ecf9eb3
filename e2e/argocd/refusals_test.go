package argocd_test

import (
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
