package storage

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/pick"
	"github.com/unsnag/unsnag/job/internal/record"
	"github.com/unsnag/unsnag/job/internal/remedy"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/world"
)

const sweepQuestion = "which objects of every kind belong to the release"

// sweep rebuilds the release's documents from its live objects: each holds the fields that Helm wrote. It looks at
// every kind that the job may list, in the release's namespace and in those of the hints.
func sweep(
	ctx context.Context, p *diagnose.Pass, hints []fields.Object,
) (docs []fields.Object, applyMethod string, err error) {
	queries, err := sweepQueries(p, hints)
	if err != nil {
		return nil, "", err
	}
	list := func(ctx context.Context, query cluster.Query) ([]fields.Object, error) {
		return sweepKind(ctx, p, query)
	}
	lives, err := pick.MapParallel(ctx, cluster.Parallel, queries, list)
	if err != nil {
		return nil, "", err
	}

	seen := map[types.UID]bool{} // some kinds are served under two groups
	for _, live := range slices.Concat(lives...) {
		if seen[live.GetUID()] || p.Spares(snag.RefOf(live).Key()) {
			continue
		}
		seen[live.GetUID()] = true
		helms := fields.OwnersOf(live).Where(record.ByHelm)
		if slices.ContainsFunc(helms, func(owner fields.Owner) bool { return owner.Applies(owner.Manager) }) {
			applyMethod = record.ServerSide
		}
		docs = append(docs, helms.Extract(live))
	}
	slices.SortFunc(docs, func(a, b fields.Object) int {
		return cmp.Compare(snag.RefOf(a).String(), snag.RefOf(b).String())
	})
	return docs, applyMethod, nil
}

func sweepQueries(p *diagnose.Pass, hints []fields.Object) ([]cluster.Query, error) {
	apis, err := p.World.APIs()
	if err != nil {
		return nil, err
	}
	namespaces := []string{p.Release.Namespace}
	for _, hint := range hints {
		if namespace := hint.GetNamespace(); namespace != "" && !slices.Contains(namespaces, namespace) {
			namespaces = append(namespaces, namespace)
		}
	}
	byHelm := record.ManagedBy.Last() + "=" + record.Helm
	var queries []cluster.Query
	for _, resource := range apis.Kinds() {
		deprecated := resource.Group == "extensions" || resource.Kind == "ComponentStatus"
		if !resource.Listable || resource.Coming || deprecated {
			continue
		}
		for _, namespace := range namespaces {
			query := cluster.Query{Resource: resource, Namespace: namespace, Labels: byHelm, MetadataOnly: true}
			queries = append(queries, query)
			if !resource.Namespaced {
				break
			}
		}
	}
	return queries, nil
}

func sweepKind(ctx context.Context, p *diagnose.Pass, query cluster.Query) ([]fields.Object, error) {
	items, err := p.World.List(ctx, query)
	err = p.World.Optional(err, sweepQuestion)
	// Somebody else's CRD may come or go at any time.
	vanished := errors.Is(err, cluster.ErrNoSuchPath) && !fields.BuiltIn(query.Resource.GroupVersionKind)
	if world.Unseen(err) || cluster.RefusalOf(err) != nil || vanished {
		return nil, nil
	}
	var lives []fields.Object
	for _, item := range items {
		if !record.Annotated(item, p.Release) || snag.RefOf(item).HoldsData() {
			continue
		}
		live, err := p.World.Peek(ctx, snag.RefOf(item), sweepQuestion)
		if err != nil && !world.Unseen(err) {
			return nil, err
		}
		if remedy.SafeToPrune(p, live) {
			lives = append(lives, live)
		}
	}
	return lives, err
}
