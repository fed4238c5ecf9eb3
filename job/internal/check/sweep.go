package check

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/record"
	"github.com/unsnag/unsnag/job/internal/snag"
)

func byHelm(owner fields.Owner) bool {
	return owner.Manager == snag.Helm3.FieldManager() || owner.Manager == snag.Flux.FieldManager()
}

// deployedByRelease reports whether Helm itself put the live object there for this release. Annotations alone do not
// show that, since controllers copy them to what they create.
func (s *Scope) deployedByRelease(live object) bool {
	return live != nil && record.Annotated(live, s.Release) && len(live.GetOwnerReferences()) == 0 &&
		live.GetDeletionTimestamp() == nil && !record.HookEvents.Has(live) &&
		(len(live.GetManagedFields()) == 0 || slices.ContainsFunc(fields.OwnersOf(live), byHelm))
}

// safeToPrune reports whether a live object may be put into a baseline, from which Helm deletes without any check.
func (s *Scope) safeToPrune(live object) bool {
	return s.deployedByRelease(live) && !snag.RefOf(live).HoldsData() && !deletesClaims(live, "whenDeleted")
}

// sweep rebuilds the release's documents from its live objects: each holds the fields that Helm wrote. It looks at every
// kind that the job may list, in the release's namespace and in those of the hints.
func (s *Scope) sweep(ctx context.Context, hints []object) (docs []object, applyMethod string, err error) {
	apis, err := s.Cluster.APIs()
	if err != nil {
		return nil, "", err
	}
	namespaces := []string{s.Release.Namespace}
	for _, hint := range hints {
		if namespace := hint.GetNamespace(); namespace != "" && !slices.Contains(namespaces, namespace) {
			namespaces = append(namespaces, namespace)
		}
	}
	var mutex sync.Mutex
	found := map[string]object{} // by UID: some kinds are served under two groups
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(cluster.Parallel)
	for _, resource := range apis.Kinds() {
		for at, namespace := range namespaces {
			if !resource.Listable || resource.Coming || resource.Group == "extensions" || resource.Kind == "ComponentStatus" || at > 0 && !resource.Namespaced {
				continue
			}
			group.Go(func() error {
				lives, err := s.sweepKind(ctx, resource, namespace)
				mutex.Lock()
				defer mutex.Unlock()
				for _, live := range lives {
					found[string(live.GetUID())] = live
				}
				return err
			})
		}
	}
	if err := group.Wait(); err != nil {
		return nil, "", err
	}
	for _, live := range found {
		owners := fields.OwnersOf(live).Where(byHelm)
		if slices.ContainsFunc(owners, func(owner fields.Owner) bool { return owner.Applies(owner.Manager) }) {
			applyMethod = record.ServerSide
		}
		docs = append(docs, owners.Extract(live))
	}
	slices.SortFunc(docs, func(a, b object) int { return strings.Compare(snag.RefOf(a).String(), snag.RefOf(b).String()) })
	return docs, applyMethod, nil
}

func (s *Scope) sweepKind(ctx context.Context, resource cluster.Resource, namespace string) ([]object, error) {
	items, err := s.Cluster.List(ctx, cluster.Query{Resource: resource, Namespace: namespace, Labels: record.ManagedBy.Last() + "=" + record.Helm, MetadataOnly: true})
	// Somebody else's CRD may come or go at any time.
	if cluster.RefusalOf(err) != nil || errors.Is(err, cluster.ErrNoSuchPath) && !fields.BuiltIn(resource.GroupVersionKind) {
		return nil, nil
	}
	var lives []object
	for _, item := range items {
		if !record.Annotated(item, s.Release) || snag.RefOf(item).HoldsData() {
			continue
		}
		live, _, err := s.peek(ctx, snag.RefOf(item))
		if err != nil {
			return nil, err
		}
		if s.safeToPrune(live) {
			lives = append(lives, live)
		}
	}
	return lives, err
}
