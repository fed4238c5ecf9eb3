package pods_test

import (
	"testing"

	"github.com/unsnag/unsnag/job/internal/replay"
)

func TestReplicasReset(t *testing.T) {
	kept := replay.Repairable("replicas-reset", "StatefulSet/db").Saying("from 3 to 1", "autoscaler")

	replay.Check(t,
		replay.Helm3("replicas-leave-the-chart", kept.By(replay.Rebase)),
		replay.Helm4("replicas-leave-the-chart", kept.By("own")),
		// Helm sends the null whatever the baseline says, so no repair keeps the count.
		replay.Helm3("replicas-rendered-as-null",
			replay.Warning("replicas-reset", "Deployment/api").Saying("from 2 to 1").Advising("Set the count")),

		// Here the workload is scaled, and no chart has ever set the count.
		replay.Both("fields-added-by-others"),
	)
}
