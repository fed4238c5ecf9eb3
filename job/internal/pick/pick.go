// Package pick has the selections from a slice, and the conversions of one, that package slices lacks.
package pick

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"
)

// Where returns the items that pass the test, in a new slice.
func Where[Item any](items []Item, test func(Item) bool) []Item {
	return Without(items, func(item Item) bool { return !test(item) })
}

// Without returns the items that fail the test, in a new slice.
func Without[Item any](items []Item, test func(Item) bool) []Item {
	return slices.DeleteFunc(slices.Clone(items), test)
}

// First returns the first item that passes the test, or nil.
func First[Item any](items []*Item, test func(*Item) bool) *Item {
	if at := slices.IndexFunc(items, test); at >= 0 {
		return items[at]
	}
	return nil
}

// Map returns what the function makes of each item.
func Map[Item, Result any](items []Item, convert func(Item) Result) []Result {
	results := make([]Result, len(items))
	for at, item := range items {
		results[at] = convert(item)
	}
	return results
}

// MapParallel is Map for a function that makes requests, of which at most limit run at once. The first error cancels
// the others.
func MapParallel[Item, Result any](
	ctx context.Context, limit int, items []Item, convert func(context.Context, Item) (Result, error),
) ([]Result, error) {
	results := make([]Result, len(items))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(limit)
	for at, item := range items {
		group.Go(func() (err error) {
			results[at], err = convert(ctx, item)
			return err
		})
	}
	err := group.Wait()
	return results, err
}
