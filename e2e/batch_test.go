package e2e_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unsnag/unsnag/e2e/internal/doc"
	"github.com/unsnag/unsnag/e2e/internal/proxy"
	"github.com/unsnag/unsnag/e2e/internal/scene"
)

// manyParts is enough for unsnag to adopt them side by side.
const manyParts = 12

// stageTakeoverOfMany returns the release that has the incoming chart's objects.
func stageTakeoverOfMany(s *scene.Scene) (billing *scene.Scene) {
	var parts []doc.Doc
	for i := range manyParts {
		parts = append(parts, doc.ConfigMap(fmt.Sprint("part-", i), "{colour: red}").Meta("labels: {part: 'yes'}"))
	}
	billing = s.Neighbour("billing")
	billing.Deploy(parts...)
	s.Incoming(parts...)
	s.Flags = []string{"--allow", "takeover"}
	return billing
}

func partsOwned(s *scene.Scene, want int) scene.Claim {
	return scene.That(fmt.Sprint(s.Release, " owns ", want, " parts"), func() bool {
		owned := 0
		for _, part := range s.List("ConfigMap", "part") {
			if part.GetAnnotations()["meta.helm.sh/release-name"] == s.Release {
				owned++
			}
		}
		return owned == want
	})
}

func writesTo(name string) func(proxy.Request) bool {
	return func(r proxy.Request) bool { return r.IsWrite() && strings.Contains(r.Path, "/"+name) }
}

func countOf(requests []proxy.Request, match func(proxy.Request) bool) int {
	return len(requests) - len(slices.DeleteFunc(slices.Clone(requests), match))
}

func TestManyObjectsMoveWithFewWrites(t *testing.T) {
	t.Parallel()
	s := scene.Single(t)
	billing := stageTakeoverOfMany(s)
	manifest := billing.Record(1).Manifest()

	fix := s.Fix().Exits(0)
	records, journals := countOf(fix.Writes(), writesTo("sh.helm.release")), countOf(fix.Writes(), isJournalWrite)
	if records != 1 || journals > 3 || len(fix.Report.Findings) != manyParts {
		fix.Fatalf("it wrote the old record %d times and the journal %d times", records, journals)
	}
	s.Fix().Healthy()

	s.Undo().Exits(0)
	s.Expect(partsOwned(billing, manyParts), scene.That("the old record is back", func() bool {
		return billing.Record(1).Manifest() == manifest
	}))

	s.Fix().Exits(0)
	s.Upgrade().Exits(0)
	billing.Helm("uninstall", billing.Release).Exits(0)
	s.Expect(partsOwned(s, manyParts))
}

func TestKilledWithinABatch(t *testing.T) {
	t.Parallel()
	killed := func(t *testing.T) (s, billing *scene.Scene) {
		t.Helper()
		t.Parallel()
		s = scene.Single(t)
		billing = stageTakeoverOfMany(s)
		gate := s.Proxy.Stop(writesTo("part-5"), 1, proxy.Before)
		fix := s.StartUnsnag(s.Args("fix")...)
		fix.MustReach(gate)
		s.Expect(partsOwned(s, manyParts-1))
		fix.Kill()
		gate.Drop()
		s.Proxy.SetHook(nil)
		s.ExpireLeases()
		return s, billing
	}
	t.Run("fix", func(t *testing.T) {
		s, _ := killed(t)
		s.Flags = nil // the consent was given to the run that began it
		s.Fix().Exits(0).Finds("interrupted-run", scene.Repaired)
		s.Expect(partsOwned(s, manyParts), noOpenJournal(s))
	})
	t.Run("undo", func(t *testing.T) {
		s, billing := killed(t)
		s.Undo().Exits(0)
		s.Expect(partsOwned(billing, manyParts), noOpenJournal(s))
	})
}

func TestOneRefusalLeavesTheRestOfABatchMade(t *testing.T) {
	t.Parallel()
	s := scene.Single(t)
	billing := stageTakeoverOfMany(s)
	s.Proxy.SetHook(proxy.Where(writesTo("part-5"), proxy.Status(http.StatusUnprocessableEntity, metav1.StatusReasonInvalid)))
	s.Fix().Exits(1).Mentions("ConfigMap/part-5: the server refused").Finds("ownership", scene.Repairable)
	s.Expect(partsOwned(s, manyParts-1), noOpenJournal(s))

	s.Undo().Exits(0)
	s.Expect(partsOwned(billing, manyParts))
}

// Helm would overwrite the new password, which only a plan that has seen it can refuse.
func TestASecretThatChangesBeforeItsAdoptionIsJudgedAgain(t *testing.T) {
	t.Parallel()
	stopped := func(t *testing.T) (*scene.Scene, *scene.Process, *proxy.Gate) {
		t.Helper()
		t.Parallel()
		s := scene.Single(t)
		var parts []doc.Doc
		for i := range manyParts {
			parts = append(parts, doc.Secret(fmt.Sprint("part-", i), "{password: first-of-all}"))
		}
		s.Create(parts...)
		s.Incoming(parts...)
		gate := s.Proxy.Stop(writesTo("part-5"), 1, proxy.Before)
		fix := s.StartUnsnag(s.Args("fix")...)
		fix.MustReach(gate)
		s.Expect(s.Count("Secret", manyParts-1, "app.kubernetes.io/managed-by=Helm"))
		s.Edit("Secret/part-5", "stringData: {password: rotated-since}")
		return s, fix, gate
	}
	staysUnadopted := func(s *scene.Scene) {
		s.Fix().Exits(3).Finds("ownership", scene.Blocked).Mentions("takeover=Secret/part-5")
		s.Upgrade().Fails("invalid ownership metadata")
		s.Undo().Exits(0)
		s.Expect(s.Count("Secret", 0, "app.kubernetes.io/managed-by=Helm"))
	}
	t.Run("during the run", func(t *testing.T) {
		s, fix, gate := stopped(t)
		gate.Pass()
		fix.Wait().Fails("takeover=Secret/part-5")
		staysUnadopted(s)
	})
	t.Run("after a kill", func(t *testing.T) {
		s, fix, gate := stopped(t)
		fix.Kill()
		gate.Drop()
		s.Proxy.SetHook(nil)
		s.ExpireLeases()
		s.Fix().Fails("takeover=Secret/part-5")
		staysUnadopted(s)
	})
}
