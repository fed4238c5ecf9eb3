// Package pick has the two selections from a slice that package slices lacks.
package pick

import "slices"

// Where returns the items that pass the test, in a new slice.
func Where[Item any](items []Item, test func(Item) bool) []Item {
	return slices.DeleteFunc(slices.Clone(items), func(item Item) bool { return !test(item) })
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
