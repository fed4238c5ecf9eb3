package e2e_test

import (
	"fmt"
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/unsnag/unsnag/e2e/internal/doc"
	"github.com/unsnag/unsnag/e2e/internal/fault"
	"github.com/unsnag/unsnag/e2e/internal/proxy"
	"github.com/unsnag/unsnag/e2e/internal/scene"
	"github.com/unsnag/unsnag/e2e/internal/tools"
)

// interrupted has a fault for each finding that has a repair, and more where that repair takes several forms.
// Without E2E_KILL=all only the first is interrupted.
var interrupted = []string{
	"selector-gains-a-label", "statefulset-selector-changes", "daemonset-selector-changes", "volumes-grow", "secret-changes-type",
	"binding-moves-to-a-new-role", "finished-job-changes", "renamed-service-wants-its-node-port",
	"secret-dropped-and-still-read",
	"pending-rollback", "newest-record-is-not-base64", "name-label-is-wrong", "three-deployed", "uninstalled-at-v10", "storage-lost",
	"deployment-without-a-selector", "empty-cluster-ip", "failed-upgrade-left-objects-and-fields", "differing-duplicates-in-an-upgrade",
	"workload-created-by-hand", "object-of-a-live-release", "dropped-object-has-a-new-owner", "atomic-install-over-an-object", "chart-creates-its-namespace",
	"fields-changed-with-kubectl", "value-edited-over-value-from", "container-port-gains-udp", "string-data-key-dropped",
	"replicas-leave-the-chart", "data-block-dropped", "hook-left-by-a-success", "resource-becomes-a-hook",
	"subchart-brings-a-crd", "resource-needs-the-newer-crd", "stored-version-dropped", "crd-moves-out-of-templates",
	"uninstall-missed-a-failed-revision", "records-in-another-namespace", "moved-release-leaves-an-object",
	"ingress-is-renamed", "route-moves-to-an-earlier-ingress", "webhook-fails-open-too-late", "hook-needs-an-account-of-the-chart",
	"service-follows-a-changed-label", "one-service-selects-two-workloads", "policies-select-a-changed-label",
	"renamed-service-wants-its-ip", "claim-template-added", "rollout-is-stuck",
}

// Each repair is first made with the reply to every write dropped, which counts its writes. The cluster after one write is the
// cluster before the next, so undo and the next run both meet every state.
func TestKilledAnywhere(t *testing.T) {
	t.Parallel()
	names := interrupted[:1]
	if os.Getenv("E2E_KILL") == "all" {
		names = interrupted
	}
	var repairs, dropped, kills atomic.Int64
	t.Cleanup(func() {
		fmt.Printf("%d repairs, %d dropped replies, %d kills\n", repairs.Load(), dropped.Load(), kills.Load())
	})
	for i, name := range names {
		f := fault.Named(name)
		helms := slices.DeleteFunc(tools.Helms(), func(helm tools.Helm) bool { return !f.AppliesTo(t, helm) })
		if len(helms) == 0 {
			continue
		}
		// The Lease and the Events are the same for every repair, so only the first is interrupted at those too.
		writes := proxy.Request.IsWrite
		if i == 0 {
			writes = proxy.Request.Persists
		}
		stage := func(t *testing.T) (*scene.Scene, fault.Want) {
			s, want := f.Prepare(t, helms[i%len(helms)])
			s.Expect(s.Settled())
			return s, want
		}
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, want := stage(t)
			count := dropEveryReply(s, want, writes)
			repairs.Add(1)
			dropped.Add(count)
			for nth := 1; nth <= int(count); nth++ {
				for moment, kill := range map[string]killing{"before": killBeforeThenUndo, "after": killAfterThenFix} {
					t.Run(fmt.Sprint(moment, "-", nth), func(t *testing.T) {
						t.Parallel()
						s, want := stage(t)
						if kill(s, want, writes, nth) {
							kills.Add(1)
						}
					})
				}
			}
		})
	}
}

// A killing strikes a run at its nth write, and checks the recovery. It returns false if this run has fewer writes, as one
// does that renews its Lease less often.
type killing func(s *scene.Scene, want fault.Want, writes func(proxy.Request) bool, nth int) bool

func killFix(s *scene.Scene, gate *proxy.Gate) bool {
	_, reached := s.StartUnsnag(s.Args("fix")...).KillAt(gate)
	s.ExpireLeases()
	return reached
}

func killBeforeThenUndo(s *scene.Scene, want fault.Want, writes func(proxy.Request) bool, nth int) bool {
	plan, before, held := s.Plan().Exits(0), releaseState(s), belongings(s, want)
	if !killFix(s, s.Proxy.Stop(writes, nth, proxy.Before)) {
		return false
	}
	if len(journals(s)) > 0 {
		s.Undo().Exits(0)
	}
	s.Expect(s.NoOrphans(), noOpenJournal(s), noBridge(s))
	if slices.ContainsFunc(plan.Report.Findings, func(f scene.Finding) bool { return f.Repair.Irreversible != "" }) {
		s.Expect(nothingLost(s, held))
		s.Fix().Exits(0)
		return true
	}
	s.Expect(stateIs(s, before), nothingLost(s, held))
	// It may find more, since undo stays the field manager of what it puts back.
	again := s.Plan().Exits(0)
	for _, finding := range plan.Report.Findings {
		again.Finds(finding.Code, finding.Status)
	}
	return true
}

func killAfterThenFix(s *scene.Scene, want fault.Want, writes func(proxy.Request) bool, nth int) bool {
	held := belongings(s, want)
	if !killFix(s, s.Proxy.Stop(writes, nth, proxy.After)) {
		return false
	}
	s.Fix().Exits(0)
	upgrades(s, want, held)
	return true
}

func dropEveryReply(s *scene.Scene, want fault.Want, writes func(proxy.Request) bool) int64 {
	var count atomic.Int64
	held := belongings(s, want)
	s.Proxy.SetHook(proxy.Where(writes, proxy.AtFirst(func(_ http.ResponseWriter, r *http.Request, _ proxy.Request, next http.Handler) {
		proxy.Record(r, next)
		count.Add(1)
		panic(http.ErrAbortHandler)
	})))
	if fix := s.Fix().Exits(0).Finds(want.Code, scene.Repaired); count.Load() == 0 {
		fix.Fatalf("the repair writes nothing")
	}
	s.Expect(leaseIsFree(s))
	upgrades(s, want, held)
	return count.Load()
}

// upgrades asserts all that holds after a repair that nothing disturbed.
func upgrades(s *scene.Scene, want fault.Want, held []string) {
	s.T.Helper()
	held = slices.DeleteFunc(held, func(item string) bool { return item == want.Drops })
	s.Expect(append(want.Between, nothingLost(s, held), noOpenJournal(s), noBridge(s))...)
	s.Upgrade("--disable-openapi-validation").Exits(0)
	s.Expect(want.After...)
}

// belongings names the objects and their data keys, and pods and claims by identity. It leaves out what repairs remove by design:
// Jobs with their pods, hooks, restarted pods, and a renamed Service, whose tests say what must hold.
func belongings(s *scene.Scene, want fault.Want) []string {
	kinds := []string{"Secret", "ConfigMap", "Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "RoleBinding", "PersistentVolumeClaim"}
	if !want.Restarts {
		kinds = append(kinds, "Pod")
	}
	var held []string
	for _, kind := range kinds {
		for _, obj := range s.List(kind, "!job-name", "!unsnag/release") {
			ref := kind + "/" + obj.GetName()
			if kind == "Pod" || kind == "PersistentVolumeClaim" {
				ref += fmt.Sprint(" ", obj.GetUID(), " ", obj.GetDeletionTimestamp())
			}
			held = append(held, ref)
			data, _ := obj.Object["data"].(map[string]any)
			for key := range maps.Keys(data) {
				held = append(held, ref+" key "+key)
			}
		}
	}
	return held
}

func nothingLost(s *scene.Scene, held []string) scene.Claim {
	return func() error {
		now := belongings(s, fault.Want{})
		if lost := slices.DeleteFunc(slices.Clone(held), func(item string) bool { return slices.Contains(now, item) }); len(lost) > 0 {
			return fmt.Errorf("lost %q", lost)
		}
		return nil
	}
}

func isDeleteOf(resource string) func(proxy.Request) bool {
	return func(r proxy.Request) bool {
		return r.IsWrite() && r.Method == http.MethodDelete && strings.Contains(r.Path, "/"+resource+"/")
	}
}

func TestKilledWithoutAWorkloadThenAnotherChart(t *testing.T) {
	t.Parallel()
	old := doc.Deployment("api").Spec("replicas: 2")
	for name, next := range map[string]doc.Doc{"the-old-one": old, "a-third-selector": old.Selecting("{app: api, tier: back}"), "no-workload": doc.Role("api")} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := scene.Single(t)
			s.Flags = []string{"--allow", "recreate"}
			s.Deploy(old)
			pods := s.SamePods(2)
			s.Incoming(old.Selecting("{app: api, instance: shop}"))
			gate := s.Proxy.Stop(isDeleteOf("deployments"), 1, proxy.After)
			s.StartUnsnag(s.Args("fix")...).KillAt(gate)
			s.Expect(s.Gone("Deployment/api"), pods)
			s.ExpireLeases()

			s.Incoming(next)
			s.Fix().Exits(0)
			s.Expect(s.Exists("Deployment/api"), pods, s.NoOrphans(), noOpenJournal(s))
			s.Upgrade().Exits(0)
			s.Expect(s.NoOrphans(), scene.That("the first run's label is gone", func() bool {
				return s.Field("Deployment/api", ".spec.template.metadata.labels.instance") == ""
			}))
			s.Fix().Exits(0).WritesNothing()
		})
	}
}

// The one test in which a Lease runs out by itself. A chart that cannot be found must not keep the workload from coming back.
func TestKilledRunIsFinishedOnceItsLeaseRunsOut(t *testing.T) {
	t.Parallel()
	s := scene.Single(t)
	want := fault.Named("selector-value-changes").Stage(s)
	s.Flags = []string{"--allow", want.Needs}
	gate := s.Proxy.Stop(isDeleteOf("deployments"), 1, proxy.After)
	s.StartUnsnag(s.Args("fix")...).KillAt(gate)
	s.Fix("--max-wait=0").Exits(4).WritesNothing()
	s.Chart += "-missing"
	s.Fix().Exits(2)
	s.Expect(append(want.Between, noOpenJournal(s))...)
}

func TestKilledRunDoesNotBringBackAWorkloadThatHelmHasDeletedSince(t *testing.T) {
	t.Parallel()
	settings, db := doc.ConfigMap("settings", "{colour: red}"), doc.StatefulSet("db")
	for name, byHelm := range map[string]func(*scene.Scene){
		"dropped":     func(s *scene.Scene) { s.Deploy(settings) },
		"uninstalled": func(s *scene.Scene) { s.Helm("uninstall", s.Release, "--keep-history").Exits(0) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := scene.Single(t)
			s.Deploy(settings, db)
			s.Expect(s.Count("Pod", 1))
			s.Incoming(settings, db.Selecting("{app: db, tier: data}"))
			gate := s.Proxy.Stop(isDeleteOf("statefulsets"), 1, proxy.Before)
			s.StartUnsnag(s.Args("fix", "--allow", "recreate")...).KillAt(gate)
			s.ExpireLeases()
			byHelm(s)
			s.Expect(s.Count("Pod", 0))

			s.Incoming(settings)
			s.Fix().Exits(0)
			s.Expect(s.Gone("StatefulSet/db"), noOpenJournal(s))
			s.Upgrade().Exits(0)
		})
	}
}

func TestKilledRunBringsBackAWorkloadWhosePodsHaveDied(t *testing.T) {
	t.Parallel()
	s, db := scene.Single(t), doc.StatefulSet("db")
	s.Deploy(db)
	s.Expect(s.Count("Pod", 1))
	s.Incoming(db.Selecting("{app: db, tier: data}"))
	gate := s.Proxy.Stop(isDeleteOf("statefulsets"), 1, proxy.After)
	s.StartUnsnag(s.Args("fix", "--allow", "recreate")...).KillAt(gate)
	s.ExpireLeases()
	s.Expect(s.Gone("StatefulSet/db"))
	s.Delete("Pod/db-0")

	s.Fix().Exits(0)
	s.Expect(s.Exists("StatefulSet/db"), s.Count("Pod", 1))
}

func TestTerminatedRunFinishesTheStepInHand(t *testing.T) {
	t.Parallel()
	s := scene.Single(t)
	want := fault.Named("selector-value-changes").Stage(s)
	s.Flags = []string{"--allow", want.Needs}
	held, gate := belongings(s, want), s.Proxy.Stop(isDeleteOf("deployments"), 1, proxy.After)
	fix := s.StartUnsnag(s.Args("fix")...)
	fix.MustReach(gate)
	s.Must(fix.Cmd.Process.Signal(syscall.SIGTERM))
	gate.Pass()

	ended := fix.Wait().Exits(1)
	if last := ended.Logs[len(ended.Logs)-1]; last.Outcome != "error" || ended.Report.Undo == "" {
		ended.Fatalf("want the outcome as the last event, and an undo command")
	}
	s.Expect(append(want.Between, leaseIsFree(s))...)
	s.Fix("--max-wait=0").Exits(0)
	upgrades(s, want, held)
}

func TestKilledUndoIsFinishedByTheNext(t *testing.T) {
	t.Parallel()
	for nth, reached := 1, true; reached; nth++ {
		s := scene.Single(t)
		want := fault.Named("secret-changes-type").Stage(s)
		before := releaseState(s)
		run := s.Fix("--allow", want.Needs).Exits(0).Report.Run
		gate := s.Proxy.Stop(proxy.Request.IsWrite, nth, proxy.Before)
		if _, reached = s.StartUnsnag("undo", s.Release, "--namespace", s.Namespace).KillAt(gate); reached {
			s.ExpireLeases()
			s.Undo("--run", run).Exits(0)
		}
		s.Expect(stateIs(s, before), noOpenJournal(s))
	}
}
