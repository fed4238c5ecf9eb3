package e2e_test

import (
	"slices"
	"testing"

	"github.com/unsnag/unsnag/e2e/internal/fault"
	"github.com/unsnag/unsnag/e2e/internal/scene"
	"github.com/unsnag/unsnag/e2e/internal/tools"
)

// stageMove stages a release whose records lie in another namespace, and returns the view from there.
func stageMove(s *scene.Scene, name string) *scene.Scene {
	fault.Named(name).Stage(s)
	old := s.Neighbour(s.Release)
	old.Namespace += "-old"
	return old
}

func TestOldRecordsCannotUninstallWhatHasMoved(t *testing.T) {
	scene.EachHelm(t, func(_ *testing.T, s *scene.Scene) {
		old := stageMove(s, "moved-release-leaves-an-object")
		ours := []scene.Claim{s.Same("ConfigMap/settings"), s.Same("Service/retired"), s.Same("Role/reader")}
		s.Fix("--allow", "takeover").Exits(0)
		old.Helm("uninstall", old.Release).Exits(0)
		s.Expect(append(ours, old.Gone("Role/reader"))...)
	})
}

func TestUndoMovesTheRecordsBack(t *testing.T) {
	scene.EachHelm(t, func(_ *testing.T, s *scene.Scene) {
		old := stageMove(s, "records-in-another-namespace")
		here, there := releaseState(s), releaseState(old)
		s.Fix("--allow", "takeover").Exits(0)
		old.Helm("uninstall", old.Release).Fails("not found")
		s.Undo().Exits(0)
		s.Expect(stateIs(s, here), stateIs(old, there))
	})
}

func TestObjectsAreTakenOverWithoutTheirRecords(t *testing.T) {
	t.Parallel()
	for name, flags := range map[string][]string{
		"moved-release-leaves-an-object":     {"--allow", "takeover=ConfigMap/settings"},
		"records-elsewhere-are-out-of-sight": {"--skip", "records-elsewhere"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := scene.Single(t)
			old := stageMove(s, name)
			s.Fix(flags...).Exits(0).Finds("ownership", scene.Repaired)
			s.Expect(s.History(), old.History("deployed"))
			s.Upgrade().Exits(0)
		})
	}
}

func TestTakingOwnershipOnlyWarnsOfRecordsElsewhere(t *testing.T) {
	t.Parallel()
	withoutTheFlag := func(helm tools.Helm) bool { return !helm.AtLeast("3.17") }
	for _, helm := range slices.DeleteFunc(tools.Helms(), withoutTheFlag) {
		t.Run(helm.Deployer(), func(t *testing.T) {
			t.Parallel()
			s := scene.New(t, scene.Shared(t), helm)
			stageMove(s, "moved-release-leaves-an-object")
			s.Fix("--take-ownership").Exits(0).WritesNothing().Finds("records-elsewhere", scene.Warning)
		})
	}
}
