package rehearsal

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/record"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// Argo CD's marks.
var (
	ArgoTrackingID = fields.At("metadata", "annotations", "argocd.argoproj.io/tracking-id")
	argoHook       = fields.At("metadata", "annotations", "argocd.argoproj.io/hook")
	argoOptions    = fields.At("metadata", "annotations", "argocd.argoproj.io/sync-options")
	instanceLabel  = fields.At("metadata", "labels", "app.kubernetes.io/instance")
	// lastApplied is Argo CD's baseline when it applies client-side.
	lastApplied = fields.At("metadata", "annotations", "kubectl.kubernetes.io/last-applied-configuration")
)

// WithLastApplied returns a copy of obj that names doc as what kubectl last applied.
func WithLastApplied(obj, doc fields.Object) fields.Object {
	doc, obj = doc.DeepCopy(), obj.DeepCopy()
	lastApplied.Remove(doc)
	raw, _ := json.Marshal(doc.Object) // it was decoded from JSON
	lastApplied.Set(obj, string(raw)+"\n")
	return obj
}

func hasSyncOption(obj fields.Object, option string) bool {
	return slices.ContainsFunc(strings.Split(argoOptions.Text(obj), ","), func(given string) bool { return strings.TrimSpace(given) == option })
}

// readSyncOptions applies the annotations with which one object departs from the Application's settings.
func readSyncOptions(change *Change) {
	target := change.Target
	if hasSyncOption(target, "ServerSideApply=true") || hasSyncOption(target, "ServerSideApply=false") {
		change.ServerSide = hasSyncOption(target, "ServerSideApply=true")
	}
	if hasSyncOption(target, "Replace=true") {
		change.ServerSide, change.Replace = false, true
	}
	// Both are deleted and created anew on each sync.
	if phases := argoHook.Text(target); phases != "" || change.Replace && hasSyncOption(target, "Force=true") {
		change.Hook = &record.Hook{Path: change.Source}
		if phases == "" || strings.Contains(strings.ReplaceAll(phases, "SyncFail", ""), "Sync") {
			change.Hook.Events = []string{"post-upgrade"}
		}
	}
}

// adoptArgoState reads from the live object what Argo CD keeps there in place of a release record.
func adoptArgoState(change *Change) {
	if change.Live == nil || change.Hook != nil {
		return
	}
	if change.ServerSide {
		applied := fields.OwnersOf(change.Live).Where(func(owner fields.Owner) bool { return owner.Applies(snag.ArgoCD.FieldManager()) })
		change.Base = fields.WithoutClaimDefaults(applied.Extract(change.Live))
		ArgoTrackingID.Remove(change.Base)
		return
	}
	base, err := cluster.Reply{Body: []byte(lastApplied.Text(change.Live))}.Object()
	if err != nil || base.GetKind() == "" {
		base = fields.Stub(change.Target)
	}
	ArgoTrackingID.Remove(base) // Argo CD adds it to every document
	base.SetAPIVersion(change.Ref.APIVersion)
	change.Base = base
}

// argoPrunes finds the Application's objects that the chart lacks. Argo CD keeps no list of them, so it looks only at
// the kinds whose loss could cost data.
func (r *Rehearser) argoPrunes(ctx context.Context, result *Result) ([]*Prune, error) {
	var prunes []*Prune
	for _, kind := range []schema.GroupKind{snag.Claim, snag.StatefulSet, snag.Deployment, snag.Service, snag.Namespace, snag.CRD} {
		served, _, err := r.world.Resolve(ctx, kind.WithVersion("v1"))
		if err != nil || r.App == "" {
			return nil, err
		}
		items, err := r.world.List(ctx, cluster.Query{Resource: served, Namespace: r.Release.Namespace, MetadataOnly: true})
		if err != nil && !cluster.Refused(err, cluster.Forbidden) {
			return nil, err
		}
		for _, item := range items {
			ref := snag.RefOf(item)
			if result.Change(ref.Key()) != nil || !r.tracks(item) {
				continue
			}
			live, err := r.world.Object(ctx, ref)
			if err != nil {
				return nil, err
			}
			if live != nil {
				prunes = append(prunes, &Prune{Ref: ref, Resource: served, Live: live, Kept: hasSyncOption(live, "Prune=false")})
			}
		}
	}
	return prunes, nil
}

func (r *Rehearser) tracks(obj fields.Object) bool {
	if len(obj.GetOwnerReferences()) > 0 || argoHook.Has(obj) || record.HookEvents.Has(obj) {
		return false
	}
	if id := ArgoTrackingID.Text(obj); id != "" {
		return strings.HasPrefix(id, r.App+":") && strings.HasSuffix(id, "/"+obj.GetName())
	}
	return instanceLabel.Text(obj) == r.App && slices.Contains(fields.OwnersOf(obj).Managers(), snag.ArgoCD.FieldManager())
}
