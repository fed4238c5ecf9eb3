package fault

import (
	"github.com/unsnag/unsnag/e2e/internal/doc"
	"github.com/unsnag/unsnag/e2e/internal/scene"
)

// Older Helms do not install over an uninstalled history. 3.14.4 does, but the build under test calls itself 3.14.
const reinstalls = "3.15"

var uninstalls = []Fault{
	{Name: "uninstall-missed-objects", Stage: uninstallMissedObjects, SinceHelm: reinstalls},
	{Name: "uninstall-missed-a-failed-revision", Stage: uninstallMissedAFailedRevision, SinceHelm: reinstalls},
	{Name: "uninstall-missed-a-dropped-key", Stage: uninstallMissedADroppedKey, SinceHelm: reinstalls, Only: helm3},
	{Name: "uninstall-and-a-failed-install", Stage: uninstallAndAFailedInstall, SinceHelm: reinstalls},
	{Name: "uninstall-at-v10-missed-an-object", Stage: uninstallAtV10MissedAnObject},
}

var harmlessUninstalls = []Fault{
	{Name: "clean-uninstall-kept-objects", Stage: cleanUninstallKeptObjects, SinceHelm: reinstalls},
	{Name: "uninstall-missed-only-data", Stage: uninstallMissedOnlyData, SinceHelm: reinstalls},
}

// failEarly stages an upgrade that fails before it applies or prunes anything.
func failEarly(s *scene.Scene, docs ...doc.Doc) {
	s.StartDeploy(append(docs, doc.FailingHook().Hook("pre-upgrade"))).Wait().Fails("doomed")
}

func uninstall(s *scene.Scene) { s.Helm("uninstall", s.Release, "--keep-history").Exits(0) }

func uninstallMissedObjects(s *scene.Scene) Want {
	s.Deploy(red, api, doc.Service("api"), doc.Role("kept").Keep(), doc.Role("taken"), doc.Secret("login", "{key: a}"))
	failEarly(s, red)
	uninstall(s)
	s.Edit("Role/taken", "metadata: {annotations: {meta.helm.sh/release-name: billing}}")
	s.Incoming(blue, doc.Role("seed").Hook("post-install"))
	return Want{Code: "uninstall-leftovers", After: all(
		isBlue(s), s.Gone("Deployment/api"), s.Gone("Service/api"), s.Exists("Role/seed"),
		s.Same("Role/kept"), s.Same("Role/taken"), s.Same("Secret/login"),
	)}
}

func uninstallMissedAFailedRevision(s *scene.Scene) Want {
	s.Deploy(red)
	s.DeployFailing(red, doc.Service("api"))
	s.DeployFailing(red)
	uninstall(s)
	s.Incoming(blue)
	return Want{Code: "uninstall-leftovers", After: all(isBlue(s), s.Gone("Service/api"))}
}

func uninstallMissedADroppedKey(s *scene.Scene) Want {
	s.Deploy(doc.ConfigMap("settings", "{colour: red, shade: dark}"))
	failEarly(s, doc.Role("reader"))
	uninstall(s)
	s.Incoming(blue)
	return Want{Code: "uninstall-leftovers", After: all(
		isBlue(s), s.Same("ConfigMap/settings"), s.Has("ConfigMap/settings", ".data.shade", ""),
	)}
}

func uninstallAndAFailedInstall(s *scene.Scene) Want {
	s.Deploy(red, doc.Service("api"))
	failEarly(s, red)
	uninstall(s)
	s.SetStatus(1, "superseded") // as newer Helms leave it
	s.AwaitSilence(0)
	s.DeployFailing(red)
	s.Incoming(blue)
	return Want{Code: "uninstall-leftovers", After: all(isBlue(s), s.Gone("Service/api"))}
}

// The repair of the history's order makes an upgrade of the install, which can then do the deleting.
func uninstallAtV10MissedAnObject(s *scene.Scene) Want {
	s.Deploy(red, doc.Service("api"))
	renumber(s, "deployed")
	failEarly(s, red)
	uninstall(s)
	s.Incoming(blue)
	s.SetStatus(9, "superseded") // as newer Helms leave it
	return Want{
		Code: "uninstall-leftovers", HelmError: noDeployed,
		Between: all(s.Same("Service/api")), After: all(isBlue(s), s.Gone("Service/api")),
	}
}

func cleanUninstallKeptObjects(s *scene.Scene) Want {
	files := doc.Claim("files", "1Gi").Keep()
	s.Deploy(red, files, doc.Role("dropped").Keep(), doc.Service("api"))
	s.Deploy(red, files)
	uninstall(s)
	s.Incoming(blue, files)
	return Want{After: all(isBlue(s), s.Same("PersistentVolumeClaim/files"), s.Same("Role/dropped"))}
}

func uninstallMissedOnlyData(s *scene.Scene) Want {
	s.Deploy(red, doc.Claim("files", "1Gi"), doc.Role("issuer"))
	owner := "{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, name: issuer, uid: " +
		s.Field("Role/issuer", ".metadata.uid") + "}"
	s.Create(doc.Secret("issued", "{key: a}").Meta("ownerReferences: [" + owner + "]"))
	failEarly(s, red)
	uninstall(s)
	s.SetStatus(1, "superseded") // as newer Helms leave it
	s.Incoming(blue)
	return Want{
		Code: "uninstall-leftovers", Mentions: []string{"data may go with it", "a Secret would go with it"},
		After: all(isBlue(s), s.Same("PersistentVolumeClaim/files"), s.Same("Role/issuer"), s.Same("Secret/issued")),
	}
}
