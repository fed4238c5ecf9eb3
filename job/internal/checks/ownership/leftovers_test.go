package ownership_test

import (
	"testing"

	"github.com/unsnag/unsnag/job/internal/replay"
)

func TestFailedLeftovers(t *testing.T) {
	const rebase = "baseline, create Secret/shop.v3, patch Secret/shop.v1"
	role := replay.Repairable("failed-leftovers", "Role/trial").By(rebase).Saying("Revision 2")
	claim := replay.Warning("failed-leftovers", "PersistentVolumeClaim/scratch").Advising("Delete it yourself")

	replay.Check(t,
		// The Service that another release has claimed since, and the variable added by hand, are no leftovers.
		replay.Helm3("failed-upgrade-left-objects-and-fields", role, claim,
			replay.Repairable("failed-leftovers", "Deployment/api").
				At(replay.Container+`.env[name="TRIAL"]`).By("patch", "baseline")),
		// Server-side apply removes the variable by itself.
		replay.Helm4("failed-upgrade-left-objects-and-fields", role, claim),
		replay.Helm4("only-failed-revisions",
			replay.Repairable("failed-leftovers", "Role/first").By("baseline", "create Secret/shop.v3")),
		replay.Helm3("failed-upgrade-changed-a-custom-resource",
			replay.Repairable("drift", "Gadget/main").At("spec.gears").By(rebase),
			replay.Repairable("failed-leftovers", "Gadget/main").
				At("spec.label").By("baseline", "patch Secret/shop.v3")),

		replay.Both("failed-revision-that-left-nothing"),
	)
}
