package argocd

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/owners"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/world"
)

// watchedKinds are those whose loss could cost data or break what remains. Without the Application's list of its
// objects, others are found only as the owners of these.
var watchedKinds = []schema.GroupKind{
	snag.Claim, snag.StatefulSet, snag.Deployment, snag.Service, snag.Namespace, snag.CRD,
	snag.Volume, snag.Secret, snag.ConfigMap, snag.ServiceAccount,
}

// search returns the objects outside the chart that bear the Application's marks, in its namespaces or in none.
func (s *Sync) search(ctx context.Context, view *world.World, chart charted) ([]snag.Ref, error) {
	marks, err := s.marksInUse(ctx, view, chart.refs)
	if err != nil {
		return nil, err
	}
	namespaces := []string{s.namespace}
	for _, ref := range chart.refs {
		if ref.Namespace != "" && !slices.Contains(namespaces, ref.Namespace) {
			namespaces = append(namespaces, ref.Namespace)
		}
	}
	candidates, err := watched(ctx, view, namespaces, chart.has)
	var tracked []snag.Ref
	for _, item := range candidates {
		if marks.areOn(item) {
			tracked = append(tracked, snag.RefOf(item))
		}
	}
	return tracked, err
}

// watched returns the metadata of the objects of the watched kinds, followed by their owners outside the chart.
func watched(
	ctx context.Context, view *world.World, namespaces []string, charted func(snag.Key) bool,
) ([]fields.Object, error) {
	var found []fields.Object
	for _, all := range watchedLists(view, namespaces) {
		items, err := view.Browse(ctx, all, cluster.Query{MetadataOnly: true}, pruneQuestion)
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
			owner, err := view.Owner(ctx, found[at], reference, pruneQuestion)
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
			all := snag.All(kind, namespace)
			if at == 0 || !all.Is(snag.Namespace, snag.CRD, snag.Volume) {
				lists = append(lists, all)
			}
		}
		lists = append(lists, owners.CascadingKinds(view, namespace)...)
	}
	return lists
}
