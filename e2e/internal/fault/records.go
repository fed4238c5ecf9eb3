package fault

import (
	"slices"

	"github.com/unsnag/unsnag/e2e/internal/doc"
	"github.com/unsnag/unsnag/e2e/internal/scene"
)

var records = []Fault{
	{Name: "newest-record-is-not-base64", Stage: newestRecordIsNotBase64},
	{Name: "only-record-is-truncated", Stage: onlyRecordIsTruncated},
	{Name: "record-without-info", Stage: recordWithoutInfo},
	{Name: "manifest-is-not-yaml", Stage: manifestIsNotYAML},
	{Name: "name-label-is-wrong", Stage: nameLabelIsWrong},
	{Name: "deployed-label-on-the-wrong-record", Stage: deployedLabelOnTheWrongRecord},
	{Name: "payload-version-is-too-low", Stage: payloadVersionIsTooLow},
	{Name: "three-deployed", Stage: threeDeployed},
	{Name: "deployed-behind-an-uninstall", Stage: deployedBehindAnUninstall, SinceHelm: reinstalls},
	{Name: "uninstalled-at-v10", Stage: uninstalledAtV10},
	{Name: "rolled-back-from-v9", Stage: rolledBackFromV9},
	{Name: "rebuilt-record-holds-defaults", Stage: rebuiltRecordHoldsDefaults},
	{Name: "storage-lost", Stage: storageLost},
	{Name: "record-has-a-field-of-the-wrong-type", Stage: recordHasAFieldOfTheWrongType, Only: helm3},
}

const recordExists = "release: already exists"

func newestRecordIsNotBase64(s *scene.Scene) Want {
	s.Deploy(red)
	s.CopyRecord(1, 2, "failed")
	s.SetPayload(2, "*** not base64 ***")
	s.Incoming(blue)
	return Want{Code: "record-corrupt", HelmError: recordExists, After: all(isBlue(s), s.Same("ConfigMap/settings"))}
}

// Deleting the record would turn the upgrade into an install, which leaks what the chart drops.
func onlyRecordIsTruncated(s *scene.Scene) Want {
	s.Deploy(red, doc.ConfigMap("retired", "{}"))
	s.SetPayload(1, s.Encode(s.Record(1))[:200])
	s.Incoming(blue)
	return Want{Code: "record-corrupt", HelmError: "no revision for release", After: all(isBlue(s), s.Same("ConfigMap/settings"), s.Gone("ConfigMap/retired"))}
}

func recordWithoutInfo(s *scene.Scene) Want {
	s.Deploy(red)
	s.CopyRecord(1, 2, "failed")
	s.EditRecord(2, func(r scene.Record) { delete(r, "info") })
	s.Incoming(blue)
	return Want{Code: "record-corrupt", HelmError: "nil pointer", After: all(isBlue(s))}
}

func manifestIsNotYAML(s *scene.Scene) Want {
	s.Deploy(red, doc.Service("api"))
	s.SetManifest(1, red, doc.Service("api"), "kind: [unclosed")
	s.Incoming(blue)
	return Want{Code: "record-corrupt", HelmError: "current release manifest", After: all(isBlue(s), s.Same("ConfigMap/settings"), s.Gone("Service/api"))}
}

func nameLabelIsWrong(s *scene.Scene) Want {
	s.Deploy(red)
	s.Deploy(red, doc.Service("api"))
	s.Edit(s.RecordRef(2), "metadata: {labels: {name: null, status: null}}")
	s.Incoming(blue)
	return Want{Code: "record-labels", HelmError: recordExists, Between: all(s.History("superseded", "deployed")), After: all(isBlue(s), s.Gone("Service/api"))}
}

func deployedLabelOnTheWrongRecord(s *scene.Scene) Want {
	s.Deploy(red)
	s.Deploy(red, doc.Service("api"))
	s.CopyRecord(1, 3, "failed")
	s.Edit(s.RecordRef(1), "metadata: {labels: {status: deployed}}")
	s.Edit(s.RecordRef(2), "metadata: {labels: {status: superseded}}")
	s.Incoming(blue)
	return Want{Code: "record-labels", After: all(isBlue(s), s.Gone("Service/api"))}
}

func payloadVersionIsTooLow(s *scene.Scene) Want {
	s.Deploy(red)
	s.CopyRecord(1, 2, "failed")
	s.EditRecord(2, func(r scene.Record) { r["version"] = 1 })
	s.Incoming(blue)
	return Want{Code: "record-labels", HelmError: recordExists, After: all(isBlue(s))}
}

func threeDeployed(s *scene.Scene) Want {
	s.Deploy(red)
	s.CopyRecord(1, 2, "deployed")
	s.CopyRecord(1, 3, "deployed")
	s.Incoming(blue)
	one := scene.That("only the newest revision is deployed", func() bool {
		statuses := s.Statuses()
		return slices.Index(statuses, "deployed") == len(statuses)-1
	})
	return Want{Code: "several-deployed", Between: all(s.History("superseded", "superseded", "deployed")), After: all(isBlue(s), one)}
}

// Helm 3 leaves this when it uninstalls after a failed upgrade.
func deployedBehindAnUninstall(s *scene.Scene) Want {
	s.Deploy(red)
	s.CopyRecord(1, 2, "uninstalled")
	s.Delete("ConfigMap/settings")
	s.Incoming(blue, doc.Role("seed").Hook("post-install"))
	return Want{Code: "several-deployed", After: all(isBlue(s), s.Exists("Role/seed"), s.History("superseded", "superseded", "deployed"))}
}

// renumber makes the one deployed revision the ninth, as --history-max=1 would after eight upgrades.
func renumber(s *scene.Scene, status string) {
	s.CopyRecord(1, 9, status)
	s.Delete(s.RecordRef(1))
}

func uninstalledAtV10(s *scene.Scene) Want {
	s.Deploy(red)
	renumber(s, "superseded")
	s.CopyRecord(9, 10, "deployed")
	s.Helm("uninstall", s.Release, "--keep-history").Exits(0)
	s.Incoming(blue)
	return Want{Code: "history-order", HelmError: noDeployed, After: all(isBlue(s))}
}

func rolledBackFromV9(s *scene.Scene) Want {
	s.Deploy(red)
	renumber(s, "uninstalled")
	s.CopyRecord(9, 10, "deployed")
	s.Incoming(blue)
	return Want{Code: "history-order", HelmError: "a name that is still in use", After: all(isBlue(s), s.Same("ConfigMap/settings"))}
}

// The ReplicaSet carries the release's annotations too, and the claim is one that the chart no longer has.
func storageLost(s *scene.Scene) Want {
	s.Deploy(red, api.Container("env: [{name: OLD, value: x}]"), doc.Service("retired"), doc.Claim("files", "1Gi"),
		doc.Secret("tokens", "{current: a, revoked: b}"))
	s.Expect(s.Count("Pod", 1))
	s.Delete(s.RecordRef(1))
	s.Incoming(blue, api, doc.Secret("tokens", "{current: a}"))
	return Want{
		Code:    "lost-storage",
		Between: all(s.SamePods(1)),
		After: all(isBlue(s), s.Gone("Service/retired"), s.Has("Deployment/api", container+".env", ""), s.Same("Deployment/api"),
			s.Same("ReplicaSet/"+s.List("ReplicaSet")[0].GetName()), s.Same("PersistentVolumeClaim/files"), s.Has("Secret/tokens", ".data.revoked", "")),
	}
}

func rebuiltRecordHoldsDefaults(s *scene.Scene) Want {
	headless := doc.Service("api").Spec("clusterIP: None")
	s.Deploy(red, headless)
	s.CopyRecord(1, 2, "failed")
	s.SetPayload(2, "*** not base64 ***")
	s.Incoming(blue, headless)
	return Want{Code: "record-corrupt", HelmError: recordExists, After: all(isBlue(s), s.Same("Service/api"))}
}

// The manifest and the values are still readable, and must outlast the repair.
func recordHasAFieldOfTheWrongType(s *scene.Scene) Want {
	s.Deploy(red)
	s.StartDeploy([]doc.Doc{red, doc.Service("api")}, "--set", "colour=blue").Wait().Exits(0)
	s.EditRecord(2, func(r scene.Record) { r["chart"] = map[string]any{"templates": "none"} })
	s.Edit(s.RecordRef(2), "metadata: {annotations: {edited: by-hand}}")
	s.Incoming(doc.ConfigMap("settings", "{colour: '{{ .Values.colour }}'}"))
	return Want{Code: "record-corrupt", HelmError: recordExists, After: all(isBlue(s), s.Gone("Service/api"))}
}
