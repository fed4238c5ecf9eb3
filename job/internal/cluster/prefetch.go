package cluster

import (
	"context"
	"maps"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// listFrom is the number of objects of a kind from which one list is cheaper than a GET each.
const listFrom = 6

// Addressable reports whether a name can stand in a URL.
func Addressable(name string) bool { return name != "" && len(content.IsPathSegmentName(name)) == 0 }

// Prefetch reads the live objects of the documents, by one list for each kind and namespace where there are many.
// The list is narrowed to the labels that they share and cut off at twice their number, so other releases cost little.
// What it misses, or may not list, is left for Stored to read.
func (s *Snapshot) Prefetch(ctx context.Context, docs []fields.Object, shared labels.Set) {
	kinds := map[snag.Ref][]fields.Object{}
	s.mutex.Lock()
	for _, doc := range docs {
		if ref := snag.RefOf(doc); s.stored[ref] == nil {
			ref.Name = ""
			kinds[ref] = append(kinds[ref], doc)
		}
	}
	s.mutex.Unlock()
	var group errgroup.Group
	group.SetLimit(Parallel)
	for kind, docs := range kinds {
		if len(docs) >= listFrom && !kind.Is(snag.CRD) {
			group.Go(func() error { return s.prefetchKind(ctx, kind, docs, shared) })
			continue
		}
		for _, doc := range docs {
			group.Go(func() error {
				_, err := s.Stored(ctx, snag.RefOf(doc))
				return err
			})
		}
	}
	_ = group.Wait() // Stored meets the same errors again, for the callers that need those objects
}

func (s *Snapshot) prefetchKind(ctx context.Context, kind snag.Ref, docs []fields.Object, shared labels.Set) error {
	resource, served, err := s.Resolve(ctx, kind.GVK())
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
	query := Query{Resource: resource, Namespace: kind.Namespace, Labels: labels.Set(common).String(), ItemsEachPage: 2 * len(docs)}
	return s.Pages(ctx, query, func(items []fields.Object) error {
		s.mutex.Lock()
		defer s.mutex.Unlock()
		for _, item := range items {
			if ref := snag.RefOf(item); wanted[ref.Name] && s.stored[ref] == nil {
				s.stored[ref] = func() (fields.Object, error) { return item, nil } //nolint:unparam // the map holds reads that can fail
			}
		}
		return ErrStop
	})
}
