package repair_test

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/unsnag/unsnag/job"
	"github.com/unsnag/unsnag/job/internal/replay"
)

// repainted returns a cluster whose one repair deletes a ConfigMap, creates it again, and restores its field managers.
func repainted(t *testing.T) *replay.Cluster {
	t.Helper()
	t.Parallel()
	cluster := replay.Stage(t, "immutable-configmap-changes", job.Helm4)
	cluster.Config.Allow = []string{"recreate"}
	return cluster
}

// records is the path of a release record, but for its revision.
const records = "/api/v1/namespaces/$NS/secrets/sh.helm.release.v1.shop"

var recreation = []string{"DELETE configmaps/paint", "POST configmaps/paint", "PATCH configmaps/paint"}

// threeDeployed returns a cluster with two repairs, each of which patches one release record.
func threeDeployed(t *testing.T) *replay.Cluster {
	t.Helper()
	t.Parallel()
	return replay.Stage(t, "three-deployed", job.Helm3)
}

func TestWritesAreMadeUnderTheLease(t *testing.T) {
	fixed := repainted(t).Fix().Ends(job.Repaired).Changes(recreation...)

	holder := ""
	for _, call := range fixed.Calls {
		if call.IsLease() && call.Persists() {
			holder = call.Holder()
		} else if call.Persists() && holder != fixed.Run {
			t.Errorf("%s was sent while the Lease was held by %q", call, holder)
		}
	}
	if holder != "" {
		t.Errorf("the Lease is left to %s", holder)
	}
}

func TestDeletesComeLast(t *testing.T) {
	t.Parallel()
	cluster := replay.Stage(t, "install-with-hooks-reselects-a-workload", job.Helm3)
	cluster.Config.Allow = []string{"recreate"}

	// The adoption comes first. The pods get their labels while no controller can react to that.
	cluster.Fix().Ends(job.Repaired).Changes(
		"PATCH deployments/api",
		"DELETE deployments/api", "PATCH replicasets/api-*", "PATCH pods/api-*",
		"POST deployments/api", "PATCH deployments/api")
}

func TestNewBaselineExistsBeforeTheOldIsSuperseded(t *testing.T) {
	t.Parallel()
	replay.Stage(t, "resource-becomes-a-hook", job.Helm4).Fix().Ends(job.Repaired).
		Changes("POST secrets/shop.v2", "PATCH secrets/shop.v1")
}

// deleteOptions is the part of a DELETE's body that makes it safe.
type deleteOptions struct {
	PropagationPolicy string
	Preconditions     struct{ UID, ResourceVersion string }
}

func TestWorkloadIsDeletedOnlyAsItWasRead(t *testing.T) {
	t.Parallel()
	cluster := replay.Stage(t, "selector-loses-a-label", job.Helm4)
	cluster.Config.Allow = []string{"recreate"}
	calls := cluster.Fix().Ends(job.Repaired).Calls

	at := slices.IndexFunc(calls, func(call replay.Call) bool {
		return call.IsWrite() && call.String() == "DELETE deployments/api"
	})
	if at < 0 {
		t.Fatal("the Deployment was not deleted")
	}
	var got deleteOptions
	if err := json.Unmarshal(calls[at].Body, &got); err != nil {
		t.Fatal(err)
	}
	read := replay.Metadata(lastRead(t, calls[:at], "deployments/api"))
	want := deleteOptions{PropagationPolicy: "Orphan"}
	want.Preconditions.UID, want.Preconditions.ResourceVersion = string(read.UID), read.ResourceVersion
	if got != want {
		t.Errorf("it was deleted with %+v, want %+v", got, want)
	}
	if !slices.ContainsFunc(calls[:at], func(call replay.Call) bool {
		return call.IsDryRun() && call.Method == http.MethodPost && strings.HasPrefix(call.Target(), "deployments/")
	}) {
		t.Error("the server had not judged the replacement")
	}
}

func TestPatchCarriesTheVersionThatWasRead(t *testing.T) {
	calls := threeDeployed(t).Fix().Ends(job.Repaired).Changes("PATCH secrets/shop.v1", "PATCH secrets/shop.v2").Calls

	for at, call := range calls {
		if !call.IsWrite() || call.IsJournal() {
			continue
		}
		read := replay.Metadata(lastRead(t, calls[:at], call.Target())).ResourceVersion
		if sent := replay.Metadata(call.Body).ResourceVersion; sent == "" || sent != read {
			t.Errorf("%s has the resourceVersion %q, want %q", call, sent, read)
		}
	}
}

func lastRead(t *testing.T, calls []replay.Call, target string) []byte {
	t.Helper()
	for _, call := range slices.Backward(calls) {
		if call.String() == "GET "+target {
			return call.Answer.Body
		}
	}
	t.Fatalf("%s was written without being read", target)
	return nil
}

func TestPatchThatLosesARaceIsSentAgain(t *testing.T) {
	cluster := threeDeployed(t)
	cluster.Before(replay.Write("PATCH secrets/*.v2"), func() {
		cluster.Meanwhile(http.MethodPatch, records+".v2", `{"metadata": {"annotations": {"backup": "done"}}}`)
	})

	fixed := cluster.Fix().Ends(job.Repaired).Changes("PATCH secrets/shop.v1", "PATCH secrets/shop.v2")
	if !slices.ContainsFunc(fixed.Calls, replay.Call.LostARace) {
		t.Error("the server took a patch that was made for an older version")
	}
}

func TestEachRepairGetsAnEvent(t *testing.T) {
	var events []string
	for _, call := range threeDeployed(t).Fix().Ends(job.Repaired).Calls {
		if call.String() == "POST events" {
			events = append(events, string(call.Body))
		}
	}

	if len(events) != 2 || !strings.Contains(events[0]+events[1], "several-deployed: mark revision 2 superseded") {
		t.Errorf("the Events are %q, want one for each of the two revisions", events)
	}
}
