package world

import (
	"context"
	"maps"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/fields"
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
	common, wanted := fields.At("metadata", "labels").Strings(docs[0]), map[string]bool{}
	for _, doc := range docs {
		own := fields.At("metadata", "labels").Strings(doc)
		maps.DeleteFunc(common, func(key, value string) bool { return own[key] != value || value == "" })
		wanted[doc.GetName()] = true
	}
	maps.Copy(common, shared)
	query := cluster.Query{
		Resource: resource, Namespace: kind.Namespace, Labels: labels.Set(common).String(), ItemsEachPage: 2 * len(docs),
	}
	return w.reader.Pages(ctx, query, func(items []fields.Object) error {
		for _, item := range items {
			if wanted[item.GetName()] {
				// An earlier answer stands, and a failed one is for its own callers to meet.
				_, _ = w.found.objects.get(snag.RefOf(item), func() (fields.Object, error) { return item, nil })
			}
		}
		return cluster.ErrStop
	})
}
