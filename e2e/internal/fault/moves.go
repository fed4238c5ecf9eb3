package fault

import (
	"fmt"
	"strings"
	"time"

	"github.com/unsnag/unsnag/e2e/internal/doc"
	"github.com/unsnag/unsnag/e2e/internal/scene"
)

var moves = []Fault{
	{Name: "records-in-another-namespace", Stage: recordsInAnotherNamespace},
	{Name: "configmap-records-in-another-namespace", Stage: configMapRecordsInAnotherNamespace},
	{Name: "moved-release-leaves-an-object", Stage: movedReleaseLeavesAnObject},
	{Name: "moved-release-was-abandoned", Stage: movedReleaseWasAbandoned},
	{Name: "records-in-a-storage-namespace", Stage: recordsInAStorageNamespace},
	{Name: "twin-shares-a-cluster-role", Stage: twinSharesAClusterRole},
}

var refusedMoves = []Fault{
	{Name: "records-elsewhere-are-out-of-sight", Stage: recordsElsewhereAreOutOfSight},
	{Name: "records-elsewhere-are-pending", Stage: recordsElsewhereArePending},
	{Name: "move-strands-a-statefulset", Stage: moveStrandsAStatefulSet},
}

var twins = []Fault{{Name: "twin-in-another-namespace", Stage: twinInAnotherNamespace}}

// elsewhere returns a view of the scene for the release of the same name in a new namespace.
func elsewhere(s *scene.Scene) *scene.Scene {
	s.Create(doc.New("v1", "Namespace", "$NS-old"))
	other := s.Neighbour(s.Release)
	other.Namespace += "-old"
	return other
}

// pinned puts a document into the scene's namespace, whichever release has it.
func pinned(s *scene.Scene, d doc.Doc) doc.Doc { return d.Meta("namespace: " + s.Namespace) }

func moveOf(s *scene.Scene, revision int, after ...scene.Claim) Want {
	return Want{
		Code: "records-elsewhere", Needs: "takeover=" + s.RecordRef(revision), HelmError: notOwned,
		After: append(after, isBlue(s), s.Same("ConfigMap/settings")),
	}
}

// The values, the install hook and the rollback show that the history has come along.
func recordsInAnotherNamespace(s *scene.Scene) Want {
	old, seed := elsewhere(s), pinned(s, doc.Role("seed").Hook("pre-install"))
	old.Deploy(pinned(s, red), seed)
	docs := []doc.Doc{pinned(s, red), pinned(s, doc.Service("retired")), seed}
	old.StartDeploy(docs, "--set", "colour=blue").Wait().Exits(0)
	s.Incoming(doc.ConfigMap("settings", "{colour: '{{ .Values.colour }}'}"), seed)
	want := moveOf(s, 2, s.Gone("Service/retired"), s.Same("Role/seed"))
	want.Between = all(s.History("superseded", "deployed"), old.History())
	want.RollbackTo, want.RolledBack = 1, all(s.Has("ConfigMap/settings", ".data.colour", "red"))
	return want
}

func configMapRecordsInAnotherNamespace(s *scene.Scene) Want {
	s.Driver = "configmap"
	old := elsewhere(s)
	old.Deploy(pinned(s, red))
	old.DeployFailing(pinned(s, red), pinned(s, doc.Service("leaked")))
	s.Incoming(blue)
	return moveOf(s, 2, s.Gone("Service/leaked"), old.History())
}

// The Role has no namespace in the chart, so it lies in the old one. Its namesake here is somebody else's.
func movedReleaseLeavesAnObject(s *scene.Scene) Want {
	old := elsewhere(s)
	old.Deploy(pinned(s, red), pinned(s, doc.Service("retired")), doc.Role("reader"))
	s.Create(doc.Role("reader"))
	s.Incoming(blue)
	want := moveOf(s, 1, s.Gone("Service/retired"), s.Same("Role/reader"), old.Same("Role/reader"))
	want.Mentions = []string{"remain for Role/reader"}
	want.Between = all(holds(old, "reader", true), holds(old, "settings", false), holds(s, "reader", false))
	return want
}

// holds claims that the first revision has an object of that name, or that it has none.
func holds(s *scene.Scene, name string, want bool) scene.Claim {
	return scene.That(fmt.Sprintf("that the record in %s holds %s is %t", s.Namespace, name, want), func() bool {
		return strings.Contains(s.Record(1).Manifest(), name) == want
	})
}

func movedReleaseWasAbandoned(s *scene.Scene) Want {
	old := elsewhere(s)
	old.Deploy(pinned(s, red))
	old.CopyRecord(1, 2, "deployed")
	old.CopyRecord(1, 3, "pending-upgrade")
	s.AwaitSilence(time.Second)
	s.Incoming(blue)
	s.Flags = []string{"--stale-after=1s"}
	want := moveOf(s, 3)
	want.Between = all(s.History("superseded", "deployed", "failed"), old.History())
	return want
}

// The records name this namespace and lie in another, as Flux keeps them for a targetNamespace.
func recordsInAStorageNamespace(s *scene.Scene) Want {
	storage := elsewhere(s)
	byFlux := red.Meta("labels: {helm.toolkit.fluxcd.io/name: shop, helm.toolkit.fluxcd.io/namespace: $NS-old}")
	s.StartDeploy([]doc.Doc{byFlux, doc.Service("retired")}, "--set", "colour=blue").Wait().Exits(0)
	storage.Deploy()
	storage.SetPayload(1, s.Encode(s.Record(1)))
	s.Delete(s.RecordRef(1))
	s.Incoming(doc.ConfigMap("settings", "{colour: '{{ .Values.colour }}'}"))
	s.HelmFlags = []string{"--reuse-values"}
	want := moveOf(s, 1, s.Gone("Service/retired"), storage.History())
	want.HelmError = ""
	return want
}

func twinSharesAClusterRole(s *scene.Scene) Want {
	twin, reader := elsewhere(s), doc.Role(s.Namespace).With("kind: ClusterRole")
	twin.Deploy(red, reader)
	s.Incoming(blue, reader, doc.Role("seed").Hook("post-install"))
	return Want{
		Code: "ownership", Needs: "takeover=ClusterRole/$NS", HelmError: notOwned,
		After: all(isBlue(s), s.Exists("Role/seed"), twin.Same("ConfigMap/settings"), twin.History("deployed")),
	}
}

func recordsElsewhereAreOutOfSight(s *scene.Scene) Want {
	elsewhere(s).Deploy(pinned(s, red))
	s.AsNamespaceAdmin()
	s.Incoming(blue)
	s.Flags = []string{"--allow", "takeover"}
	return Want{Code: "records-elsewhere", Mentions: []string{"may not read"}, HelmError: notOwned}
}

func recordsElsewhereArePending(s *scene.Scene) Want {
	old := elsewhere(s)
	old.Deploy(pinned(s, red))
	old.CopyRecord(1, 2, "pending-upgrade")
	s.Incoming(blue)
	s.Flags = []string{"--allow", "takeover", "--max-wait=0"}
	return Want{Code: "records-elsewhere", Busy: true, Mentions: []string{"pending-upgrade"}, HelmError: notOwned}
}

func moveStrandsAStatefulSet(s *scene.Scene) Want {
	db := doc.StatefulSet("db").Claiming("data", "1Gi")
	elsewhere(s).Deploy(pinned(s, red), db)
	s.Incoming(blue, db)
	s.Flags = []string{"--allow", "takeover"}
	return Want{Code: "data-loss", Needs: "data-loss=StatefulSet/db", HelmError: notOwned}
}

func twinInAnotherNamespace(s *scene.Scene) Want {
	twin := elsewhere(s)
	twin.Deploy(red)
	s.Incoming(blue)
	return Want{After: all(
		isBlue(s), twin.Keeps("ConfigMap/settings", ".data.colour"), twin.Keeps(twin.RecordRef(1), ".data.release"),
	)}
}
