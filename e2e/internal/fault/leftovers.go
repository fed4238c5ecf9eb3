package fault

import (
	"github.com/unsnag/unsnag/e2e/internal/doc"
	"github.com/unsnag/unsnag/e2e/internal/scene"
)

var leftovers = []Fault{
	{Name: "failed-upgrade-left-objects-and-fields", Stage: failedUpgradeLeftObjectsAndFields},
	{Name: "only-failed-revisions", Stage: onlyFailedRevisions},
	{Name: "failed-upgrade-changed-a-custom-resource", Stage: failedUpgradeChangedACustomResource, Only: helm3},
	{Name: "duplicates-in-an-atomic-install", Stage: duplicatesInAnAtomicInstall, Only: helm3},
	{Name: "differing-duplicates-in-an-upgrade", Stage: differingDuplicatesInAnUpgrade, Only: helm3},
	{Name: "duplicate-custom-resource", Stage: duplicateCustomResource, Only: helm3},
	{Name: "duplicate-workload-in-an-upgrade", Stage: duplicateWorkloadInAnUpgrade, Only: helm3},
	{Name: "hook-doubles-an-object-in-an-install", Stage: hookDoublesAnObjectInAnInstall, Only: helm3},
	{Name: "hook-doubles-an-object-in-an-upgrade", Stage: hookDoublesAnObjectInAnUpgrade, Only: helm3},
	{Name: "four-faults-at-once", Stage: fourFaultsAtOnce},
	{Name: "duplicate-workload-in-a-new-namespace", Stage: duplicateWorkloadInANewNamespace, Only: helm3},
}

func failedUpgradeLeftObjectsAndFields(s *scene.Scene) Want {
	s.Deploy(red, api)
	s.DeployFailing(red, api.Container("env: [{name: TRIAL, value: x}]"), doc.Role("trial"), doc.Claim("scratch", "1Gi"), doc.Service("claimed"))
	s.Edit("Deployment/api", "[{op: add, path: /spec/template/spec/containers/0/env/-, value: {name: BY_HAND, value: x}}]")
	s.Edit("Service/claimed", "metadata: {annotations: {meta.helm.sh/release-name: billing}}")
	s.Incoming(blue, api)
	return Want{
		Code:    "failed-leftovers",
		Between: all(s.History("superseded", "failed", "failed"), s.Same("Role/trial")),
		After: all(isBlue(s), s.Gone("Role/trial"), s.Has("Deployment/api", container+".env[*].name", "BY_HAND"),
			s.Same("PersistentVolumeClaim/scratch"), s.Same("Service/claimed")),
		RollbackTo: 1, RolledBack: all(s.Has("ConfigMap/settings", ".data.colour", "red"), s.Gone("Role/trial")),
	}
}

func onlyFailedRevisions(s *scene.Scene) Want {
	s.DeployFailing(red, doc.Role("first"))
	s.CopyRecord(1, 2, "failed") // an attempt that failed before it deleted anything
	s.SetManifest(2, red)
	s.Incoming(blue)
	return Want{Code: "failed-leftovers", After: all(isBlue(s), s.Gone("Role/first"))}
}

func failedUpgradeChangedACustomResource(s *scene.Scene) Want {
	s.Create(doc.GadgetCRD(gears))
	s.Deploy(doc.Gadget("{gears: 1}"))
	s.DeployFailing(doc.Gadget("{gears: 2, label: trial}"))
	s.Incoming(doc.Gadget("{gears: 1}"))
	return Want{Code: "failed-leftovers", Between: all(s.Keeps(doc.GadgetRef, ".spec")), After: all(s.Has(doc.GadgetRef, ".spec", `{"gears":1}`))}
}

func duplicatesInAnAtomicInstall(s *scene.Scene) Want {
	account := doc.New("v1", "ServiceAccount", "runner")
	s.HelmFlags = []string{"--atomic", "--timeout=30s"}
	s.Incoming(account, api.Spec("replicas: 0"), account, api.Spec("replicas: 0"), account, doc.ConfigMap("seed", "{}").Hook("post-install"))
	return Want{
		Code: "duplicate-object", HelmError: "already exists",
		After: all(s.Exists("ServiceAccount/runner"), s.Has("Deployment/api", doc.Image, "app:1"), s.Exists("ConfigMap/seed")),
	}
}

func differingDuplicatesInAnUpgrade(s *scene.Scene) Want {
	s.Deploy(doc.Service("api"))
	s.Incoming(doc.Service("api"), red, blue)
	return Want{Code: "duplicate-object", Mentions: []string{"doc-1.yaml", "doc-2.yaml"}, HelmError: `"settings"`, After: all(isBlue(s))}
}

func duplicateCustomResource(s *scene.Scene) Want {
	s.Create(doc.GadgetCRD(gears))
	s.Incoming(doc.Gadget("{gears: 3}"), doc.Gadget("{gears: 3}"))
	return Want{Code: "duplicate-object", HelmError: "already exists", After: all(s.Has(doc.GadgetRef, ".spec.gears", "3"))}
}

// A bare `helm rollback` goes to the appended baseline, so its documents must be whole.
func duplicateWorkloadInAnUpgrade(s *scene.Scene) Want {
	s.Deploy(red)
	s.Incoming(blue, api, api2)
	return Want{
		Code: "duplicate-object", HelmError: `"api"`, After: all(s.Has("Deployment/api", doc.Image, "app:2")),
		RollbackTo: 2, RolledBack: all(s.Has("ConfigMap/settings", ".data.colour", "red")),
	}
}

func hookDoublesAnObjectInAnInstall(s *scene.Scene) Want {
	s.Incoming(red.Hook("pre-install"), blue, doc.Role("seed").Hook("post-install"))
	return Want{Code: "duplicate-object", HelmError: "already exists", After: all(isBlue(s), s.Exists("Role/seed"))}
}

func hookDoublesAnObjectInAnUpgrade(s *scene.Scene) Want {
	s.Deploy(doc.Role("reader"))
	s.Incoming(doc.Role("reader"), red.Hook("pre-upgrade"), blue)
	return Want{Code: "duplicate-object", HelmError: `"settings"`, After: all(isBlue(s))}
}

// A dead upgrade, its leftovers, a removed API in both revisions, and an object made by hand.
func fourFaultsAtOnce(s *scene.Scene) Want {
	old, login := api.With("apiVersion: extensions/v1beta1"), doc.Secret("login", "{user: shop}")
	s.AsNamespaceAdmin()
	s.Deploy(red, api)
	s.DeployFailing(red, api.Container("env: [{name: TRIAL, value: x}]"), doc.Deployment("trial"))
	s.SetManifest(1, red, old)
	s.SetManifest(2, red, old.Container("env: [{name: TRIAL, value: x}]"), doc.Deployment("trial").With("apiVersion: apps/v1beta2"))
	s.SetStatus(2, "pending-upgrade")
	s.CopyRecord(1, 3, "pending-rollback")
	s.Create(login)
	s.Incoming(blue, api2, login)
	goStale(s)
	return Want{
		Code: "failed-leftovers", HelmError: inProgress,
		After:      all(isBlue(s), s.Gone("Deployment/trial"), s.Has("Deployment/api", container+".env", ""), s.Same("Secret/login")),
		RollbackTo: 1, RolledBack: all(s.Has("Deployment/api", doc.Image, "app:1"), s.Same("Secret/login")),
	}
}

// The repair makes an upgrade of the install, and only an install creates the namespace.
func duplicateWorkloadInANewNamespace(s *scene.Scene) Want {
	s.Namespace += "-new"
	s.HelmFlags = []string{"--create-namespace"}
	s.Incoming(api, api)
	return Want{Code: "duplicate-object", HelmError: "already exists", After: all(s.Has("Deployment/api", doc.Image, "app:1"))}
}
