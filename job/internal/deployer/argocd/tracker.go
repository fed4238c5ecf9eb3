package argocd

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/deployer"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/record"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/world"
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

// watchedKinds are those whose loss could cost data or break what remains. Argo CD keeps no list of its objects, so
// others are found only as the owners of these.
var watchedKinds = []schema.GroupKind{
	snag.Claim, snag.StatefulSet, snag.Deployment, snag.Service, snag.Namespace, snag.CRD,
	snag.Secret, snag.ConfigMap, snag.ServiceAccount,
}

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

func (t tracker) Dropped(
	ctx context.Context, view *world.World, namespace string, charted func(snag.Key) bool,
) ([]deployer.Dropped, error) {
	if t.app == "" {
		return nil, nil
	}
	candidates, err := watched(ctx, view, namespace, charted)
	if err != nil {
		return nil, err
	}
	var dropped []deployer.Dropped
	seen := map[snag.Key]bool{}
	for _, item := range candidates {
		ref := snag.RefOf(item)
		if seen[ref.Key()] || charted(ref.Key()) || !t.tracks(item) {
			continue
		}
		seen[ref.Key()] = true
		live, err := view.Object(ctx, ref)
		if err != nil {
			return nil, err
		}
		if live != nil {
			dropped = append(dropped, deployer.Dropped{Ref: ref, Live: live, Kept: hasSyncOption(live, noPrune)})
		}
	}
	return dropped, nil
}

// watched returns the metadata of the objects of the watched kinds, followed by their owners outside the chart.
func watched(
	ctx context.Context, view *world.World, namespace string, charted func(snag.Key) bool,
) ([]fields.Object, error) {
	const question = "all that the sync prunes"
	var found []fields.Object
	for _, kind := range watchedKinds {
		all := snag.Ref{APIVersion: kind.WithVersion("v1").GroupVersion().String(), Kind: kind.Kind, Namespace: namespace}
		items, err := view.Browse(ctx, all, cluster.Query{MetadataOnly: true}, question)
		if err != nil && !world.Unseen(err) {
			return nil, err
		}
		found = append(found, items...)
	}
	asked := map[types.UID]bool{}
	for at := 0; at < len(found); at++ { // it grows as owners are found
		for _, reference := range found[at].GetOwnerReferences() {
			kind := schema.FromAPIVersionAndKind(reference.APIVersion, reference.Kind).GroupKind()
			key := snag.Key{GroupKind: kind, Namespace: found[at].GetNamespace(), Name: reference.Name}
			if asked[reference.UID] || charted(key) || slices.Contains(watchedKinds, kind) {
				continue
			}
			asked[reference.UID] = true
			owner, err := view.Owner(ctx, found[at], reference, question)
			if err != nil && !world.Unseen(err) {
				return nil, err
			}
			if owner != nil {
				found = append(found, owner)
			}
		}
	}
	return found, nil
}

func (t tracker) tracks(obj fields.Object) bool {
	if len(obj.GetOwnerReferences()) > 0 || hookPhases.Has(obj) || record.HookEvents.Has(obj) {
		return false
	}
	if id := trackingID.Text(obj); id != "" {
		return strings.HasPrefix(id, t.app+":") && strings.HasSuffix(id, "/"+obj.GetName())
	}
	return instanceLabel.Text(obj) == t.app && slices.Contains(fields.OwnersOf(obj).Managers(), manager)
}
