package storage_test

import (
	"testing"
	"time"

	"github.com/unsnag/unsnag/job"
	"github.com/unsnag/unsnag/job/internal/replay"
)

func markedFailed(record, status string) replay.Finding {
	return replay.Repairable("pending-operation", record).By("patch").Saying("was left "+status, "failed")
}

func TestPendingOperation(t *testing.T) {
	hookRuns := replay.Waiting("pending-operation", "Secret/shop.v2").
		Saying("Job/migrate is still running after").Advising("--stale-after")

	replay.Check(t,
		replay.Helm4("killed-upgrade",
			markedFailed("Secret/shop.v2", "pending-upgrade"),
			replay.Repairable("failed-leftovers", "Service/trial").
				By("baseline", "create Secret/shop.v3", "patch Secret/shop.v1")),
		replay.Helm3("killed-upgrade-in-configmaps",
			markedFailed("ConfigMap/shop.v2", "pending-upgrade"),
			replay.Repairable("failed-leftovers", "Role/trial").
				By("baseline", "create ConfigMap/shop.v3", "patch ConfigMap/shop.v1")),
		replay.Helm3("killed-install",
			markedFailed("Secret/shop.v1", "pending-install"),
			replay.Warning("install-hooks-skipped", "Secret/shop.v1").Saying("doc-2.yaml")),
		replay.Helm4("pending-rollback", markedFailed("Secret/shop.v2", "pending-rollback")),
		replay.Helm3("uninstalling",
			markedFailed("Secret/shop.v1", "uninstalling").Saying("has no deployed releases", "meant to uninstall")),
		replay.Helm4("unknown-status", markedFailed("Secret/shop.v1", "unknown")),
		replay.Helm3("pending-record-is-immutable",
			markedFailed("Secret/shop.v2", "pending-upgrade").By("delete", "create")),

		replay.Helm4("upgrade-is-running", hookRuns),
		replay.Helm3("hook-of-a-dead-upgrade-is-running", hookRuns),

		replay.Helm4("failed-rollback-from-a-killed-upgrade"),
	)
}

// The silence goes by the server's clock, so this holds however old the recording is.
func TestOperationIsAliveUntilStaleAfter(t *testing.T) {
	t.Parallel()
	cluster := replay.Stage(t, "pending-rollback", job.Helm3)
	cluster.Config.StaleAfter = time.Hour

	cluster.Fix().Ends(job.Busy).StoresNothing().Finds(
		replay.Waiting("pending-operation", "Secret/shop.v2").Saying("silent for", "1h0m0s").Advising("--stale-after"))
}
