package job_test

import (
	"testing"

	"github.com/unsnag/unsnag/job"
	"github.com/unsnag/unsnag/job/internal/replay"
)

// interrupted returns a cluster on which a run has deleted a ConfigMap, and lost the server before it could create it.
func interrupted(t *testing.T) (cluster *replay.Cluster, journal string) {
	t.Helper()
	t.Parallel()
	cluster = replay.Stage(t, "immutable-configmap-changes", job.Helm3)
	cluster.Config.Allow = []string{"recreate"}
	cluster.Intercept = replay.AnswerWrite("POST configmaps/paint", replay.NoVerdict())
	cut := cluster.Fix().Ends(job.Failed).Changes("DELETE configmaps/paint", "POST configmaps/paint")

	// What was begun is finished without being asked for again.
	cluster.Intercept, cluster.Config.Allow = nil, nil
	return cluster, "Secret/unsnag.shop." + cut.Run
}

func TestInterruptedRepairIsFinishedByTheNextRun(t *testing.T) {
	cluster, journal := interrupted(t)

	cluster.Plan().Ends(job.Repairable).StoresNothing().
		Finds(replay.Repairable("interrupted-run", journal).By("create ConfigMap/paint"))
	cluster.Fix().Ends(job.Repaired).Changes("POST configmaps/paint", "PATCH configmaps/paint").
		Finds(replay.Repaired("interrupted-run", journal).Saying("delete it and create it again"))
	cluster.Fix().Ends(job.Healthy).Finds().StoresNothing()
}

func TestInterruptedRepairIsFinishedWithoutAChart(t *testing.T) {
	cluster, journal := interrupted(t)
	cluster.AddFile("Chart.yaml", "not a chart")

	cluster.Fix().Ends(job.Invalid).Changes("POST configmaps/paint", "PATCH configmaps/paint").
		Finds(replay.Repaired("interrupted-run", journal))
}
