package argocd

import (
	"context"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/deployer"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/owners"
	"github.com/unsnag/unsnag/job/internal/record"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/world"
)

// watchedKinds are those whose loss could cost data or break what remains. Argo CD keeps no list of its objects, so
// others are found only as the owners of these.
var watchedKinds = []schema.GroupKind{
	snag.Claim, snag.StatefulSet, snag.Deployment, snag.Service, snag.Namespace, snag.CRD,
	snag.Volume, snag.Secret, snag.ConfigMap, snag.ServiceAccount,
}

func (t tracker) Dropped(
	ctx context.Context, view *world.World, namespaces []string, charted func(snag.Key) bool,
) ([]deployer.Dropped, error) {
	if t.app == "" {
		return nil, nil
	}
	candidates, err := watched(ctx, view, namespaces, charted)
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
	ctx context.Context, view *world.World, namespaces []string, charted func(snag.Key) bool,
) ([]fields.Object, error) {
	const question = "all that the sync prunes"
	var found []fields.Object
	for _, all := range watchedLists(view, namespaces) {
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

// watchedLists returns a reference without a name for each kind and namespace to look at.
func watchedLists(view *world.World, namespaces []string) []snag.Ref {
	var lists []snag.Ref
	for at, namespace := range namespaces {
		for _, kind := range watchedKinds {
			all := snag.Ref{APIVersion: kind.WithVersion("v1").GroupVersion().String(), Kind: kind.Kind, Namespace: namespace}
			if at == 0 || !all.Is(snag.Namespace, snag.CRD, snag.Volume) {
				lists = append(lists, all)
			}
		}
		lists = append(lists, owners.CascadingKinds(view, namespace)...)
	}
	return lists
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
