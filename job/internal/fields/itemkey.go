package fields

import "sigs.k8s.io/structured-merge-diff/v6/fieldpath"

// ItemKey returns what identifies an item in the list at the path of a built-in kind, such as [name="main"].
// It is empty if the list has no keys, or the item lacks one.
func (p Path) ItemKey(item any) string {
	key := keyOf(p, item)
	if key == nil {
		return ""
	}
	return fieldpath.PathElement{Key: &key}.String()
}
