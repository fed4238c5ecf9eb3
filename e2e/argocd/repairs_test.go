package argocd_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/unsnag/unsnag/e2e/internal/doc"
	"github.com/unsnag/unsnag/e2e/internal/scene"
)

func TestHealthySyncIsNotWrittenTo(t *testing.T) {
	eachApplyMode(t, func(_ *testing.T, s *stage) {
		migration := doc.Job("migrate").Hook("pre-install,pre-upgrade")
		service := doc.Service("web").Annotate(syncWave, "1")
		s.addHook("{}")
		s.want(migration, oldWeb, service, red)
		s.sync().passes().Healthy()

		s.want(migration, oldWeb.Container("image: 'app:2'"), service, blue)
		hook := s.sync().passes().Healthy()
		s.Expect(s.synced(), s.isColour("blue"))
		if upgrade := hook.Report.Upgrade; upgrade.Install || len(upgrade.Change) != 2 {
			hook.Fatalf("the Service is unchanged, so it should report two changes and no install")
		}
	})
}

func TestSelectorChangeWithSelfHeal(t *testing.T) {
	eachApplyMode(t, func(_ *testing.T, s *stage) {
		s.app = s.app.Spec("syncPolicy: {automated: {prune: true, selfHeal: true}, retry: {limit: 0}}")
		release := func(version string, docs ...doc.Doc) outcome {
			s.want(docs...)
			s.push()
			return s.awaitAutomatedSync(version)
		}
		release("1.0.0", oldWeb).succeeds()
		s.Expect(s.synced())
		release("2.0.0", newWeb).fails(immutable)

		s.addHook("{}")
		hook := release("3.0.0", newWeb).blocked()
		if text := fmt.Sprint(hook.Finding("immutable-field", scene.Blocked).Repair); strings.Contains(text, "Helm") {
			hook.Fatalf("it speaks of Helm")
		}

		s.addHook("{allow: [recreate]}")
		release("4.0.0", newWeb).succeeds().unsnag().Finds("immutable-field", scene.Repaired)
		s.Expect(s.runsNewWeb(), s.NoOrphans())

		// Self-heal still owns what unsnag has recreated.
		repaired := s.Same("Deployment/web")
		s.Edit("Deployment/web", "[{op: replace, path: /spec/template/spec/containers/0/image, value: 'app:drifted'}]")
		s.Expect(s.Has("Deployment/web", doc.Image, "app:2"), s.runsNewWeb(), repaired)
	})
}

func TestApplyModeChosenForOneSync(t *testing.T) {
	s := newStage(t)
	s.deploy(oldWeb)
	s.want(newWeb)
	s.push()
	const once = "sync: {syncOptions: [" + serverSide + "]}"
	s.operate(once).fails(immutable)

	s.addHook("{allow: [recreate]}")
	s.push()
	s.operate(once).succeeds().unsnag().Finds("immutable-field", scene.Repaired)
	s.Expect(s.runsNewWeb())
}

// The sync would never lift a hold on a field that it is told to leave.
func TestIgnoredPauseLeavesNothingPaused(t *testing.T) {
	s := newStage(t)
	s.app = s.app.Spec("ignoreDifferences: [{group: apps, kind: Deployment, jsonPointers: [/spec/paused]}]")
	s.options = []string{"RespectIgnoreDifferences=true"}
	s.deploy(oldWeb)
	s.want(newWeb)
	s.sync().fails(immutable)

	s.addHook("{allow: [recreate]}")
	s.sync().succeeds().unsnag().Finds("immutable-field", scene.Repaired)
	s.Expect(s.runsNewWeb())
}

func TestRenamedServiceWithANodePort(t *testing.T) {
	s := newStage(t)
	named := func(name, wave string) doc.Doc {
		return doc.Service("web").Meta("name: "+name).Annotate(syncWave, wave).
			Spec("{type: NodePort, ports: [{port: 80, nodePort: 30014}]}")
	}
	s.deploy(named("first", "0"))
	s.want(named("second", "1"))
	s.addHook("{}")
	s.sync().passes().Finds("service-renamed", scene.Warning)

	s.options = []string{"PruneLast=true"}
	s.want(named("third", "1"))
	s.sync().blocked().Finds("service-renamed", scene.Blocked)
	s.hook = ""
	s.sync().fails("already allocated")
	s.addHook("{allow: [recreate]}")
	s.sync().succeeds().unsnag().Finds("service-renamed", scene.Repaired)
	s.Expect(s.synced(), s.Gone("Service/second"))
}

func TestFailedHookJobIsLeftOver(t *testing.T) {
	s := newStage(t)
	migration := doc.Job("migrate").Spec("backoffLimit: 0").Hook("pre-upgrade", "hook-succeeded")
	s.want(red, migration.Container("image: '"+scene.BrokenImage+"'"))
	s.sync().fails("backoff limit")
	s.want(blue, migration)
	s.sync().fails(immutable)

	s.addHook("{allow: [recreate]}")
	s.sync().succeeds().unsnag().Finds("leftover-hook", scene.Repaired)
	s.Expect(s.synced(), s.isColour("blue"))
}
