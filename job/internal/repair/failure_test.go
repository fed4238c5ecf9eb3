package repair_test

import (
	"context"
	"net/http"
	"strings"
	"testing"

	"github.com/unsnag/unsnag/job"
	"github.com/unsnag/unsnag/job/internal/replay"
)

func TestRefusedRepairIsTakenBack(t *testing.T) {
	cluster := repainted(t)
	cluster.Intercept = func(request replay.Request) *replay.Answer {
		if replay.Write("POST configmaps/paint")(request) && !strings.Contains(string(request.Body), `"immutable":true`) {
			return replay.Denial()
		}
		return nil
	}

	// The second create is that of the ConfigMap as it was.
	tells(t, cluster.Fix().Ends(job.Failed).Fails("not today"),
		"journal open 1", "DELETE configmaps/paint", "POST configmaps/paint",
		"POST configmaps/paint", "PATCH configmaps/paint", "journal finished 0", "journal deleted")

	cluster.Intercept = nil
	cluster.Plan().Finds(notRepainted)
}

// The write may have been made, so taking the repair back could be wrong too.
func TestJournalStaysOpenWithoutAVerdict(t *testing.T) {
	cluster := repainted(t)
	cluster.Intercept = replay.AnswerWrite("POST configmaps/paint", replay.NoVerdict())

	tells(t, cluster.Fix().Ends(job.Failed), "journal open 1", "DELETE configmaps/paint", "POST configmaps/paint")
}

func TestStoppedRunFinishesTheRepairInHand(t *testing.T) {
	tells(t, fixUntil(repainted(t), "DELETE configmaps/paint").Ends(job.Failed),
		"journal open 1", "DELETE configmaps/paint", "POST configmaps/paint", "PATCH configmaps/paint", "journal finished 1")
}

func TestStoppedRunBeginsNoFurtherRepair(t *testing.T) {
	tells(t, fixUntil(threeDeployed(t), "PATCH secrets/*.v1").Ends(job.Failed),
		"journal open 1", "PATCH secrets/shop.v1", "journal finished 1")
}

// fixUntil tells the run to stop, as SIGTERM does, while the write is on its way.
func fixUntil(cluster *replay.Cluster, write string) replay.Result {
	stopped, stop := context.WithCancel(context.Background())
	defer stop()
	cluster.Before(replay.Write(write), stop)
	return cluster.Do(func(_ context.Context, config job.Config) *job.Report { return job.Fix(stopped, config) })
}

func TestWritesStopWhenTheLeaseIsLost(t *testing.T) {
	cluster := threeDeployed(t)
	lost := false
	cluster.Intercept = func(request replay.Request) *replay.Answer {
		lost = lost || replay.Write("PATCH secrets/*.v1")(request)
		if lost && request.IsLease() {
			return replay.Found(`{"spec": {"holderIdentity": "rival"}}`)
		}
		return nil
	}

	cluster.Fix().Ends(job.Busy).Fails("Lease was lost").Changes("PATCH secrets/shop.v1")
}

func TestChangedRecordEndsThePlan(t *testing.T) {
	cluster := threeDeployed(t)
	cluster.Before(replay.Write("PATCH secrets/*.v1"), func() {
		cluster.Meanwhile(http.MethodPatch, records+".v3", `{"metadata": {"labels": {"touched": "by-helm"}}}`)
	})

	// The second repair is announced, withdrawn, and made only once a new plan has confirmed it.
	tells(t, cluster.Fix().Ends(job.Repaired),
		"journal open 1", "PATCH secrets/shop.v1", "journal open 2", "journal finished 1",
		"journal open 2", "PATCH secrets/shop.v2", "journal finished 2")
}
