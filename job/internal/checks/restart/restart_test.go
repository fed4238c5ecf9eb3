package restart_test

import (
	"testing"

	"github.com/unsnag/unsnag/job/internal/replay"
)

const db = "StatefulSet/db"

func TestMisfits(t *testing.T) {
	recreated := replay.Repairable("immutable-field", db).At("spec.volumeClaimTemplates").
		By("delete", "create", "await-owner Pod/", replay.WayBack).Saying("creates the claims data-db-0")
	restart := replay.Blocked("needs-restart", db)

	replay.Check(t,
		// The staging passes --allow all.
		replay.Helm3("claim-template-added", recreated,
			restart.Needs("restart="+db).By("evict Pod/db-0", "evict Pod/db-1").Saying("lack the volume")),
		replay.Helm4("budget-allows-no-restart", recreated, restart.Advising("disruption budget", "Pod/db-0")),
	)
}

func TestStuck(t *testing.T) {
	stuck := replay.Blocked("stuck-rollout", db).Needs("restart="+db).Saying("Pod/db-1", "CrashLoopBackOff")

	replay.Check(t,
		replay.Helm3("rollout-is-stuck",
			stuck.By("patch", "evict Pod/db-1", "baseline", "create Secret/shop.v3", "patch Secret/shop.v2")),
		replay.Helm4("rollout-is-stuck", stuck.By("patch", "own", "evict Pod/db-1")),
		replay.Helm4("first-template-is-broken", replay.Warning("stuck-rollout", db).Advising("Delete that pod")),

		replay.Helm3("parallel-rollout-is-broken"),
	)
}
