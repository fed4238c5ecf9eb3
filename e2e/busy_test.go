package e2e_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unsnag/unsnag/e2e/internal/doc"
	"github.com/unsnag/unsnag/e2e/internal/fault"
	"github.com/unsnag/unsnag/e2e/internal/proxy"
	"github.com/unsnag/unsnag/e2e/internal/scene"
)

// outrun plays a controller that is always faster than unsnag: it annotates the object ahead of every request for it.
func outrun(s *scene.Scene, ref, resource string) {
	var beats atomic.Int64
	s.Proxy.SetHook(func(w http.ResponseWriter, r *http.Request, request proxy.Request, next http.Handler) {
		if strings.Contains(request.Path, "/"+resource+"/") {
			beat := fmt.Sprintf("metadata: {annotations: {operator.test/seen: '%d'}}", beats.Add(1))
			_ = s.TryPatch("busy-operator", ref, beat) // the object may be gone just now
		}
		next.ServeHTTP(w, r)
	})
}

func TestARecreateAndItsUndoGetPastAHeartbeat(t *testing.T) {
	scene.EachHelm(t, func(_ *testing.T, s *scene.Scene) {
		want := fault.Named("selector-gains-a-label").Stage(s)
		held, original := belongings(s, fault.Want{}), s.Keeps("Deployment/api", ".spec.selector")
		outrun(s, "Deployment/api", "deployments")

		s.Fix("--allow", want.Needs).Exits(0).Finds(want.Code, scene.Repaired)
		s.Undo().Exits(0)
		s.Expect(original)
		s.Fix("--allow", want.Needs).Exits(0)
		s.Fix().Exits(0).WritesNothing()
		upgrades(s, want, held)
	})
}

func TestAPersonsAnnotationAfterThePlanIsNotLost(t *testing.T) {
	t.Parallel()
	s := scene.Single(t)
	want := fault.Named("secret-changes-type").Stage(s)
	gate := s.Proxy.Stop(isDeleteOf("secrets"), 1, proxy.Before)
	fix := s.StartUnsnag(s.Args("fix", "--allow", want.Needs)...)
	fix.MustReach(gate)
	s.Edit("Secret/tls", "metadata: {annotations: {team: payments}}")
	gate.Pass()
	fix.Wait().Exits(0)
	s.Expect(s.Has("Secret/tls", ".metadata.annotations.team", "payments"), s.Has("Secret/tls", ".type", "kubernetes.io/tls"))
}

func TestAHandoverThatLosesEveryRaceIsFinishedByTheNextRun(t *testing.T) {
	t.Parallel()
	s := scene.Single(t)
	db := doc.StatefulSet("db")
	s.Deploy(db)
	pods := s.SamePods(1)
	s.Incoming(db.Selecting("{app: db, tier: data}"))
	writesAPod := func(r proxy.Request) bool { return r.IsWrite() && strings.Contains(r.Path, "/pods/") }
	s.Proxy.SetHook(proxy.Where(writesAPod, proxy.Status(http.StatusConflict, metav1.StatusReasonConflict)))

	s.Fix("--allow", "recreate").Exits(4).Mentions("the next run finishes the repair")
	s.Expect(s.Exists("StatefulSet/db"), pods)

	s.Proxy.SetHook(nil)
	s.Fix().Exits(0).Finds("interrupted-run", scene.Repaired)
	s.Expect(s.NoOrphans(), pods, noOpenJournal(s))
	s.Upgrade().Exits(0)
}
