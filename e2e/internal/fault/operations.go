package fault

import (
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/unsnag/unsnag/e2e/internal/doc"
	"github.com/unsnag/unsnag/e2e/internal/scene"
)

var operations = []Fault{
	{Name: "killed-upgrade", Stage: killedUpgrade},
	{Name: "killed-install", Stage: killedInstall},
	{Name: "killed-upgrade-in-configmaps", Stage: killedUpgradeInConfigMaps},
	{Name: "pending-rollback", Stage: pendingRollback},
	{Name: "uninstalling", Stage: uninstalling},
	{Name: "unknown-status", Stage: unknownStatus},
	{Name: "pending-record-is-immutable", Stage: pendingRecordIsImmutable},
}

const (
	inProgress = "another operation (install/upgrade/rollback) is in progress"
	noDeployed = "has no deployed releases"
)

// goStale makes the silence of the staged operation count as its death. Plan never waits, so the staging does.
func goStale(s *scene.Scene) {
	s.Flags = append(s.Flags, "--stale-after=1s")
	s.AwaitSilence(time.Second)
}

func nothingPending(s *scene.Scene) scene.Claim {
	return scene.That("no revision is pending", func() bool {
		return !slices.ContainsFunc(s.Statuses(), func(status string) bool { return strings.HasPrefix(status, "pending") })
	})
}

func keepsApplyMethod(s *scene.Scene) scene.Claim {
	method := s.Record(1)["apply_method"]
	return scene.That("every revision has the first one's apply_method", func() bool {
		return !slices.ContainsFunc(s.Revisions(), func(revision int) bool { return s.Record(revision)["apply_method"] != method })
	})
}

func killedUpgrade(s *scene.Scene) Want {
	s.Deploy(red, api)
	s.DeployKilled(red, api.Container("env: [{name: TRIAL, value: 'yes'}]"), doc.Service("trial"))
	s.Incoming(blue, api)
	goStale(s)
	return Want{
		Code: "pending-operation", HelmError: inProgress, RollbackTo: 1,
		Between: all(nothingPending(s), s.Same("Service/trial"), s.Keeps("Deployment/api", ".metadata.generation")),
		After:   all(isBlue(s), s.Gone("Service/trial"), s.Has("Deployment/api", container+".env", ""), keepsApplyMethod(s)),
	}
}

func killedInstall(s *scene.Scene) Want {
	seed := doc.ConfigMap("seed", "{}").Hook("post-install")
	s.AsNamespaceAdmin()
	s.DeployKilled(red, doc.Claim("files", "1Gi"))
	s.Incoming(blue, doc.Claim("files", "1Gi"), seed)
	goStale(s)
	return Want{
		Code: "pending-operation", Mentions: []string{"hook"}, HelmError: inProgress,
		Between: all(s.History("failed")),
		After:   all(isBlue(s), s.Same("PersistentVolumeClaim/files")),
	}
}

func killedUpgradeInConfigMaps(s *scene.Scene) Want {
	s.Driver = "configmap"
	s.Deploy(red)
	s.DeployKilled(red, doc.Role("trial"))
	s.Incoming(blue)
	goStale(s)
	return Want{
		Code: "pending-operation", HelmError: inProgress,
		After: all(isBlue(s), s.Gone("Role/trial"), s.Count("Secret", 0, "owner=helm"), keepsApplyMethod(s)),
	}
}

func pendingRollback(s *scene.Scene) Want {
	s.Deploy(red)
	s.CopyRecord(1, 2, "pending-rollback")
	s.EditRecord(2, func(r scene.Record) { r["from_a_later_helm"] = 9007199254740993 })
	s.Incoming(blue)
	goStale(s)
	unknownField := scene.That("the record keeps an unknown field to its last digit", func() bool {
		return s.Record(2)["from_a_later_helm"] == json.Number("9007199254740993")
	})
	return Want{Code: "pending-operation", HelmError: inProgress, Between: all(s.History("deployed", "failed"), unknownField), After: all(isBlue(s))}
}

func uninstalling(s *scene.Scene) Want {
	s.Deploy(red, doc.Service("api"))
	s.SetStatus(1, "uninstalling")
	s.Delete("Service/api") // as far as the uninstall got
	s.Incoming(blue, doc.Service("api"))
	goStale(s)
	return Want{Code: "pending-operation", HelmError: noDeployed, After: all(isBlue(s), s.Same("ConfigMap/settings"), s.Exists("Service/api"))}
}

func unknownStatus(s *scene.Scene) Want {
	s.Deploy(red)
	s.SetStatus(1, "unknown")
	s.Incoming(blue)
	goStale(s)
	return Want{Code: "pending-operation", HelmError: noDeployed, After: all(isBlue(s), s.Same("ConfigMap/settings"))}
}

func pendingRecordIsImmutable(s *scene.Scene) Want {
	s.Deploy(red)
	s.CopyRecord(1, 2, "pending-upgrade")
	s.Edit(s.RecordRef(2), "immutable: true")
	s.Incoming(blue)
	goStale(s)
	return Want{Code: "pending-operation", HelmError: inProgress, Between: all(s.History("deployed", "failed")), After: all(isBlue(s))}
}
