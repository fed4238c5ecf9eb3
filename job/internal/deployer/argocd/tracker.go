package argocd

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/deployer"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/record"
)

// Argo CD's marks.
var (
	trackingID    = fields.At("metadata", "annotations", "argocd.argoproj.io/tracking-id")
	hookPhases    = fields.At("metadata", "annotations", "argocd.argoproj.io/hook")
	syncOptions   = fields.At("metadata", "annotations", "argocd.argoproj.io/sync-options")
	instanceLabel = fields.At("metadata", "labels", "app.kubernetes.io/instance")
	// lastApplied is Argo CD's baseline when it applies client-side.
	lastApplied = fields.At("metadata", "annotations", "kubectl.kubernetes.io/last-applied-configuration")
)

const noPrune = "Prune=false"

type tracker struct{ app string }

func hasSyncOption(obj fields.Object, option string) bool {
	return slices.ContainsFunc(strings.Split(syncOptions.Text(obj), ","), func(given string) bool {
		return strings.TrimSpace(given) == option
	})
}

func (tracker) Handling(target fields.Object, handling deployer.Handling) deployer.Handling {
	switch {
	case hasSyncOption(target, "Replace=true"):
		handling.ServerSide, handling.Replace = false, true
	case hasSyncOption(target, "ServerSideApply=true"):
		handling.ServerSide = true
	case hasSyncOption(target, "ServerSideApply=false"):
		handling.ServerSide = false
	}

	// A forced replacement is deleted and created anew on each sync, just as a hook is.
	phases := hookPhases.Text(target)
	forced := handling.Replace && hasSyncOption(target, "Force=true")
	if phases == "" && !forced {
		return handling
	}
	handling.Hook = &record.Hook{}
	if phases == "" || strings.Contains(strings.ReplaceAll(phases, "SyncFail", ""), "Sync") {
		handling.Hook.Events = []string{record.PostUpgrade}
	}
	return handling
}

func (tracker) Baseline(target, live fields.Object, serverSide bool) fields.Object {
	var base fields.Object
	if serverSide {
		applied := fields.OwnersOf(live).Where(func(owner fields.Owner) bool { return owner.Applies(manager) })
		base = fields.WithoutClaimDefaults(applied.Extract(live))
	} else {
		var err error
		if base, err = (cluster.Reply{Body: []byte(lastApplied.Text(live))}).Object(); err != nil || base.GetKind() == "" {
			base = fields.Stub(target)
		}
		base.SetAPIVersion(target.GetAPIVersion())
	}
	trackingID.Remove(base) // Argo CD adds it to every document
	return base
}

func (tracker) WithBaseline(obj, doc fields.Object) fields.Object {
	doc, obj = doc.DeepCopy(), obj.DeepCopy()
	lastApplied.Remove(doc)
	raw, _ := json.Marshal(doc.Object) // it was decoded from JSON
	lastApplied.Set(obj, string(raw)+"\n")
	return obj
}

func (tracker) Keep(obj fields.Object) string {
	syncOptions.Set(obj, strings.TrimPrefix(syncOptions.Text(obj)+","+noPrune, ","))
	return "annotate it with " + syncOptions.Last() + "=" + noPrune
}
