package e2e_test

import (
	"testing"

	"github.com/unsnag/unsnag/e2e/internal/doc"
	"github.com/unsnag/unsnag/e2e/internal/scene"
	"github.com/unsnag/unsnag/e2e/internal/tools"
)

func TestConsentCoversOnlyTheNamedObject(t *testing.T) {
	t.Parallel()
	s := scene.Single(t)
	s.Deploy(doc.Service("db"), doc.Service("cache"))
	s.Incoming(doc.Service("db").Spec("clusterIP: None"), doc.Service("cache").Spec("clusterIP: None"))

	one := s.Fix("--allow", "recreate=Service/db").Exits(3).WritesNothing().Finds("immutable-field", scene.Repairable)
	if blocked := one.Finding("immutable-field", scene.Blocked); blocked.Needs != "recreate=Service/cache" {
		one.Fatalf("it asks for %q", blocked.Needs)
	}
	s.Fix("--allow", "recreate=Service/db", "--allow", "recreate=Service/cache").Exits(0)
	s.Upgrade().Exits(0)
}

func TestSkipLeavesAFindingAlone(t *testing.T) {
	t.Parallel()
	s := scene.Single(t)
	first, second := doc.Deployment("first"), doc.Deployment("second")
	s.Deploy(first.Spec("replicas: 2"), second.Spec("replicas: 2"))
	autoscaler := func(name string) doc.Doc {
		return doc.New("autoscaling/v1", "HorizontalPodAutoscaler", name).Spec("{maxReplicas: 5, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: " + name + "}}")
	}
	s.Incoming(first, second, autoscaler("first"), autoscaler("second"))

	s.Fix("--skip", "replicas-reset").Exits(0).WritesNothing().Finds("replicas-reset", scene.Skipped)
	s.Fix("--skip", "replicas-reset=Deployment/first").Exits(0).Finds("replicas-reset", scene.Skipped).Finds("replicas-reset", scene.Repaired)
	s.Upgrade().Exits(0)
	s.Expect(s.Has("Deployment/first", ".spec.replicas", "1"), s.Has("Deployment/second", ".spec.replicas", "2"))
	s.Fix("--skip", "replica-reset").Exits(2).Mentions("replica-reset")
}

func TestCRDsAreNeverDowngraded(t *testing.T) {
	t.Parallel()
	s := scene.Single(t)
	s.Create(doc.GadgetCRD("{gears: {type: integer}, label: {type: string}}"))
	s.Deploy(doc.Gadget("{gears: 1, label: used}"))
	bring := func(properties string) {
		s.Incoming(doc.Gadget("{gears: 1, label: used}"))
		s.AddFile("crds/gadget.yaml", string(doc.GadgetCRD(properties)))
	}

	bring("{gears: {type: integer}}")
	s.Fix("--allow", "all,crds="+doc.GadgetCRDName).Exits(0).WritesNothing()

	// This one adds a field and drops one that a stored resource uses.
	s.Create(doc.Gadget("{label: theirs}").Meta("name: other"))
	bring("{gears: {type: integer}, speed: {type: integer}}")
	s.AddFile("templates/doc-0.yaml", string(doc.Gadget("{gears: 1, speed: 3}")))
	s.Fix("--allow", "crds").Exits(3).WritesNothing().Mentions("crds="+doc.GadgetCRDName, "label")
	s.Fix("--allow", "crds="+doc.GadgetCRDName).Exits(0).Finds("stale-crd", scene.Repaired)
	s.Upgrade().Exits(0)
	s.Expect(s.Has(doc.GadgetRef, ".spec.speed", "3"))
}

func TestAValuePrunedByAStaleCRDComesBack(t *testing.T) {
	t.Parallel()
	s := scene.New(t, scene.Shared(t), tools.Helm3)
	s.Create(doc.GadgetCRD("{gears: {type: integer}}"))
	s.Deploy(doc.Gadget("{gears: 1, label: pruned}"))
	s.Incoming(doc.Gadget("{gears: 1, label: pruned}"))
	s.AddFile("crds/gadget.yaml", string(doc.GadgetCRD("{gears: {type: integer}, label: {type: string}}")))

	s.Fix("--allow", "crds").Exits(0).Finds("stale-crd", scene.Repaired)
	s.Fix("--allow", "crds").Exits(0).WritesNothing()
	s.Upgrade().Exits(0)
	s.Expect(s.Has(doc.GadgetRef, ".spec.label", "pruned"))
}

// The server reports a conflict before it validates.
func TestASkippedConflictHidesNoOtherFault(t *testing.T) {
	t.Parallel()
	s := scene.Single(t)
	api := doc.Deployment("api")
	s.Deploy(api)
	s.Edit("Deployment/api", "[{op: replace, path: /spec/template/spec/containers/0/image, value: 'app:hotfix'}]")
	s.Incoming(api.Container("image: app:2").Selecting("{app: shop}"))
	s.Plan("--skip", "field-conflict").Exits(3).Finds("immutable-field", scene.Blocked)
}
