package e2e_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unsnag/unsnag/e2e/internal/doc"
	"github.com/unsnag/unsnag/e2e/internal/plane"
	"github.com/unsnag/unsnag/e2e/internal/proxy"
	"github.com/unsnag/unsnag/e2e/internal/scene"
	"github.com/unsnag/unsnag/e2e/internal/tools"
)

// largeRelease is enough objects for unsnag to spare the server dry runs.
const largeRelease = 30

// bulkyParts returns ConfigMaps with a body that is parsed apart.
func bulkyParts(version string) (parts []doc.Doc) {
	for i := range largeRelease {
		part := doc.ConfigMap(fmt.Sprint("part-", i), "{colour: red, text: "+strings.Repeat("word ", 300)+"}")
		parts = append(parts, part.Meta("labels: {part: 'yes', version: '"+version+"'}"))
	}
	return parts
}

func readsPart(r proxy.Request) bool {
	return r.Method == http.MethodGet && strings.Contains(r.Path, "/configmaps/part-")
}

func TestNewLabelsOfALargeRelease(t *testing.T) {
	scene.EachHelm(t, func(_ *testing.T, s *scene.Scene) {
		s.Deploy(bulkyParts("1")...)
		s.Incoming(bulkyParts("2")...)
		s.Plan().Healthy().Mentions("part-7", "part-29")

		parts := bulkyParts("2")
		parts[7], parts[8] = parts[7].Meta("labels: {version: 'not a label'}"), parts[8].With("data: {'not a key': a}")
		s.Incoming(parts...)
		if fix := s.Fix().Exits(3).Mentions("ConfigMap/part-7", "ConfigMap/part-8"); len(fix.Report.Findings) != 2 {
			fix.Fatalf("it finds %v, want the two invalid objects", fix.Report.Findings)
		}
	})
}

// The control plane is its own, since any other test's policy for ConfigMaps would have every write asked about.
func TestOneOfManyUpdatesIsRefused(t *testing.T) {
	t.Parallel()
	p := scene.Private(t, plane.DefaultVersion())
	t.Run("by a role", func(t *testing.T) {
		t.Parallel()
		s := scene.New(t, p, tools.Helm4)
		s.Deploy(bulkyParts("1")...)
		s.Incoming(bulkyParts("2")...)
		var names []string
		for i := range largeRelease - 1 {
			names = append(names, fmt.Sprint("part-", i))
		}
		s.AsNobody()
		s.Create(doc.New("rbac.authorization.k8s.io/v1", "ClusterRole", "$NS").With("rules: ["+
			"{apiGroups: ['*'], resources: ['*'], verbs: [get, list, create, update, delete]}, "+
			"{apiGroups: [''], resources: [configmaps], verbs: [patch], resourceNames: ["+strings.Join(names, ", ")+"]}]"),
			doc.New("rbac.authorization.k8s.io/v1", "ClusterRoleBinding", "$NS").With(
				"{roleRef: {kind: ClusterRole, name: $NS}, subjects: [{kind: ServiceAccount, namespace: $NS, name: "+scene.Account+"}]}"))
		s.Expect(s.May(scene.Account, "create", "secrets"))
		s.Fix().Exits(1).WritesNothing().Mentions("part-29")
		s.Upgrade("--kubeconfig", s.Kubeconfig).Fails("part-29", "forbidden")
	})
	t.Run("by a limit range", func(t *testing.T) {
		t.Parallel()
		s := scene.New(t, p, tools.Helm4)
		docs := append(bulkyParts("1"), doc.Claim("a", "1Gi"), doc.Claim("b", "1Gi"), doc.Claim("large", "9Gi"))
		s.Deploy(docs...)
		s.Incoming(docs...)
		s.Fix().Healthy()
		s.Create(doc.New("v1", "LimitRange", "limits").Spec("limits: [{type: PersistentVolumeClaim, max: {storage: 5Gi}}]"))
		s.Expect(scene.That("the limit is in force", func() bool {
			return s.TryCreate(doc.Claim("trial", "9Gi"), metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}) != nil
		}))
		s.Fix().Exits(3).WritesNothing().Mentions("PersistentVolumeClaim/large")
		s.Upgrade().Fails("maximum storage usage")
	})
}

// The control plane is its own, since any other test's policy for Secrets would have every delete asked about.
func TestOneOfManyDeletesIsTriedUnlessAPolicyWatches(t *testing.T) {
	t.Parallel()
	s := scene.New(t, scene.Private(t, plane.DefaultVersion()), tools.Helm4)
	settings := doc.ConfigMap("settings", "{colour: red}")
	s.Deploy(settings)
	s.SetStatus(1, "superseded")
	for revision := 2; revision < largeRelease; revision++ {
		s.CopyRecord(1, revision, "superseded")
	}
	s.CopyRecord(1, largeRelease, "deployed")
	s.Incoming(settings)
	s.HelmFlags = []string{"--history-max=2"}
	isDelete := func(r proxy.Request) bool { return r.Method == http.MethodDelete }
	if fix := s.Fix().Healthy(); countOf(fix.Requests, isDelete) != 1 {
		fix.Fatalf("it tried %d deletes, want one", countOf(fix.Requests, isDelete))
	}

	s.Create(doc.Policy("DELETE", "secrets", "!oldObject.metadata.name.endsWith('.v17')", "kept by policy")...)
	s.Expect(scene.That("the policy is in force", func() bool {
		return s.TryDelete(s.RecordRef(17), metav1.DeleteOptions{DryRun: []string{metav1.DryRunAll}}) != nil
	}))
	s.Fix().Exits(3).Mentions("kept by policy", ".v17")
}

func TestAnEditOvertakesABatch(t *testing.T) {
	t.Parallel()
	s := scene.Single(t)
	s.Create(bulkyParts("1")...)
	s.Incoming(bulkyParts("1")...)
	gate := s.Proxy.Stop(isJournalWrite, 1, proxy.Before)
	started := s.StartUnsnag(s.Args("fix")...)
	started.MustReach(gate)
	s.Edit("ConfigMap/part-5", "metadata: {annotations: {meta.helm.sh/release-name: other, note: mine}}")
	s.Edit("ConfigMap/part-6", "metadata: {annotations: {note: mine}}")
	edited := s.Keeps("ConfigMap/part-6", ".metadata.annotations.note")
	gate.Pass()
	started.Wait().Mentions("changed under the plan")
	s.Expect(edited, s.Has("ConfigMap/part-6", ".metadata.labels.app\\.kubernetes\\.io/managed-by", "Helm"))
}

func TestALargeCRDIsComparedByItsOutline(t *testing.T) {
	t.Parallel()
	s := scene.Single(t)
	crd := func(gears string) doc.Doc {
		return doc.GadgetCRD("{gears: {" + gears + ", description: " + strings.Repeat("word ", 8000) + "}}")
	}
	s.Create(crd("type: integer"))
	s.Deploy(doc.Gadget("{gears: 1}"))
	s.Incoming(doc.Gadget("{gears: 1}"))
	s.AddFile("crds/gadget.yaml", string(crd("type: integer")))
	if fix := s.Fix().Healthy(); len(fix.Report.Findings) > 0 {
		fix.Fatalf("it finds %v", fix.Report.Findings)
	}

	s.AddFile("crds/gadget.yaml", string(crd("type: integer, minimum: 1")))
	s.Fix().Exits(0).WritesNothing().Finds("stale-crd", scene.Warning).Mentions("minimum")
	s.Fix("--allow", "crds").Exits(0).Finds("stale-crd", scene.Repaired)
	s.Fix("--allow", "crds").Exits(0).WritesNothing()
}

// The other run ends before this one asks for the Lease, so only the journals show that the plan is out of date.
func TestAPlanThatAnotherRunHasOvertakenIsMadeAgain(t *testing.T) {
	t.Parallel()
	s := scene.Single(t)
	settings := doc.ConfigMap("settings", "{colour: red}")
	s.Create(settings)
	s.Incoming(settings)
	gate := s.Proxy.Stop(func(r proxy.Request) bool { return strings.Contains(r.Path, "/leases") }, 1, proxy.Before)
	late := s.StartUnsnag(s.Args("fix")...)
	late.MustReach(gate)
	s.Proxy.SetHook(nil)
	s.Fix().Exits(0).Finds("ownership", scene.Repaired)
	gate.Pass()
	if fix := late.Wait().Exits(0); fix.Report.Outcome != "healthy" {
		fix.Fatalf("its outcome is %s", fix.Report.Outcome)
	}
	s.Expect(s.Count("Secret", 1, "unsnag/release"))
}

func TestManyConflictsAreReleasedWithoutAReadEach(t *testing.T) {
	t.Parallel()
	s := scene.Single(t)
	s.Create(bulkyParts("1")...)
	s.Incoming(bulkyParts("2")...)
	fix := s.Fix("--allow", "takeover").Exits(0).Finds("ownership", scene.Repaired)
	// Each of the two plans reads one, to see why its first list has missed them.
	if reads := countOf(fix.Requests, readsPart); reads > 2 {
		fix.Fatalf("it read %d objects one by one", reads)
	}
	s.Undo().Exits(0)
	s.Expect(partsOwned(s, 0))
	s.Fix("--allow", "takeover").Exits(0)
	s.Upgrade().Exits(0)
}
