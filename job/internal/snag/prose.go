package snag

import (
	"fmt"
	"slices"
	"strings"
)

// List names things in a sentence, and counts those beyond the fifth.
func List(texts []string) string {
	const most = 5
	texts = slices.Compact(slices.Clone(texts))
	if len(texts) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(texts[:most], ", "), len(texts)-most)
	}
	return strings.Join(texts, ", ")
}

// Names is List for things that name themselves, such as objects and fields.
func Names[Item fmt.Stringer](items []Item) string {
	texts := make([]string, len(items))
	for at, item := range items {
		texts[at] = item.String()
	}
	return List(texts)
}
