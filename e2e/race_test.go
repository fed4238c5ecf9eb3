package e2e_test

import (
	"slices"
	"testing"
	"time"

	"github.com/unsnag/unsnag/e2e/internal/doc"
	"github.com/unsnag/unsnag/e2e/internal/fault"
	"github.com/unsnag/unsnag/e2e/internal/proxy"
	"github.com/unsnag/unsnag/e2e/internal/scene"
)

// repairWrites returns the writes to anything but the journal.
func repairWrites(r *scene.Result) []proxy.Request {
	return slices.DeleteFunc(r.Writes(), isJournalWrite)
}

func leaseIsFree(s *scene.Scene) scene.Claim {
	return scene.That("no Lease has a holder", func() bool {
		for _, lease := range s.List("Lease") {
			if s.Field("Lease/"+lease.GetName(), ".spec.holderIdentity") != "" {
				return false
			}
		}
		return true
	})
}

func TestEightRunsAtOnceRepairOnce(t *testing.T) {
	t.Parallel()
	s := scene.Single(t)
	want := fault.Named("selector-value-changes").Stage(s)
	held := belongings(s, fault.Want{})
	// All eight have made their plan before any may write.
	var runs []*scene.Process
	var gates []*proxy.Gate
	for range 8 {
		view := s.Apart()
		gates = append(gates, view.Proxy.Stop(proxy.Request.Persists, 1, proxy.Before))
		runs = append(runs, view.StartUnsnag(view.Args("fix", "--allow", want.Needs)...))
	}
	for i, run := range runs {
		run.MustReach(gates[i])
	}
	for _, gate := range gates {
		gate.Pass()
	}
	writers := 0
	for _, run := range runs {
		if len(run.Wait().Exits(0).Writes()) > 0 {
			writers++
		}
	}
	if kept := len(journals(s)); writers != 1 || kept != 1 {
		t.Errorf("%d runs wrote and left %d journals, want one of each", writers, kept)
	}
	upgrades(s, want, held)
}

func TestHelmStartingAfterThePlanStopsTheWrites(t *testing.T) {
	t.Parallel()
	for name, at := range map[string]func(proxy.Request) bool{"at-the-lease": proxy.Request.Persists, "at-the-journal": proxy.Request.IsWrite} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := scene.Single(t)
			web := doc.Deployment("web").Spec("replicas: 0")
			s.Deploy(web)
			s.Incoming(web.Selecting("{app: shop}"))
			untouched := s.Same("Deployment/web")
			gate := s.Proxy.Stop(at, 1, proxy.Before)
			fix := s.StartUnsnag(s.Args("fix", "--allow", "recreate", "--max-wait=0")...)
			fix.MustReach(gate)
			helm := s.StartDeploy([]doc.Doc{web, doc.Job("migrate").Hook("pre-upgrade")})
			s.Expect(s.Exists("Job/migrate"))
			gate.Pass()

			if result := fix.Wait().Exits(4); len(repairWrites(result)) > 0 {
				result.Fatalf("it wrote beside Helm: %v", repairWrites(result))
			}
			s.FinishJob("migrate")
			helm.Wait().Exits(0)
			s.Expect(untouched, leaseIsFree(s))
			s.Fix("--allow", "recreate").Exits(0)
			s.Upgrade().Exits(0)
		})
	}
}

func TestAnEditAfterThePlanIsNotLost(t *testing.T) {
	t.Parallel()
	s := scene.Single(t)
	want := fault.Named("secret-changes-type").Stage(s)
	gate := s.Proxy.Stop(isDeleteOf("secrets"), 1, proxy.Before)
	fix := s.StartUnsnag(s.Args("fix", "--allow", want.Needs)...)
	fix.MustReach(gate)
	s.Patch("cert-manager", "Secret/tls", "stringData: {renewed: just-now}")
	renewed := s.Keeps("Secret/tls", ".data.renewed")
	gate.Pass()
	if fix.Wait().Exit != 0 {
		s.Fix("--allow", want.Needs).Exits(0)
	}
	s.Expect(renewed, s.Has("Secret/tls", ".type", "kubernetes.io/tls"))
}

// A run that stalls, as a frozen pod does, finds on waking that its Lease has gone to another.
func TestALostLeaseStopsTheWrites(t *testing.T) {
	t.Parallel()
	s := scene.Single(t)
	want := fault.Named("selector-value-changes").Stage(s)
	untouched := s.Same("Deployment/api")
	gate := s.Proxy.Stop(proxy.Request.IsWrite, 1, proxy.After)
	fix := s.StartUnsnag(s.Args("fix", "--allow", want.Needs, "--max-wait=0")...)
	fix.MustReach(gate)
	lease := "Lease/" + s.List("Lease")[0].GetName()
	s.Patch("rival", lease, "spec: {holderIdentity: rival, leaseDurationSeconds: 3600}")
	gate.Pass()

	if result := fix.Wait().Exits(4); len(repairWrites(result)) > 0 {
		result.Fatalf("it wrote without the Lease: %v", repairWrites(result))
	}
	s.Expect(untouched, s.Has(lease, ".spec.holderIdentity", "rival"))
}

func TestASkewedClockChangesNoVerdict(t *testing.T) {
	t.Parallel()
	for _, offset := range []time.Duration{-3 * time.Hour, 3 * time.Hour} {
		t.Run(offset.String(), func(t *testing.T) {
			t.Parallel()
			s := scene.Single(t)
			fault.Named("pending-rollback").Stage(s)
			s.Proxy.SetHook(proxy.Skew(offset))
			s.Plan("--stale-after=1h").Exits(4).Finds("pending-operation", scene.Waiting)
			s.Plan().Exits(0).Finds("pending-operation", scene.Repairable)

			punctual := s.Apart()
			gate := punctual.Proxy.Stop(proxy.Request.IsWrite, 1, proxy.Before)
			holder := punctual.StartUnsnag(punctual.Args("fix")...)
			holder.MustReach(gate)
			s.Fix("--max-wait=0").Exits(4).WritesNothing()
			holder.Kill()
			s.Patch("clock", "Lease/"+s.List("Lease")[0].GetName(), "spec: {renewTime: '"+time.Now().UTC().Add(-time.Minute).Format("2006-01-02T15:04:05.000000Z")+"'}")
			s.Fix("--max-wait=0").Exits(0).Finds("pending-operation", scene.Repaired)
		})
	}
}
