package storage_test

import (
	"testing"

	"github.com/unsnag/unsnag/job/internal/replay"
)

func TestRecordsElsewhere(t *testing.T) {
	const code = "records-elsewhere"

	replay.Check(t,
		// The newest revision arrives first, and the old records go last.
		replay.Helm3("records-in-another-namespace",
			replay.Blocked(code, "Secret/shop.v2").Needs("takeover=Secret/shop.v2").By(
				"create", "create Secret/shop.v1", "patch ConfigMap/settings", "patch Service/retired",
				"delete Secret/shop.v1", "delete").Advising("--allow takeover")),
		replay.Helm4("twin-shares-a-cluster-role",
			replay.Blocked("ownership", "ClusterRole/$NS").Needs("takeover=ClusterRole/$NS").
				By("patch Secret/shop.v1", "patch")),

		replay.Helm4("twin-in-another-namespace"),
	)
}
