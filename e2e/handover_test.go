package e2e_test

import (
	"strings"
	"testing"

	"github.com/unsnag/unsnag/e2e/internal/doc"
	"github.com/unsnag/unsnag/e2e/internal/fault"
	"github.com/unsnag/unsnag/e2e/internal/proxy"
	"github.com/unsnag/unsnag/e2e/internal/scene"
)

// noBridge claims that no pod has a label of unsnag's, and that no Service selects one.
func noBridge(s *scene.Scene) scene.Claim {
	return scene.That("no bridge label is left", func() bool {
		var texts []string
		for _, pod := range s.List("Pod") {
			texts = append(texts, s.Field("Pod/"+pod.GetName(), ".metadata.labels"))
		}
		for _, service := range s.List("Service") {
			texts = append(texts, s.Field("Service/"+service.GetName(), ".spec.selector"))
		}
		return !strings.Contains(strings.Join(texts, " "), "unsnag/")
	})
}

// The plan cannot name a pod that is born after it.
func TestPodBornAfterThePlanIsHandedOver(t *testing.T) {
	t.Parallel()
	s := scene.Single(t)
	want := fault.Named("service-follows-a-changed-label").Stage(s)
	gate := s.Proxy.Stop(isDeleteOf("deployments"), 1, proxy.Before)
	fix := s.StartUnsnag(s.Args("fix", "--allow", "recreate")...)
	fix.MustReach(gate)
	gone := "Pod/" + s.List("Pod")[0].GetName()
	s.Delete(gone)
	s.Expect(s.Gone(gone))
	pods := s.SamePods(2)
	gate.Pass()

	fix.Wait().Exits(0).Finds(want.Code, scene.Repaired)
	s.Expect(pods, s.NoOrphans(), s.Count("Pod", 2, "app=shop"), noBridge(s))
}

// One workload is deleted already when the other turns out to have changed.
func TestHandoverOfTwoIsTakenBackIfOneHasChanged(t *testing.T) {
	t.Parallel()
	s := scene.Single(t)
	want := fault.Named("one-service-selects-two-workloads").Stage(s)
	gate := s.Proxy.Stop(isDeleteOf("deployments"), 1, proxy.After)
	fix := s.StartUnsnag(s.Args("fix", "--allow", "recreate")...)
	fix.MustReach(gate)
	s.Edit("StatefulSet/db", "metadata: {labels: {edited: meanwhile}}")
	gate.Pass()

	fix.Wait().Exits(0)
	s.Expect(append(want.Between, noBridge(s), s.Has("StatefulSet/db", ".metadata.labels.edited", "meanwhile"))...)
}

func TestRestartStopsAtAPodThatDoesNotComeBack(t *testing.T) {
	t.Parallel()
	s := scene.Single(t)
	s.RunPods()
	db := doc.StatefulSet("db").Spec("replicas: 2")
	s.Deploy(db)
	s.Expect(s.Has("StatefulSet/db", ".status.readyReplicas", "2"))
	second := s.Same("Pod/db-1")
	s.Incoming(db.Claiming(scene.BrokenVolume, "1Gi"))

	s.Fix("--allow", "recreate,restart").Exits(1).Mentions("Pod/db-0 was evicted, and has not come back", "CrashLoopBackOff")
	s.Expect(second, noOpenJournal(s))
}

func TestFailedUpgradeRollsBackAfterARecreate(t *testing.T) {
	t.Parallel()
	s := scene.Single(t)
	old := doc.Deployment("api").Spec("replicas: 0") // Helm waits for pods, and none starts here
	s.Deploy(old)
	s.Incoming(old.Selecting("{app: shop}").Container("image: app:2"), doc.FailingHook())
	s.Fix("--allow", "recreate", "--skip", "hook-rejected").Exits(0)
	flag := "--atomic"
	if s.Helm4() {
		flag = "--rollback-on-failure"
	}
	s.Upgrade(flag).Fails("has been rolled back")
	s.Expect(s.Has("Deployment/api", doc.Image, "app:1"), s.History("superseded", "superseded", "failed", "deployed"))
	s.Helm("history", s.Release).Exits(0).Mentions("unsnag: the code of revision 1")
}
