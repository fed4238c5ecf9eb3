package e2e_test

import (
	"testing"

	"github.com/unsnag/unsnag/e2e/internal/doc"
	"github.com/unsnag/unsnag/e2e/internal/fault"
	"github.com/unsnag/unsnag/e2e/internal/scene"
)

func atomicFlag(s *scene.Scene) string {
	if s.Helm4() {
		return "--rollback-on-failure"
	}
	return "--atomic"
}

// failAtomically runs an upgrade that fails in its last hook. unsnag never sees that hook, and would block on it.
func failAtomically(s *scene.Scene) {
	s.T.Helper()
	s.AddFile("templates/doomed.yaml", string(doc.FailingHook()))
	s.Upgrade().Fails("doomed")
}

func TestAdoptedObjectSurvivesAFailedAtomicUpgrade(t *testing.T) {
	scene.EachHelm(t, func(_ *testing.T, s *scene.Scene) {
		s.Deploy(doc.Role("reader"))
		s.Create(doc.ConfigMap("precious", "{by: hand}"))
		precious := s.Same("ConfigMap/precious")
		s.Incoming(doc.Role("reader"), doc.ConfigMap("precious", "{by: chart}"), doc.ConfigMap("added", "{}"))
		s.HelmFlags = []string{atomicFlag(s)}

		s.Fix().Exits(0).Finds("ownership", scene.Repaired)
		failAtomically(s)
		s.Expect(precious, s.Gone("ConfigMap/added"))
	})
}

func TestAdoptedObjectSurvivesAFailedAtomicInstall(t *testing.T) {
	scene.EachHelm(t, func(_ *testing.T, s *scene.Scene) {
		s.Create(doc.ConfigMap("precious", "{by: hand}"))
		precious := s.Same("ConfigMap/precious")
		s.Incoming(doc.ConfigMap("precious", "{by: chart}"), doc.Role("setup").Hook("pre-install"))
		s.HelmFlags = []string{atomicFlag(s)}

		s.Fix().Exits(0).Finds("ownership", scene.Repaired).Mentions("hook")
		s.Fix().Exits(0).WritesNothing()
		failAtomically(s)
		s.Expect(precious)
	})
}

func TestOurKeepIsLiftedWhenTheChartDropsTheObject(t *testing.T) {
	scene.EachHelm(t, func(_ *testing.T, s *scene.Scene) {
		ours, theirs := doc.ConfigMap("ours", "{}"), doc.ConfigMap("theirs", "{}")
		s.Deploy(doc.Role("reader"))
		s.Create(ours, theirs.Keep())
		s.Incoming(doc.Role("reader"), ours, theirs)
		s.Fix().Exits(0)
		s.Upgrade().Exits(0)

		s.Incoming(doc.Role("reader"))
		s.Fix().Exits(0).Finds("adopted-keep", scene.Repaired)
		s.Fix().Exits(0).WritesNothing()
		s.Upgrade().Exits(0)
		s.Expect(s.Gone("ConfigMap/ours"), s.Exists("ConfigMap/theirs"))
	})
}

func TestMovedObjectSurvivesItsOldRelease(t *testing.T) {
	scene.EachHelm(t, func(_ *testing.T, s *scene.Scene) {
		want := fault.Named("object-of-a-live-release").Stage(s)
		moved := s.Same("ConfigMap/settings")
		s.Fix("--allow", want.Needs).Exits(0)
		s.Helm("uninstall", "billing").Exits(0)
		s.Expect(moved, s.Gone("Role/billing"))
	})
}

func TestChartCreatesItsOwnMissingNamespace(t *testing.T) {
	scene.EachHelm(t, func(_ *testing.T, s *scene.Scene) {
		s.Namespace += "-new"
		s.Incoming(doc.New("v1", "Namespace", "$NS"), doc.ConfigMap("settings", "{}"))
		s.Upgrade().Fails("not found") // leaves nothing behind, having nowhere to put it
		s.Fix().Exits(0)
		s.Fix().Exits(0).WritesNothing()
		s.Upgrade().Exits(0)
	})
}
