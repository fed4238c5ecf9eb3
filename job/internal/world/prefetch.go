package world

import (
	"context"
	"maps"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/pick"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// listFrom is the number of objects of a kind from which one list is cheaper than a GET each.
const listFrom = 6

// Prefetch reads the live objects of the documents, by one list for each kind and namespace where there are many.
// The list is narrowed to the labels that they share and cut off at twice their number, so other releases cost little.
// What it misses, or may not list, is left for Stored to read.
func (w *World) Prefetch(ctx context.Context, docs []fields.Object, shared labels.Set) {
	kinds := map[snag.Ref][]fields.Object{}
	for _, doc := range docs {
		if ref := snag.RefOf(doc); !w.found.objects.has(ref) {
			ref.Name = ""
			kinds[ref] = append(kinds[ref], doc)
		}
	}
	var group errgroup.Group
	group.SetLimit(cluster.Parallel)
	for kind, docs := range kinds {
		if len(docs) >= listFrom && !kind.Is(snag.CRD) {
			group.Go(func() error { return w.prefetchKind(ctx, kind, docs, shared) })
			continue
		}
		for _, doc := range docs {
			group.Go(func() error {
				_, err := w.Stored(ctx, snag.RefOf(doc))
				return err
			})
		}
	}
	_ = group.Wait() // Stored meets the same errors again, for the callers that need those objects
}

func (w *World) prefetchKind(ctx context.Context, kind snag.Ref, docs []fields.Object, shared labels.Set) error {
	resource, served, err := w.Resolve(ctx, kind.GVK())
	if err != nil || !served || resource.Coming {
		return err
	}
	common := fields.Labels.Strings(docs[0])
	for _, doc := range docs {
		own := fields.Labels.Strings(doc)
		maps.DeleteFunc(common, func(key, value string) bool { return own[key] != value || value == "" })
	}
	maps.Copy(common, shared)
	query := cluster.Query{
		Resource: resource, Namespace: kind.Namespace, Labels: labels.Set(common).String(), ItemsEachPage: 2 * len(docs),
	}
	missed, err := w.listFirstPage(ctx, query, docs)
	if err != nil || len(missed) < listFrom || query.Labels == "" {
		return err
	}
	// Objects that are yet to be adopted lack the labels. One tells them from objects that are yet to be created.
	sample, err := w.Stored(ctx, snag.RefOf(missed[0]))
	if err != nil || sample == nil || labels.SelectorFromSet(common).Matches(labels.Set(sample.GetLabels())) {
		return err
	}
	query.Labels = ""
	_, err = w.listFirstPage(ctx, query, missed)
	return err
}

// listFirstPage notes the live objects of the documents, and returns the documents for which it has met none.
func (w *World) listFirstPage(ctx context.Context, query cluster.Query, docs []fields.Object) ([]fields.Object, error) {
	wanted := map[string]bool{}
	for _, doc := range docs {
		wanted[doc.GetName()] = true
	}
	err := w.reader.Pages(ctx, query, func(items []fields.Object) error {
		for _, item := range items {
			if wanted[item.GetName()] {
				delete(wanted, item.GetName())
				// An earlier answer stands, and a failed one is for its own callers to meet.
				_, _ = w.found.objects.get(snag.RefOf(item), func() (fields.Object, error) { return item, nil })
			}
		}
		return cluster.ErrStop
	})
	return pick.Where(docs, func(doc fields.Object) bool { return wanted[doc.GetName()] }), err
}
