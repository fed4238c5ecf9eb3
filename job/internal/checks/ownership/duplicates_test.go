package ownership_test

import (
	"testing"

	"github.com/unsnag/unsnag/job/internal/replay"
)

func TestDuplicateObject(t *testing.T) {
	const settings = "ConfigMap/settings"
	doubled := func(object string) replay.Finding { return replay.Repairable("duplicate-object", object) }
	differing := replay.Warning("duplicate-object", settings).Saying("data.colour").Advising("Remove one")

	replay.Check(t,
		replay.Helm3("differing-duplicates-in-an-upgrade", differing,
			doubled(settings).By(replay.Rebase).Saying("doc-1.yaml", "doc-2.yaml")),
		replay.Helm3("hook-doubles-an-object-in-an-upgrade", doubled(settings).By(replay.Rebase).Saying("as a hook")),
		// A baseline would turn these installs into upgrades, and so skip their hooks.
		replay.Helm3("duplicates-in-an-atomic-install",
			doubled("ServiceAccount/runner").By("create"),
			doubled("Deployment/api").By("create")),
		replay.Helm3("hook-doubles-an-object-in-an-install", doubled(settings).By("create").Saying("as a hook")),
		replay.Helm3("duplicate-custom-resource", doubled("Gadget/main").By("baseline", "create Secret/shop.v1")),

		// Server-side apply takes the second copy in its stride.
		replay.Helm4("differing-duplicates-under-apply", differing),
	)
}
