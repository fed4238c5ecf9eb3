package e2e_test

import (
	"testing"

	"github.com/unsnag/unsnag/e2e/internal/doc"
	"github.com/unsnag/unsnag/e2e/internal/fault"
	"github.com/unsnag/unsnag/e2e/internal/scene"
)

// renameAhead has unsnag move the node port of Service/api to Service/storefront, and returns it.
func renameAhead(s *scene.Scene) string {
	want := fault.Named("renamed-service-wants-its-node-port").Stage(s)
	s.Fix("--allow", want.Needs).Exits(0)
	return s.Field("Service/storefront", ".spec.ports[0].nodePort")
}

func TestWhatWasCreatedAheadGoesWithAnotherChart(t *testing.T) {
	scene.EachHelm(t, func(_ *testing.T, s *scene.Scene) {
		fault.Named("hook-needs-an-account-of-the-chart").Stage(s)
		s.Fix().Exits(0)
		s.Expect(s.Count("Role", 1))

		s.Incoming(doc.ConfigMap("settings", "{}"))
		s.Fix().Exits(0).Finds("created-ahead", scene.Repaired)
		s.Fix().Exits(0).WritesNothing()
		s.Upgrade().Exits(0)
		s.Expect(s.Count("Role", 0))
		s.Fix().Healthy()
	})
}

// The revision that holds the way back has it, so Helm prunes it unaided.
func TestWhatARecreateBroughtGoesWithAnotherChart(t *testing.T) {
	t.Parallel()
	s := scene.Single(t)
	want := fault.Named("binding-moves-to-a-new-role").Stage(s)
	s.Fix("--allow", want.Needs).Exits(0)
	s.Expect(s.Exists("Role/new"))

	s.Incoming(doc.ConfigMap("settings", "{}"))
	s.Fix().Exits(0).WritesNothing()
	s.Upgrade().Exits(0)
	s.Expect(s.Count("Role", 0))
}

func TestARevertedRenameGetsItsPortBack(t *testing.T) {
	scene.EachHelm(t, func(_ *testing.T, s *scene.Scene) {
		port := renameAhead(s)
		s.Incoming(doc.Service("api").Spec("{type: NodePort, ports: [{port: 80, nodePort: " + port + "}]}"))

		s.Fix().Exits(3).WritesNothing().Finds("wrong-order", scene.Blocked)
		s.Fix("--allow", "recreate").Exits(0)
		s.Upgrade().Exits(0)
		s.Expect(s.Gone("Service/storefront"), s.Has("Service/api", ".spec.ports[0].nodePort", port))
	})
}

func TestWhatWasCreatedAheadStaysIfSomebodyKeepsIt(t *testing.T) {
	t.Parallel()
	s := scene.Single(t)
	renameAhead(s)
	s.Edit("Service/storefront", "metadata: {annotations: {helm.sh/resource-policy: keep}}")
	kept := s.Same("Service/storefront")

	s.Incoming(doc.ConfigMap("settings", "{}"))
	s.Fix().Exits(0).WritesNothing()
	s.Upgrade().Exits(0)
	s.Expect(kept)
}
