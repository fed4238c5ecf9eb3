package flux_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/unsnag/unsnag/e2e/internal/doc"
	"github.com/unsnag/unsnag/e2e/internal/proxy"
	"github.com/unsnag/unsnag/e2e/internal/scene"
)

// stopAt holds unsnag's first write that passes the test, before the server sees it.
func (s *stage) stopAt(test func(proxy.Request) bool) (gate *proxy.Gate, reached scene.Claim) {
	gate = s.Proxy.Stop(func(request proxy.Request) bool { return request.IsWrite() && test(request) }, 1, proxy.Before)
	return gate, scene.That("unsnag has reached the write", func() bool { return len(gate.Reached) > 0 })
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

	gate, reached := s.stopAt(writesHelmRelease)
	run := s.start("fix", "--allow=recreate", "--max-wait=0")
	s.Expect(reached)
	letGo()
	s.Expect(s.Exists("Job/migrate"))
	gate.Pass()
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

	gate, reached := s.stopAt(createsDeployment)
	run := s.StartUnsnag(append(s.fromFile("fix"), "--allow=recreate")...)
	s.Expect(reached)
	s.reconcile(helmRelease, false)
	s.Expect(s.Gone("Deployment/web"))
	gate.Pass()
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

func TestMissingRightToSuspendIsFoundBeforeAnyWrite(t *testing.T) {
	s := newStage(t)
	s.stall()
	s.Create(doc.Role("flux").With("rules: [{apiGroups: [helm.toolkit.fluxcd.io, source.toolkit.fluxcd.io], resources: ['*'], verbs: [get]}]"),
		doc.New("v1", "ServiceAccount", "job"), doc.RoleBinding("flux", "Role/flux", "job"), doc.RoleBinding("admin", "ClusterRole/admin", "job"))
	s.Expect(s.May("job", "create", "secrets"))
	s.UseToken(s.Token("job"))

	for _, result := range []*scene.Result{s.plan("--allow=recreate"), s.fix("--allow=recreate")} {
		result.Exits(1).WritesNothing().Mentions("[patch] on helmreleases")
	}
	s.fix("--allow=recreate", "--skip=flux-retry").Exits(0).Finds("immutable-field", scene.Repaired)
	s.Expect(s.hasNewSelector(), s.stalled())
}
