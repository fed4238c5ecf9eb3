package snag

import (
	"maps"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Op is what a step does.
type Op string

// The operations. Each is one write, but for OpAwaitOwner, which only waits, and the two that label many objects.
const (
	OpCreate     Op = "create"      // create After
	OpApply      Op = "apply"       // server-side apply After as Manager
	OpPatch      Op = "patch"       // change the fields in which Before and After differ
	OpOwn        Op = "own"         // change metadata.managedFields alone
	OpRewrite    Op = "rewrite"     // store the object again as it is, which moves it to its storage version
	OpDelete     Op = "delete"      // delete Before and wait until it is gone
	OpAwaitOwner Op = "await-owner" // wait until every object of a kind that matches Selector has a controller
	OpRelabel    Op = "relabel"     // relabel the Owner's dependents of a kind, whichever there are by then
	OpRevise     Op = "revise"      // mark the pods of one revision of the workload Before as being of another
	OpEvict      Op = "evict"       // evict the Owner's pod Before; with After, wait until its successor is ready
)

// Step is one write with the state that it expects. Its JSON form is part of the journal's format.
type Step struct {
	Op     Op                         `json:"op"`
	Object Ref                        `json:"object"`
	Before *unstructured.Unstructured `json:"before,omitempty"`
	After  *unstructured.Unstructured `json:"after,omitempty"`
	// Manager is the field manager to write as; empty means unsnag.
	Manager     string `json:"manager,omitempty"`
	Subresource string `json:"subresource,omitempty"`
	Selector    string `json:"selector,omitempty"`
	// Retired are the API versions that a rewrite takes out of the object's managed fields.
	Retired []string `json:"retired,omitempty"`
	// Orphan keeps the dependents of a deleted object, and of a created one when it is undone.
	Orphan bool `json:"orphan,omitempty"`
	// Dependent marks an object that its controller may change or remove at any time, such as a pod.
	Dependent bool `json:"dependent,omitempty"`
	// Final marks a step that undo leaves in place.
	Final bool `json:"final,omitempty"`
	// Exact marks a patch that was judged by all of the object, and so holds only while none of that has changed.
	Exact bool `json:"exact,omitempty"`

	// A step with any of the following needs journal format 2.

	// Owner is the controller of the dependents that the step is about.
	Owner Ref `json:"owner,omitzero"`
	// From and To are the labels of those dependents before and after. In OpRevise, an empty value stands for the
	// revision that the controller has made of the workload's template.
	From Labelling `json:"from,omitzero"`
	To   Labelling `json:"to,omitzero"`
	// Loose marks a delete that holds even if the object is not quite as Before. A workload's successor gets its scale.
	Loose bool `json:"loose,omitempty"`
	// Closing marks a step that undo does not reverse but repeats, after all else.
	Closing bool `json:"closing,omitempty"`

	// Sample is the write to one of many dependents, about which admission can be asked.
	Sample *Step `json:"-"`
}

// Labelling is some labels of a set of objects, and the selector that finds those while they have them.
type Labelling struct {
	Selector string            `json:"selector"`
	Labels   map[string]string `json:"labels,omitempty"`
}

// Sweeps reports whether the step labels many objects, so that Object has no name.
func (s Step) Sweeps() bool { return s.Op == OpRelabel || s.Op == OpRevise }

// On returns the patch that a sweep sends to one object.
func (s Step) On(item *unstructured.Unstructured) Step {
	patch := Patch(item, func(after *unstructured.Unstructured) {
		labels := map[string]string{}
		maps.Copy(labels, item.GetLabels())
		for key := range s.From.Labels {
			delete(labels, key)
		}
		maps.Copy(labels, s.To.Labels)
		after.SetLabels(labels)
	})
	patch.Dependent = true
	return patch
}

// Patch returns the step that changes an object as edit changes a copy of it.
func Patch(obj *unstructured.Unstructured, edit func(after *unstructured.Unstructured)) Step {
	after := obj.DeepCopy()
	edit(after)
	return Step{Op: OpPatch, Object: RefOf(obj), Before: obj, After: after}
}

// Delete returns the step that deletes an object, which must still be as it was read.
func Delete(ref Ref, live *unstructured.Unstructured) Step {
	return Step{Op: OpDelete, Object: ref, Before: live}
}

// CreatingManager is the field manager of an object between the two steps of Restore.
const CreatingManager = FieldManager + "-create"

// Restore returns the steps that create an object with the managed fields that it has in hand.
// A create gives every field to its sender, so the owners are put back in a second write.
func Restore(obj *unstructured.Unstructured, orphan bool) []Step {
	create := Step{Op: OpCreate, Object: RefOf(obj), After: obj, Orphan: orphan}
	if len(obj.GetManagedFields()) == 0 {
		return []Step{create}
	}
	create.Manager = CreatingManager
	return []Step{create, {Op: OpOwn, Object: create.Object, After: obj}}
}
