package fields

import (
	"bytes"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

// Owner is one entry of an object's managedFields.
type Owner struct {
	metav1.ManagedFieldsEntry
	set *fieldpath.Set
}

// Applies reports whether this is the entry that a server-side apply by the manager replaces.
func (o Owner) Applies(manager string) bool {
	return o.Manager == manager && o.Operation == metav1.ManagedFieldsOperationApply && o.Subresource == ""
}

// Paths returns all that the entry owns.
func (o Owner) Paths() []Path {
	var paths []Path
	o.set.Iterate(func(path fieldpath.Path) { paths = append(paths, Path(path.Copy())) })
	return paths
}

// Holds reports whether the entry owns the path or anything below it.
func (o Owner) Holds(path Path) bool {
	below := o.set
	for _, element := range path {
		below = below.WithPrefix(element)
	}
	return o.set.Has(fieldpath.Path(path)) || !below.Empty()
}

// Covers is like Holds, and also true for a path within an atomic value that the entry owns.
func (o Owner) Covers(path Path) bool {
	below := o.set
	for at, element := range path {
		if below = below.WithPrefix(element); below.Empty() {
			return o.set.Has(fieldpath.Path(path[:at+1])) && (at+1 == len(path) || !o.ownsOnlyPresence(path[:at+1]))
		}
	}
	return true
}

// Owners are the entries of an object's managedFields.
type Owners []Owner

// OwnersOf reads an object's managedFields. The server has validated them; an entry that still does not parse owns
// nothing.
func OwnersOf(obj Object) Owners {
	if obj == nil {
		return nil
	}
	var owners Owners
	for _, entry := range obj.GetManagedFields() {
		set := &fieldpath.Set{}
		if entry.FieldsV1 == nil || set.FromJSON(bytes.NewReader(entry.FieldsV1.GetRawBytes())) != nil {
			set = &fieldpath.Set{}
		}
		owners = append(owners, Owner{entry, set})
	}
	return owners
}

// Where returns the entries that pass the test.
func (owners Owners) Where(test func(Owner) bool) Owners {
	return slices.DeleteFunc(slices.Clone(owners), func(owner Owner) bool { return !test(owner) })
}

// Holding returns the entries that own one of the paths or anything below them.
func (owners Owners) Holding(paths ...Path) Owners {
	return owners.Where(func(owner Owner) bool { return slices.ContainsFunc(paths, owner.Holds) })
}

// Besides returns all entries but the manager's Apply entry.
func (owners Owners) Besides(manager string) Owners {
	return owners.Where(func(owner Owner) bool { return !owner.Applies(manager) })
}

// Managers returns the entries' manager names, sorted.
func (owners Owners) Managers() []string {
	var names []string
	for _, owner := range owners {
		names = append(names, owner.Manager)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Find returns the owned path that a conflict error names.
func (owners Owners) Find(conflict string) (Path, bool) {
	for _, owner := range owners {
		for _, path := range owner.Paths() {
			if "."+path.String() == conflict {
				return path, true
			}
		}
	}
	return nil, false
}

// Extract returns the fields of obj that the entries own, as a document that names obj.
func (owners Owners) Extract(obj Object) Object {
	doc := Stub(obj)
	for _, owner := range owners {
		owner.set.Leaves().Iterate(func(leaf fieldpath.Path) {
			path := Path(leaf)
			if len(path) == 2 && path.Under("stringData") && obj.GetKind() == "Secret" {
				path = At("data", path.Last()) // where the server has stored it
			}
			found, exists := path.Get(obj)
			if !exists || path.Under("status") {
				return
			}
			if members, isMap := found.(map[string]any); isMap && len(members) > 0 && owner.ownsOnlyPresence(path) {
				return
			}
			path.Set(doc, found)
		})
	}
	return doc
}

// ownsOnlyPresence tells an entry that owns a map as such from one that owns an atomic map with all its content.
func (o Owner) ownsOnlyPresence(path Path) bool {
	return path[len(path)-1].Key != nil || (&comparison{at: path}).isOpenMap()
}

// Stub returns a document that only names obj.
func Stub(obj Object) Object {
	stub := &unstructured.Unstructured{}
	stub.SetAPIVersion(obj.GetAPIVersion())
	stub.SetKind(obj.GetKind())
	stub.SetNamespace(obj.GetNamespace())
	stub.SetName(obj.GetName())
	return stub
}

// MetadataOf returns obj with nothing but its kind and metadata. It shares memory with obj.
func MetadataOf(obj Object) Object {
	return &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": obj.GetAPIVersion(), "kind": obj.GetKind(), "metadata": obj.Object["metadata"],
	}}
}

// Release takes the paths, and all below them, from every entry but the keeper's Apply entry. No value changes.
func Release(obj Object, keeper string, paths ...Path) {
	owners, taken := OwnersOf(obj), setOf(paths)
	for at, owner := range owners {
		if !owner.Applies(keeper) {
			owners[at].set = owner.set.RecursiveDifference(taken)
		}
	}
	owners.store(obj)
}

// Give makes the manager's Apply entry the only owner of the paths, so that its next apply removes those it leaves out.
func Give(obj Object, manager string, paths ...Path) {
	Release(obj, manager, paths...)
	Share(obj, manager, paths...)
}

// Share adds the paths to the manager's Apply entry.
func Share(obj Object, manager string, paths ...Path) {
	owners := OwnersOf(obj)
	at := slices.IndexFunc(owners, func(owner Owner) bool { return owner.Applies(manager) })
	if at < 0 {
		at = len(owners)
		owners = append(owners, newOwner(obj, manager, metav1.ManagedFieldsOperationApply, &fieldpath.Set{}))
	}
	owners[at].set = owners[at].set.Union(setOf(paths))
	owners.store(obj)
}

// Retire returns the object's managedFields with the entries of retired API versions moved to its own. The server
// fails every apply on an object that has an entry in a version that its CRD has dropped.
func Retire(obj Object, versions []string) []metav1.ManagedFieldsEntry {
	var owners Owners
	for _, owner := range OwnersOf(obj) {
		if slices.Contains(versions, owner.APIVersion) {
			owner.APIVersion = obj.GetAPIVersion()
		}
		if at := owners.index(owner); at >= 0 {
			owners[at].set = owners[at].set.Union(owner.set)
		} else {
			owners = append(owners, owner)
		}
	}
	if len(owners) == 0 {
		return nil
	}
	moved := Stub(obj)
	owners.store(moved)
	return moved.GetManagedFields()
}

func newOwner(obj Object, manager string, operation metav1.ManagedFieldsOperationType, set *fieldpath.Set) Owner {
	entry := metav1.ManagedFieldsEntry{
		Manager: manager, Operation: operation, APIVersion: obj.GetAPIVersion(), FieldsType: "FieldsV1",
	}
	return Owner{entry, set}
}

func setOf(paths []Path) *fieldpath.Set {
	set := &fieldpath.Set{}
	for _, path := range paths {
		set.Insert(fieldpath.Path(path))
	}
	return set
}

func (owners Owners) store(obj Object) {
	owners = owners.Where(func(owner Owner) bool { return !owner.set.Empty() })
	if len(owners) == 0 {
		// With no entry at all, the server gives every field to "before-first-apply", and they all conflict.
		placeholder := setOf([]Path{At("metadata", "annotations", "unsnag/placeholder")})
		owners = Owners{newOwner(obj, "unsnag", metav1.ManagedFieldsOperationUpdate, placeholder)}
	}
	entries := make([]metav1.ManagedFieldsEntry, len(owners))
	for at, owner := range owners {
		raw, _ := owner.set.ToJSON() // fails only for values that no JSON object holds
		entries[at] = owner.ManagedFieldsEntry
		entries[at].FieldsV1 = metav1.NewFieldsV1(string(raw))
	}
	obj.SetManagedFields(entries)
}

// SameOwners reports whether two lists of entries own the same paths under the same names, whatever their times.
func SameOwners(a, b Owners) bool {
	return len(a) == len(b) && !slices.ContainsFunc(a, func(owner Owner) bool {
		at := b.index(owner)
		return at < 0 || !b[at].set.Equals(owner.set)
	})
}

func (owners Owners) index(like Owner) int {
	return slices.IndexFunc(owners, func(owner Owner) bool {
		if owner.Manager != like.Manager || owner.Operation != like.Operation || owner.Subresource != like.Subresource {
			return false
		}
		// The server keeps an Update entry for each API version, but only one Apply entry.
		return owner.APIVersion == like.APIVersion || owner.Operation == metav1.ManagedFieldsOperationApply
	})
}

// Attribute notes what the server does when a manager patches the paths: it alone owns them afterwards. The path of
// each value around them is listed too, since the server takes some of those as one.
func Attribute(obj Object, manager string, paths ...Path) {
	var around []Path
	for _, path := range paths {
		for length := range path {
			around = append(around, path[:length+1])
		}
	}
	Release(obj, manager, paths...)
	patcher := newOwner(obj, manager, metav1.ManagedFieldsOperationUpdate, setOf(around))
	append(OwnersOf(obj), patcher).store(obj)
}

// Reown makes on obj the change of ownership that leads from before to after. Whatever else has happened to its
// entries in the meantime, such as a controller's status update, is kept.
func Reown(obj, before, after Object) {
	owners, was, will := OwnersOf(obj), OwnersOf(before), OwnersOf(after)
	for _, owner := range was {
		if at := owners.index(owner); at >= 0 {
			owners[at].set = owners[at].set.Difference(owner.set.Difference(will.setLike(owner)))
		}
	}
	for _, owner := range will {
		added := owner.set.Difference(was.setLike(owner))
		if at := owners.index(owner); at >= 0 {
			owners[at].set = owners[at].set.Union(added)
		} else {
			owners = append(owners, Owner{owner.ManagedFieldsEntry, added})
		}
	}
	owners.store(obj)
}

func (owners Owners) setLike(like Owner) *fieldpath.Set {
	if at := owners.index(like); at >= 0 {
		return owners[at].set
	}
	return &fieldpath.Set{}
}
