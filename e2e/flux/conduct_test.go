package flux_test

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/unsnag/unsnag/e2e/internal/doc"
	"github.com/unsnag/unsnag/e2e/internal/proxy"
	"github.com/unsnag/unsnag/e2e/internal/scene"
)

// pauseAt holds unsnag's first write that passes the test, before the server sees it, until proceed is closed.
func (s *stage) pauseAt(test func(proxy.Request) bool) (reached scene.Claim, proceed chan<- struct{}) {
	var paused atomic.Bool
	signal := make(chan struct{})
	s.Proxy.SetHook(func(w http.ResponseWriter, r *http.Request, request proxy.Request, next http.Handler) {
		if request.IsWrite() && test(request) && paused.CompareAndSwap(false, true) {
			select {
			case <-signal:
			case <-r.Context().Done():
				return
			}
		}
		next.ServeHTTP(w, r)
	})
	return scene.That("unsnag has reached the write", paused.Load), signal
}

func createsDeployment(request proxy.Request) bool {
	return request.Method == http.MethodPost && strings.HasSuffix(request.Path, "/deployments")
}

func writesHelmRelease(request proxy.Request) bool {
	return strings.Contains(request.Path, "/helmreleases/")
}

func TestRunningOperationIsLeftAlone(t *testing.T) {
	s := newStage(t)
	s.deploy(oldWeb)
	s.push(s.want(newWeb, doc.Job("migrate").Hook("pre-upgrade")))
	s.Expect(s.Exists("Job/migrate"))

	s.plan("--allow=recreate").Exits(4).Finds("flux-busy", scene.Waiting)
	s.fix("--allow=recreate", "--max-wait=1s").Exits(4).WritesNothing()
	waiting := s.start("fix", "--allow=recreate")
	s.Expect(scene.That("unsnag waits", func() bool { return strings.Contains(waiting.Stderr(), "flux-busy") }))
	s.FinishJob("migrate")
	waiting.Wait().Exits(0).Finds("immutable-field", scene.Repaired)
	s.Expect(s.Has(s.RecordRef(3), ".metadata.labels.status", "pending-upgrade"), s.hasNewSelector())
}

func TestOperationThatBeginsAfterThePlanIsLeftAlone(t *testing.T) {
	s := newStage(t)
	s.deploy(oldWeb)
	letGo := s.hold()
	s.push(s.want(newWeb, doc.Job("migrate").Hook("pre-upgrade")))
	s.Expect(s.fails(helmRelease, "dependency"))
	web := s.Same("Deployment/web")

	reached, proceed := s.pauseAt(writesHelmRelease)
	run := s.start("fix", "--allow=recreate", "--max-wait=0")
	s.Expect(reached)
	letGo()
	s.Expect(s.Exists("Job/migrate"))
	close(proceed)
	run.Wait().Exits(4)
	s.Expect(web, s.Has(helmRelease, ".spec.suspend", ""))
}

func TestSuspendedHelmReleaseStaysSuspended(t *testing.T) {
	s := newStage(t)
	s.stall()
	s.Patch("flux", helmRelease, "spec: {suspend: true}")
	generation := s.Keeps(helmRelease, ".metadata.generation")

	s.fix("--allow=recreate", "--only-failed").Healthy()
	s.fix("--allow=recreate").Exits(0).Finds("immutable-field", scene.Repaired)
	s.Expect(generation, s.Has(helmRelease, ".spec.suspend", "true"), s.hasNewSelector())
	s.Patch("flux", helmRelease, "spec: {suspend: null}")
	s.Expect(s.runs(helmRelease, "2.0.0"))
}

func TestStalledHelmReleaseWithNothingToRepairIsNotReset(t *testing.T) {
	s := newStage(t)
	s.stall()
	s.fix().Exits(3).WritesNothing().Mentions("recreate=Deployment/web")
	s.Delete("Deployment/web")
	s.Expect(s.Gone("Deployment/web"))
	s.fix("--only-failed").Exits(0).WritesNothing().Finds("flux-retry", scene.Warning)
	s.Expect(s.stalled())
}

func TestDriftCorrectionDoesNotBringBackTheOldObject(t *testing.T) {
	s := newStage(t)
	s.manifest = s.manifest.Spec("driftDetection: {mode: enabled}")
	s.deploy(oldWeb)
	pods := s.SamePods(1)
	chart := s.want(newWeb)
	s.serveRepository()

	reached, proceed := s.pauseAt(createsDeployment)
	run := s.StartUnsnag(append(s.fromFile("fix"), "--allow=recreate")...)
	s.Expect(reached)
	s.reconcile(helmRelease, false)
	s.Expect(s.Gone("Deployment/web"))
	close(proceed)
	run.Wait().Exits(0).Finds("immutable-field", scene.Repaired)

	s.reconcile(helmRelease, false)
	s.Expect(s.hasNewSelector(), s.Has(helmRelease, ".spec.suspend", ""), s.History("deployed"))
	s.push(chart)
	s.Expect(s.runs(helmRelease, "2.0.0"), pods, s.NoOrphans())
}

func TestRepairThatDriftCorrectionWouldUndoBlocks(t *testing.T) {
	s := newStage(t)
	s.manifest = s.manifest.Spec("driftDetection: {mode: enabled}")
	s.deploy(doc.Job("seed"), red.With("immutable: true"))
	s.FinishJob("seed")
	s.want(doc.Job("seed").Container("image: app:2"), blue.With("immutable: true"))
	s.serveRepository()

	result := s.Unsnag(append(s.fromFile("fix"), "--allow=recreate")...).Exits(3).WritesNothing()
	blocked := 0
	for _, finding := range result.Report.Findings {
		if finding.Code == "flux-drift" && finding.Status == scene.Blocked {
			blocked++
		}
	}
	if blocked != 2 {
		result.Fatalf("%d objects are blocked for drift correction, want the Job and the ConfigMap", blocked)
	}
}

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
			reached, _ := s.pauseAt(at)
			run := s.start("fix", "--allow=recreate")
			s.Expect(reached)
			run.Kill()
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
	s.Proxy.SetHook(func(w http.ResponseWriter, r *http.Request, request proxy.Request, next http.Handler) {
		if request.IsWrite() && request.Method == http.MethodDelete {
			http.Error(w, "refused", http.StatusMethodNotAllowed)
			return
		}
		next.ServeHTTP(w, r)
	})
	s.fix("--allow=recreate").Exits(1)
	s.Expect(s.Has(helmRelease, ".spec.suspend", ""))
}

func TestChangeOfIdentityThatDeletesDataBlocks(t *testing.T) {
	t.Parallel()
	claim := doc.Claim("uploads", "1Gi")
	for name, change := range map[string]string{
		"chart-name": "{}", "release-name": "releaseName: store",
		"target-namespace": "{releaseName: shop, targetNamespace: $NS-other}", "storage-namespace": "storageNamespace: $NS-other",
	} {
		t.Run(name, func(t *testing.T) {
			s := newStage(t)
			s.Create(append(doc.Storage("1Gi"), doc.New("v1", "Namespace", "$NS-other"))...)
			s.deploy(claim, oldWeb)
			s.Expect(s.Has("PersistentVolumeClaim/uploads", ".status.phase", "Bound"))
			s.manifest = s.manifest.Spec(change)
			folder := s.BuildChart(claim, newWeb)
			if name == "chart-name" {
				s.WriteFile(folder+"/Chart.yaml", "{apiVersion: v2, name: store, version: 2.0.0}")
			}
			s.wantFolder(folder)
			s.serveRepository()

			result := s.Unsnag(s.fromFile("fix")...).Exits(3).WritesNothing().Finds("flux-reinstall", scene.Warning)
			if lost := result.Finding("data-loss", scene.Blocked); lost.Object.Name != "uploads" {
				result.Fatalf("it fears for %s", lost.Object)
			}
			// The Deployment goes with the old release, so its selector is no fault.
			result = s.Unsnag(append(s.fromFile("fix"), "--allow=data-loss")...).Exits(0).WritesNothing()
			if !result.Report.Upgrade.Install {
				result.Fatalf("it foresees an upgrade")
			}
		})
	}
}

func TestChangeOfIdentityPassesOnlyIfItKeepsTheData(t *testing.T) {
	s := newStage(t)
	claim := s.deployWithDatabase(oldWeb)
	web := s.Field("Deployment/web", ".metadata.uid")
	s.manifest = s.manifest.Spec("releaseName: store")
	s.want(doc.StatefulSet("store-db").Claiming("data", "1Gi"))
	s.serveRepository()
	s.Unsnag(s.fromFile("plan")...).Exits(3).Finds("data-loss", scene.Blocked).Mentions("data-db-0")

	letGo := s.hold()
	s.push(s.want(newWeb, database))
	s.Expect(s.fails(helmRelease, "dependency"))
	s.fix().Exits(0).WritesNothing().Finds("flux-reinstall", scene.Warning)
	letGo()
	s.Expect(s.runs(helmRelease, "3.0.0"), claim, s.hasNewSelector())
	if s.Field("Deployment/web", ".metadata.uid") == web {
		t.Error("Flux did not reinstall")
	}
}
