package e2e_test

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/unsnag/unsnag/e2e/internal/doc"
	"github.com/unsnag/unsnag/e2e/internal/fault"
	"github.com/unsnag/unsnag/e2e/internal/scene"
	"github.com/unsnag/unsnag/e2e/internal/tools"
)

// releaseState gives the content of the release's records and objects, without what any write or recreation changes.
func releaseState(s *scene.Scene) map[string]string {
	s.T.Helper()
	state := map[string]string{}
	for _, kind := range []string{"Secret", "ConfigMap", "Service", "Deployment", "ReplicaSet", "Pod", "RoleBinding"} {
		for _, obj := range s.List(kind) {
			if kind == "Secret" && strings.Contains(obj.GetName(), "unsnag") {
				continue // the journal
			}
			annotations := obj.GetAnnotations()
			// A Deployment's controller copies annotations to its ReplicaSets, and never removes one.
			maps.DeleteFunc(annotations, func(key, _ string) bool {
				return kind == "ReplicaSet" || strings.HasPrefix(key, "deployment.kubernetes.io/")
			})
			text, err := yaml.Marshal([]any{obj.GetLabels(), fmt.Sprint(annotations), obj.Object["type"], obj.Object["data"], obj.Object["spec"], obj.Object["roleRef"]})
			s.Must(err)
			state[kind+"/"+obj.GetName()] = string(text)
		}
	}
	return state
}

func stateIs(s *scene.Scene, want map[string]string) scene.Claim {
	return func() error {
		got := releaseState(s)
		for _, ref := range slices.Concat(slices.Sorted(maps.Keys(want)), slices.Sorted(maps.Keys(got))) {
			if got[ref] != want[ref] {
				return fmt.Errorf("%s is\n%.1500s\nand was\n%.1500s", ref, got[ref], want[ref])
			}
		}
		return nil
	}
}

func TestUndoBringsTheFaultBack(t *testing.T) {
	var faults []fault.Fault
	for _, name := range []string{
		"killed-upgrade", "newest-record-is-not-base64", "deployment-without-a-selector", "workload-created-by-hand",
		"object-of-a-live-release", "selector-gains-a-label", "secret-changes-type", "renamed-service-wants-its-node-port",
		"fields-changed-with-kubectl", "string-data-key-dropped",
	} {
		faults = append(faults, fault.Named(name))
	}
	eachFault(t, faults, func(s *scene.Scene, want fault.Want) {
		s.Expect(s.Settled())
		before := releaseState(s)
		s.Fix("--allow", "all").Exits(0).Finds(want.Code, scene.Repaired)
		s.Undo().Exits(0)
		s.Expect(stateIs(s, before), s.NoOrphans())
		helmAloneFails(s, want)
	})
}

func TestUndoRefusesAfterAChange(t *testing.T) {
	t.Parallel()
	s := scene.Single(t)
	s.Create(doc.ConfigMap("left", "{}"), doc.ConfigMap("changed", "{}"))
	s.Incoming(doc.ConfigMap("left", "{}"), doc.ConfigMap("changed", "{}"))
	s.Fix().Exits(0).Finds("ownership", scene.Repaired)
	s.Edit("ConfigMap/changed", "metadata: {annotations: {meta.helm.sh/release-name: billing}}")
	s.Undo().Exits(3).WritesNothing().Mentions("ConfigMap/changed")
}

func TestUndoRefusesOnceHelmHasUpgraded(t *testing.T) {
	scene.EachHelm(t, func(_ *testing.T, s *scene.Scene) {
		fault.Named("three-deployed").Stage(s)
		s.CopyRecord(1, 4, "pending-upgrade")
		s.Fix("--stale-after=1s").Exits(0).Finds("pending-operation", scene.Repaired)
		s.Upgrade().Exits(0)
		s.Undo().Exits(3).WritesNothing()
	})
}

func TestUndoListsTheLastFiveRunsAndTakesOne(t *testing.T) {
	t.Parallel()
	s := scene.Single(t)
	if list := s.Undo("--list").Exits(0); len(list.Report.Runs) > 0 {
		list.Fatalf("a release that unsnag never touched has runs")
	}
	s.Deploy(doc.Service("api"))
	var ids []string
	for i := range 6 {
		stray := doc.ConfigMap(fmt.Sprint("stray-", i), "{}")
		s.Create(stray)
		s.Incoming(doc.Service("api"), stray)
		ids = slices.Insert(ids, 0, s.Fix().Exits(0).Report.Run)
	}

	s.Undo("--run", "no-such-run").Fails("no-such-run").WritesNothing()
	s.Undo("--run", ids[1]).Exits(0)
	s.Expect(s.Has("ConfigMap/stray-4", ".metadata.labels", ""), s.Keeps("ConfigMap/stray-5", ".metadata.labels"), s.Count("Secret", 1, "owner=helm"))
	s.Undo("--run", ids[1]).WritesNothing()

	list := s.Undo("--list").Exits(0).WritesNothing()
	var listed, states []string
	for _, run := range list.Report.Runs {
		listed, states = append(listed, run.ID), append(states, run.State)
	}
	if !slices.Equal(listed, ids[:5]) || !slices.Equal(states, []string{"finished", "undone", "finished", "finished", "finished"}) {
		list.Fatalf("it lists %v as %v, want %v with the second undone", listed, states, ids[:5])
	}
}

func TestUndoNeverDeletesWhatHoldsData(t *testing.T) {
	t.Parallel()
	// Only Helm 3 needs duplicates created beforehand.
	s := scene.New(t, scene.Shared(t), tools.Helm3)
	s.Deploy(doc.Service("api"))
	claim, namespace, settings := doc.Claim("files", "1Gi"), doc.New("v1", "Namespace", "$NS-jobs"), doc.ConfigMap("settings", "{}")
	s.Incoming(claim, claim, namespace, namespace, settings, settings, doc.Gadget("{gears: 1}"))
	s.AddFile("crds/gadget.yaml", string(doc.GadgetCRD("{gears: {type: integer}}")))
	fix := s.Fix().Exits(0)
	if fix.Finding("missing-crd", scene.Repaired).Repair.Irreversible == "" {
		fix.Fatalf("the report does not say that undo will leave the CRD")
	}

	undo := s.Undo().Exits(0)
	for _, write := range undo.Writes() {
		if write.Method == http.MethodDelete && !strings.Contains(write.Path, "/secrets/") && !strings.Contains(write.Path, "/configmaps/") {
			undo.Fatalf("it sent %v", write)
		}
	}
	s.Expect(s.Exists(doc.GadgetCRDRef), s.Gone("ConfigMap/settings"))
}

func TestUndoLeavesAGrownVolume(t *testing.T) {
	t.Parallel()
	s := scene.Single(t)
	want := fault.Named("volumes-grow").Stage(s)
	if plan := s.Plan("--allow", want.Needs).Exits(0); plan.Finding(want.Code, scene.Repairable).Repair.Irreversible == "" {
		plan.Fatalf("the plan does not say that a volume cannot shrink again")
	}
	s.Fix("--allow", want.Needs).Exits(0)
	s.Undo().Exits(0)
	s.Expect(want.After...)
	s.Expect(s.NoOrphans(), s.Has("StatefulSet/db", ".spec.volumeClaimTemplates[0].spec.resources.requests.storage", "1Gi"))
}

func TestUndoPassesOverAnAdoptedJobThatWasDeleted(t *testing.T) {
	t.Parallel()
	s := scene.Single(t)
	seed, settings := doc.Job("seed").Spec("completions: 0"), doc.ConfigMap("settings", "{}")
	s.Create(seed, settings)
	s.Incoming(seed.Container("image: app:2"), settings)
	s.Fix("--allow", "recreate").Exits(0).Finds("immutable-field", scene.Repaired)
	s.Undo().Exits(0).Finds("not-undone", scene.Warning)
	s.Expect(s.Gone("Job/seed"), s.Has("ConfigMap/settings", ".metadata.labels", ""))
}
