package storage_test

import (
	"testing"

	"github.com/unsnag/unsnag/job/internal/replay"
)

func TestUninstallLeftovers(t *testing.T) {
	const code = "uninstall-leftovers"

	replay.Check(t,
		replay.Helm4("uninstall-missed-objects",
			replay.Repairable(code, "Deployment/api").By("delete").Saying("revision 2 lacks it"),
			replay.Repairable(code, "Service/api").By("delete"),
			replay.Warning(code, "Secret/login").Advising("data may go with it")),
		replay.Helm4("uninstall-missed-only-data",
			replay.Warning(code, "PersistentVolumeClaim/files").Advising("data may go with it"),
			replay.Warning(code, "Role/issuer").Advising("a Secret would go with it")),

		replay.Helm4("clean-uninstall-kept-objects"),
	)
}
