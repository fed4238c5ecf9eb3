package flux_test

import (
	"net/http"
	"strings"
	"syscall"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unsnag/unsnag/e2e/internal/proxy"
	"github.com/unsnag/unsnag/e2e/internal/scene"
)

func TestKilledRunIsFinishedByTheNext(t *testing.T) {
	t.Parallel()
	for name, at := range map[string]func(proxy.Request) bool{
		"while-recreating": createsDeployment,
		"before-resuming": func(request proxy.Request) bool {
			return writesHelmRelease(request) && strings.Contains(string(request.Body), "resetAt")
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStage(t)
			s.stall()
			pods := s.SamePods(1)
			if name == "before-resuming" {
				s.Edit(helmRelease, "metadata: {managedFields: [{}]}") // as some tools do
			}
			gate, reached := s.stopAt(at)
			run := s.start("fix", "--allow=recreate")
			s.Expect(reached)
			run.Kill()
			gate.Drop()
			s.Proxy.SetHook(nil)
			s.Expect(s.Has(helmRelease, ".spec.suspend", "true"))
			for _, lease := range s.List("Lease") {
				s.Delete("Lease/" + lease.GetName()) // spares the wait for it to expire
			}

			s.fix("--allow=recreate", "--only-failed").Exits(0)
			s.Expect(s.runs(helmRelease, "2.0.0"), pods, s.NoOrphans())
		})
	}
}

func TestFailedRunResumesTheHelmRelease(t *testing.T) {
	s := newStage(t)
	s.stall()
	deletes := func(request proxy.Request) bool {
		return request.IsWrite() && request.Method == http.MethodDelete && strings.Contains(request.Path, "/deployments/")
	}
	s.Proxy.SetHook(proxy.Where(deletes, proxy.Status(http.StatusMethodNotAllowed, metav1.StatusReasonMethodNotAllowed)))
	s.fix("--allow=recreate").Exits(1).Mentions("suspended for the repairs")
	s.Expect(s.Has(helmRelease, ".spec.suspend", ""))
}

func TestTerminatedRunResumesTheHelmRelease(t *testing.T) {
	s := newStage(t)
	s.stall()
	gate, reached := s.stopAt(createsDeployment)
	run := s.start("fix", "--allow=recreate")
	s.Expect(reached)
	s.Must(run.Cmd.Process.Signal(syscall.SIGTERM))
	gate.Pass()
	run.Wait().Finds("flux-retry", scene.Repaired)
	s.Expect(s.runs(helmRelease, "2.0.0"))
}

func TestFinishingAFailedRunsRepairResetsTheHelmRelease(t *testing.T) {
	s := newStage(t)
	claim := s.deployWithDatabase()
	s.push(s.want(database.Claiming("data", "3Gi")))
	s.Expect(s.stalled())
	// A page is no verdict, so the repair is not taken back and its journal stays open.
	deletes := func(request proxy.Request) bool {
		return request.IsWrite() && request.Method == http.MethodDelete && strings.Contains(request.Path, "/statefulsets/")
	}
	s.Proxy.SetHook(proxy.Where(deletes, proxy.Page(http.StatusMethodNotAllowed)))
	s.fix("--allow=recreate").Exits(1)
	s.Expect(s.Has(helmRelease, ".spec.suspend", ""), s.stalled())

	s.Proxy.SetHook(nil)
	s.fix("--allow=recreate", "--only-failed").Exits(0).Mentions("finish what it had in hand").Finds("flux-retry", scene.Repaired)
	s.Expect(s.runs(helmRelease, "2.0.0"), claim)
}
