package e2e_test

import (
	"strings"
	"testing"

	"github.com/unsnag/unsnag/e2e/internal/doc"
	"github.com/unsnag/unsnag/e2e/internal/scene"
)

var (
	redSettings  = doc.ConfigMap("settings", "{colour: red}")
	blueSettings = doc.ConfigMap("settings", "{colour: blue}")
	nightlyJob   = doc.New("batch/v1", "CronJob", "nightly").Spec("{schedule: '@yearly', jobTemplate: " +
		"{spec: {template: {spec: {restartPolicy: Never, containers: [{name: app, image: 'app:1'}]}}}}}")
)

func coloured(s *scene.Scene, colour string) scene.Claim {
	return s.Has("ConfigMap/settings", ".data.colour", colour)
}

func TestRollbackIncidents(t *testing.T) {
	t.Parallel()
	playIncidents(t, []incident{
		{"immutable-selector", selectorChangedByHand},
		{"removed-api", rollbackToARemovedAPI},
		{"claim-of-the-newer-revision", rollbackOverAClaim},
		{"hook-left-over", rollbackHookLeftOver},
	})
}

func selectorChangedByHand(s *scene.Scene) outlook {
	s.Deploy(doc.Deployment("web"))
	s.Delete("Deployment/web")
	s.Deploy(doc.Deployment("web").Selecting("{app: web, tier: front}").Container("image: app:2"))
	return outlook{
		helm: []string{"rollback", s.Release}, helmError: "field is immutable",
		code: "immutable-field", needs: "recreate=Deployment/web",
		after: claims(s.Has("Deployment/web", doc.Image, "app:1"), s.Has("Deployment/web", ".spec.selector.matchLabels.tier", "")),
	}
}

func rollbackToARemovedAPI(s *scene.Scene) outlook {
	s.Deploy(nightlyJob)
	s.Deploy(nightlyJob.Spec("schedule: '@monthly'"))
	s.SetManifest(1, nightlyJob.With("apiVersion: batch/v1beta1"))
	return outlook{
		helm: []string{"rollback", s.Release, "1"}, helmError: "no matches for kind", code: "removed-api",
		after: claims(s.Same("CronJob/nightly"), s.Has("CronJob/nightly", ".spec.schedule", "@yearly")),
	}
}

func rollbackOverAClaim(s *scene.Scene) outlook {
	const claim = "PersistentVolumeClaim/files"
	s.Create(doc.Storage("1Gi")...)
	s.Deploy(redSettings)
	s.Deploy(blueSettings, doc.Claim("files", "1Gi"))
	s.Expect(s.Has(claim, ".status.phase", "Bound"))
	return outlook{
		helm: []string{"rollback", s.Release}, unaided: claims(s.Gone(claim)),
		code: "data-loss", needs: "data-loss=" + claim, spared: claims(s.Same(claim)), after: claims(coloured(s, "red")),
	}
}

// Helm 4 applies a hook over the one that is there, so this one differs in a field that is immutable.
func rollbackHookLeftOver(s *scene.Scene) outlook {
	hook := doc.ConfigMap("note", "{step: undo}").Hook("pre-rollback", "hook-failed")
	s.Deploy(redSettings, hook)
	s.Deploy(blueSettings)
	s.Create(doc.ConfigMap("note", "{step: earlier}").With("immutable: true").Hook("pre-rollback", "hook-failed"))
	return outlook{
		helm: []string{"rollback", s.Release}, helmError: "pre-rollback", code: "leftover-hook",
		after: claims(coloured(s, "red"), s.Has("ConfigMap/note", ".data.step", "undo")),
	}
}

func TestHealthyRollbackWritesNothing(t *testing.T) {
	scene.EachHelm(t, func(_ *testing.T, s *scene.Scene) {
		s.Deploy(redSettings, doc.Deployment("web"), doc.Service("old"))
		s.Deploy(blueSettings, doc.Deployment("web").Container("image: app:2"), doc.Service("new"))
		result := prepare(s, "fix", "--rollback").Healthy()
		if up := result.Report.Upgrade; len(up.Create) != 1 || len(up.Change) != 2 || len(up.Delete) != 1 {
			result.Fatalf("the rollback is to create one object, change two and delete one: %+v", up)
		}
		throughRun(s, "rollback", s.Release).Exits(0).Mentions("nothing to repair")
		s.Expect(coloured(s, "red"), s.History("superseded", "superseded", "deployed"))
	})
}

func TestRepairsDoNotShiftTheTargetOfARollback(t *testing.T) {
	scene.EachHelm(t, func(_ *testing.T, s *scene.Scene) {
		want := selectorChangedByHand(s)
		s.Flags = []string{"--allow", want.needs}
		aimsAtTheFirst := func(result *scene.Result) {
			next := result.Exits(0).Report.Next
			if result.Report.Revision != 1 || len(next) != 1 || !strings.HasPrefix(next[0].Command, "helm rollback shop 1 -n ") {
				result.Fatalf("the rollback goes to revision %d, with the advice %v", result.Report.Revision, next)
			}
		}
		aimsAtTheFirst(prepare(s, "plan", "--rollback").WritesNothing())
		aimsAtTheFirst(prepare(s, "fix", "--rollback"))
		s.Expect(s.Has("Deployment/web", doc.Image, "app:2"))

		s.Undo().Exits(0)
		s.Expect(s.History("superseded", "deployed"), s.Has("Deployment/web", ".spec.selector.matchLabels.tier", "front"))

		aimsAtTheFirst(prepare(s, "fix", "--rollback"))
		aimsAtTheFirst(prepare(s, "fix", "--rollback").WritesNothing())
		s.Helm("rollback", s.Release).Exits(0) // even without the number that fix has printed
		s.Expect(want.after...)
	})
}

func TestRollbackToARevisionThatNeverRanOrIsMissing(t *testing.T) {
	t.Parallel()
	s := scene.Single(t)
	s.Deploy(redSettings)
	prepare(s, "plan", "--rollback").Exits(2).Mentions("no earlier revision")
	s.DeployFailing(blueSettings)
	prepare(s, "plan", "--rollback").Healthy()
	s.DeployFailing(blueSettings)
	prepare(s, "plan", "--rollback").Exits(0).Finds("never-ran", scene.Warning).Mentions("Revision 1 is the last")
	prepare(s, "plan", "--rollback", "1").Healthy()
	prepare(s, "plan", "--rollback=7").Exits(2).Mentions("no revision 7", "1 (deployed), 2 (failed), 3 (failed)")
}

func TestRollbackMeetsAnObjectThatTheFailedRevisionLacks(t *testing.T) {
	scene.EachHelm(t, func(_ *testing.T, s *scene.Scene) {
		s.Deploy(redSettings, doc.ConfigMap("extra", "{size: small}"))
		s.StartDeploy([]doc.Doc{blueSettings, doc.FailingHook().Hook("pre-upgrade")}).Wait().Fails("doomed")
		extra := s.Same("ConfigMap/extra")
		throughRun(s, "rollback", s.Release).Exits(0)
		s.Expect(extra, coloured(s, "red"))
	})
}
