package repair_test

import (
	"net/http"
	"testing"

	"github.com/unsnag/unsnag/job"
	"github.com/unsnag/unsnag/job/internal/replay"
)

func TestUndoGoesBackwardsOnce(t *testing.T) {
	cluster := threeDeployed(t)
	fixed := cluster.Fix().Ends(job.Repaired)

	// The undo has a journal of its own, so that the next run would finish it, and deletes that at the end.
	tells(t, cluster.Undo().Ends(job.Repaired).Finds(),
		"journal open 1", "PATCH secrets/shop.v2", "PATCH secrets/shop.v1",
		"journal undone 2", "journal finished 1", "journal deleted")

	cluster.Undo().Ends(job.Healthy).StoresNothing()
	if runs := cluster.Do(job.Runs).Runs; len(runs) != 1 || runs[0].ID != fixed.Run || runs[0].State != "undone" {
		t.Errorf("the runs are %+v, want %s as undone", runs, fixed.Run)
	}
	cluster.Plan().Finds(
		replay.Repairable("several-deployed", "Secret/shop.v1").By("patch"),
		replay.Repairable("several-deployed", "Secret/shop.v2").By("patch"))
}

var notRepainted = replay.Repairable("immutable-field", "ConfigMap/paint").
	At("data.colour", "data.finish").By("delete", "create")

func TestUndoBringsBackADeletedObject(t *testing.T) {
	cluster := repainted(t)
	cluster.Fix().Ends(job.Repaired)

	cluster.Undo().Ends(job.Repaired).Changes(recreation...)
	cluster.Plan().Finds(notRepainted)
}

func TestUndoOfAnInterruptedRun(t *testing.T) {
	cluster := repainted(t)
	cluster.Intercept = replay.AnswerWrite("POST configmaps/paint", replay.NoVerdict())
	cluster.Fix().Ends(job.Failed)
	cluster.Intercept = nil

	cluster.Undo().Ends(job.Repaired).Changes("POST configmaps/paint", "PATCH configmaps/paint")
	cluster.Plan().Finds(notRepainted)
}

func TestUndoOverwritesNoLaterChange(t *testing.T) {
	cluster := repainted(t)
	cluster.Fix().Ends(job.Repaired)
	cluster.Meanwhile(http.MethodPatch, "/api/v1/namespaces/$NS/configmaps/paint",
		`{"metadata": {"labels": {"team": "data"}}}`)

	tells(t, cluster.Undo().Ends(job.Blocked).
		Finds(replay.Blocked("not-undone", "ConfigMap/paint").Advising("Take that change back")))
}

func TestUndoStopsAtALaterRevision(t *testing.T) {
	cluster := repainted(t)
	cluster.Fix().Ends(job.Repaired)
	cluster.Meanwhile(http.MethodPost, "/api/v1/namespaces/$NS/secrets", `{"type": "helm.sh/release.v1",
		"metadata": {"name": "sh.helm.release.v1.shop.v2", "labels": {"owner": "helm", "name": "shop"}}}`)

	tells(t, cluster.Undo().Ends(job.Blocked).
		Finds(replay.Blocked("not-undone", "Secret/shop.v2").Advising("helm rollback")))
}

func TestUndoNeverDeletesACRD(t *testing.T) {
	t.Parallel()
	cluster := replay.Stage(t, "subchart-brings-a-crd", job.Helm3)
	cluster.Fix().Ends(job.Repaired).Changes("POST customresourcedefinitions/gadgets.$NS.test")

	cluster.Undo().Ends(job.Repaired).Changes().Finds(
		replay.Warning("not-undone", "CustomResourceDefinition/gadgets.$NS.test").Saying("never deletes a CRD"))
}
