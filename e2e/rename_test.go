package e2e_test

import (
	"slices"
	"testing"

	"github.com/unsnag/unsnag/e2e/internal/doc"
	"github.com/unsnag/unsnag/e2e/internal/scene"
	"github.com/unsnag/unsnag/e2e/internal/tools"
)

// shopObjects is a chart whose objects have the same names and namespace under any release.
func shopObjects(s *scene.Scene, labels string) []doc.Doc {
	const kept = `{{ dig "data" "password" (randAlphaNum 16 | b64enc) (lookup "v1" "Secret" "$NS" "login") }}`
	docs := []doc.Doc{
		doc.Deployment("api").Selecting("{app: api" + labels + "}"),
		doc.StatefulSet("db").Claiming("data", "1Gi").Selecting("{app: db" + labels + "}"),
		doc.Service("api").Spec("selector: {app: api" + labels + "}"),
		doc.Claim("files", "1Gi"),
		doc.New("v1", "Secret", "login").With("data: {password: '" + kept + "'}"),
	}
	for at := range docs {
		docs[at] = docs[at].Meta("{namespace: $NS, labels: {release: '{{ .Release.Name }}'}}")
	}
	docs = append(docs, doc.Role("$NS").With("kind: ClusterRole"))
	for at := range docs {
		docs[at] = doc.Doc(s.Expand(string(docs[at])))
	}
	return docs
}

// deployShop returns the claims that its objects, pods and password are still the same ones.
func deployShop(s, old *scene.Scene, docs []doc.Doc) []scene.Claim {
	s.Create(doc.Storage("1Gi", "1Gi")...)
	old.Deploy(docs...)
	old.Deploy(append(slices.Clone(docs), doc.ConfigMap("retired", "{}"))...)
	s.Expect(s.Has("PersistentVolumeClaim/files", ".status.phase", "Bound"))
	return []scene.Claim{
		s.SamePods(2), s.NoOrphans(), s.Count("ReplicaSet", 1), s.Same("Service/api"), s.Same("ClusterRole/$NS"),
		s.Same("PersistentVolumeClaim/files"), s.Same("PersistentVolumeClaim/data-db-0"),
		s.Same("Secret/login"), s.Keeps("Secret/login", ".data.password"),
	}
}

// followTheRecipe takes the steps of "Rename a release" in docs/incidents.md.
func followTheRecipe(s, old, renamed *scene.Scene, allow string, same []scene.Claim) {
	s.T.Helper()
	renamed.Upgrade().Fails("invalid ownership metadata")
	renamed.Fix().Exits(3).WritesNothing().Mentions("takeover")
	renamed.Fix("--allow", allow).Exits(0)
	renamed.Fix().Exits(0).WritesNothing()
	s.Expect(same...)
	// No pod becomes ready here, so a rollout might not get as far as to replace one.
	same = append(same, s.Keeps("Deployment/api", ".spec.template"), s.Keeps("StatefulSet/db", ".spec.template"))
	renamed.Upgrade().Exits(0)
	s.Expect(same...)

	old.Helm("uninstall", old.Release).Exits(0)
	s.Expect(append(same, old.History(), old.Gone("ConfigMap/retired"))...)
	renamed.Fix().Exits(0).WritesNothing()
	renamed.Upgrade().Exits(0)
	s.Expect(append(same, s.Has("Service/api", ".metadata.labels.release", renamed.Release))...)

	// They are the new release's own now.
	renamed.Helm("uninstall", renamed.Release).Exits(0)
	s.Expect(s.Gone("Deployment/api"), s.Gone("ClusterRole/$NS"))
}

func TestRenameARelease(t *testing.T) {
	scene.EachHelm(t, func(_ *testing.T, s *scene.Scene) {
		docs, renamed := shopObjects(s, ""), s.Neighbour("store")
		same := append(deployShop(s, s, docs), s.Same("Deployment/api"), s.Same("StatefulSet/db"))
		renamed.Incoming(docs...)
		followTheRecipe(s, s, renamed, "takeover", same)
	})
}

// The charts of `helm create` have the release's name in every selector.
func TestRenameAReleaseThatIsInItsSelectors(t *testing.T) {
	scene.EachHelm(t, func(_ *testing.T, s *scene.Scene) {
		docs, renamed := shopObjects(s, ", instance: '{{ .Release.Name }}'"), s.Neighbour("store")
		same := deployShop(s, s, docs)
		renamed.Incoming(docs...)
		followTheRecipe(s, s, renamed, "takeover,recreate", same)
	})
}

func TestRenameAReleaseIntoAnotherNamespace(t *testing.T) {
	scene.EachHelm(t, func(_ *testing.T, s *scene.Scene) {
		docs, renamed := shopObjects(s, ""), s.Neighbour("store")
		same := append(deployShop(s, s, docs), s.Same("Deployment/api"), s.Same("StatefulSet/db"))
		renamed.Namespace += "-new"
		renamed.HelmFlags = []string{"--create-namespace"}
		renamed.Incoming(docs...)
		followTheRecipe(s, s, renamed, "takeover", same)
	})
}

func TestMoveAReleaseToAnotherNamespace(t *testing.T) {
	scene.EachHelm(t, func(_ *testing.T, s *scene.Scene) {
		s.Create(doc.New("v1", "Namespace", "$NS-old"))
		docs, old := shopObjects(s, ""), s.Neighbour(s.Release)
		old.Namespace += "-old"
		same := append(deployShop(s, old, docs), s.Same("Deployment/api"), s.Same("StatefulSet/db"))
		s.Incoming(docs...)
		followTheRecipe(s, old, s, "takeover", same)
	})
}

func TestMoveAReleaseAwayFromItsObjects(t *testing.T) {
	scene.EachHelm(t, func(_ *testing.T, s *scene.Scene) {
		docs, moved := shopObjects(s, ""), s.Neighbour(s.Release)
		same := append(deployShop(s, s, docs), s.Same("Deployment/api"), s.Same("StatefulSet/db"))
		s.Deploy(docs...)
		moved.Namespace += "-new"
		moved.HelmFlags = []string{"--create-namespace"}
		moved.Incoming(docs...)

		moved.Fix("--allow", "takeover").Exits(0).Finds("records-elsewhere", scene.Repaired)
		moved.Upgrade().Exits(0)
		s.Helm("uninstall", s.Release).Fails("not found")
		moved.Helm("rollback", moved.Release).Exits(0)
		s.Expect(same...)
	})
}

// Everything goes wrong once: the old release's last upgrade has failed, and so does the new one's first.
func TestRenameAReleaseAfterFailures(t *testing.T) {
	scene.EachHelm(t, func(_ *testing.T, s *scene.Scene) {
		docs, renamed := shopObjects(s, ""), s.Neighbour("store")
		s.HelmVersion = tools.Helms()[0]
		same := append(deployShop(s, s, docs), s.Same("Deployment/api"), s.Same("StatefulSet/db"))
		s.DeployFailing(append(slices.Clone(docs), doc.Job("wipe").Hook("pre-delete"))...)

		renamed.Incoming(docs...)
		renamed.Fix("--allow", "takeover", "--atomic").Exits(0).Mentions("--no-hooks")
		renamed.StartDeploy(append(slices.Clone(docs), doc.FailingHook()), "--atomic", "--timeout=1s").Wait().Fails()
		s.Expect(same...)

		renamed.Fix().Exits(0)
		renamed.Upgrade().Exits(0)
		s.Helm("uninstall", s.Release, "--no-hooks").Exits(0)
		s.Expect(same...)
	})
}

func TestUndoOfARename(t *testing.T) {
	t.Parallel()
	s := scene.Single(t)
	docs, renamed := shopObjects(s, ", instance: '{{ .Release.Name }}'"), s.Neighbour("store")
	same := deployShop(s, s, docs)
	same = append(same, s.Keeps(s.RecordRef(2), ".data.release"), s.Keeps("Service/api", ".spec.selector"))
	renamed.Incoming(docs...)
	renamed.Fix("--allow", "takeover,recreate").Exits(0)
	renamed.Undo().Exits(0)
	s.Expect(append(same, renamed.History())...)
	s.Deploy(docs...)
}
