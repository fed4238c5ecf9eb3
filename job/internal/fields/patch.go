package fields

import (
	"maps"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// serverMetadata is what the server keeps in an object's metadata.
var serverMetadata = []string{
	"uid", "resourceVersion", "generation", "selfLink", "managedFields",
	"creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds",
}

// ForCreate returns a copy of obj without its status and the metadata that the server keeps.
func ForCreate(obj Object) Object {
	fresh := obj.DeepCopy()
	delete(fresh.Object, "status")
	for _, name := range serverMetadata {
		At("metadata", name).Remove(fresh)
	}
	return fresh
}

// Differing returns the paths that a JSON merge patch from before to after touches: maps by key, lists whole.
func Differing(before, after Object) []Path {
	return differing(nil, withoutServerMetadata(before), withoutServerMetadata(after))
}

// DifferBeyondMetadata reports whether a change from before to after touches more than the metadata.
func DifferBeyondMetadata(before, after Object) bool {
	return slices.ContainsFunc(Differing(before, after), Path.BeyondMetadata)
}

func withoutServerMetadata(obj Object) map[string]any {
	content, metadata := maps.Clone(obj.Object), maps.Clone(At("metadata").Map(obj))
	for _, name := range serverMetadata {
		delete(metadata, name)
	}
	content["metadata"] = metadata
	return content
}

func differing(at Path, before, after map[string]any) []Path {
	var paths []Path
	names := slices.AppendSeq(make([]string, 0, len(before)+len(after)), maps.Keys(before))
	for name := range after {
		if _, inBoth := before[name]; !inBoth {
			names = append(names, name)
		}
	}
	for _, name := range names {
		if reflect.DeepEqual(before[name], after[name]) {
			continue
		}
		path := at.Child(name)
		was, wasMap := before[name].(map[string]any)
		will, willBeMap := after[name].(map[string]any)
		wasMapOrAbsent := wasMap || before[name] == nil
		willBeMapOrAbsent := willBeMap || after[name] == nil
		open := (&comparison{at: path}).isOpenMap() && wasMapOrAbsent && willBeMapOrAbsent
		if open || wasMap && willBeMap {
			paths = append(paths, differing(path, was, will)...)
		} else {
			paths = append(paths, path)
		}
	}
	return Outermost(paths)
}

// MergePatch returns the JSON merge patch that leads from before to after, server metadata aside.
func MergePatch(before, after Object) Object {
	patch := map[string]any{}
	for _, path := range Differing(before, after) {
		to, _ := path.Get(after)
		// The library copies the value and, unlike Set, stores a null. It fails only on a path that leads through
		// something other than a map, and Differing returns no such path.
		_ = unstructured.SetNestedField(patch, to, path.Names()...)
	}
	return &unstructured.Unstructured{Object: patch}
}
