package job_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/unsnag/unsnag/job"
	"github.com/unsnag/unsnag/job/internal/replay"
)

const leases = "/apis/coordination.k8s.io/v1/namespaces/$NS/leases"

// takeLease has another run take the release's Lease, and renew it for the last time at the start of that year.
func takeLease(cluster *replay.Cluster, year string) {
	cluster.Meanwhile(http.MethodPost, leases, `{"metadata": {"name": "unsnag.shop"}, "spec": {
		"holderIdentity": "rival", "leaseDurationSeconds": 30, "renewTime": "`+year+`-01-01T00:00:00.000000Z"}}`)
}

// secondTime picks the request that is the second of its kind, as the first look after a pause is.
func secondTime(line string) func(replay.Request) bool {
	seen := 0
	return func(request replay.Request) bool {
		if request.String() == line {
			seen++
		}
		return seen == 2
	}
}

func TestWaitEndsAtMaxWait(t *testing.T) {
	t.Parallel()
	cluster := replay.Stage(t, "upgrade-is-running", job.Helm3)
	cluster.Config.MaxWait = time.Millisecond

	cluster.Fix().Ends(job.Busy).Fails("--max-wait is 1ms").StoresNothing().
		Finds(replay.Waiting("pending-operation", "Secret/shop.v2"))
}

func TestWaitEndsWithTheWork(t *testing.T) {
	t.Parallel()
	cluster := replay.Stage(t, "changed-job-is-running", job.Helm4)
	cluster.Fix().Ends(job.Busy)

	cluster.Config.MaxWait = time.Minute
	cluster.Before(secondTime("GET jobs/migrate"), func() {
		cluster.Meanwhile(http.MethodDelete, "/apis/batch/v1/namespaces/$NS/jobs/migrate",
			`{"apiVersion": "v1", "kind": "DeleteOptions", "propagationPolicy": "Background"}`)
	})
	cluster.Fix().Ends(job.Healthy).Finds().StoresNothing()
}

func TestRepairsWaitForTheLease(t *testing.T) {
	t.Parallel()
	cluster := replay.Stage(t, adoption, job.Helm3)
	takeLease(cluster, "2999")
	cluster.Plan().Ends(job.Busy).Fails("run rival holds").StoresNothing()
	cluster.Fix().Ends(job.Busy).Fails("run rival holds").StoresNothing().Finds(toAdopt)

	cluster.Config.MaxWait = time.Minute
	cluster.Before(secondTime("GET leases/unsnag.shop"), func() {
		cluster.Meanwhile(http.MethodPatch, leases+"/unsnag.shop", `{"spec": {"holderIdentity": null}}`)
	})
	cluster.Fix().Ends(job.Repaired).Finds(adopted)
}

func TestExpiredLeaseIsTakenOver(t *testing.T) {
	t.Parallel()
	cluster := replay.Stage(t, adoption, job.Helm4)
	takeLease(cluster, "2001")

	cluster.Fix().Ends(job.Repaired).Finds(adopted)
}
