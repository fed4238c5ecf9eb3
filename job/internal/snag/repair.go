package snag

import "k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

// Repair is a fix as data. Once its first step is written, the rest are finished, by this run or the next.
type Repair struct {
	Summary string `json:"summary"`
	// Risks are what to know beforehand: restarts, lost endpoints, a rollback that will fail.
	Risks []string `json:"risks,omitempty"`
	// Irreversible says what undo cannot put back. It is empty when undo restores everything.
	Irreversible string `json:"irreversible,omitempty"`
	// Diff is the masked view of Steps and Baseline.
	Diff []ObjectDiff `json:"diff,omitempty"`

	// Steps and Baseline hold unmasked objects, so no report carries them.
	Steps    []Step         `json:"-"`
	Baseline []BaselineEdit `json:"-"`
	// Protects marks a repair that keeps others from causing a loss, and so is made before them.
	Protects bool `json:"-"`
}

// Objects returns the objects that the repair writes, or edits in the baseline.
func (r *Repair) Objects() []Ref {
	var refs []Ref
	for _, step := range r.Steps {
		refs = append(refs, step.Object)
	}
	for _, edit := range r.Baseline {
		refs = append(refs, edit.Object)
	}
	return refs
}

// RepairBy returns the repair that makes the steps.
func RepairBy(summary string, steps ...Step) *Repair { return &Repair{Summary: summary, Steps: steps} }

// ObjectDiff shows what a repair does to one object.
type ObjectDiff struct {
	// Action is an Op, or "baseline" for a change to the manifest that Helm diffs against.
	Action string        `json:"action"`
	Object Ref           `json:"object"`
	Fields []FieldChange `json:"fields,omitempty"`
}

// Op is what a step does.
type Op string

// The operations. Each is one write, but for OpAwaitOwner, which only waits.
const (
	OpCreate     Op = "create"      // create After
	OpApply      Op = "apply"       // server-side apply After as Manager
	OpPatch      Op = "patch"       // change the fields in which Before and After differ
	OpOwn        Op = "own"         // change metadata.managedFields alone
	OpRewrite    Op = "rewrite"     // store the object again as it is, which moves it to its storage version
	OpDelete     Op = "delete"      // delete Before and wait until it is gone
	OpAwaitOwner Op = "await-owner" // wait until every object of a kind that matches Selector has a controller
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
}

// Patch returns the step that changes an object as edit changes a copy of it.
func Patch(obj *unstructured.Unstructured, edit func(after *unstructured.Unstructured)) Step {
	after := obj.DeepCopy()
	edit(after)
	return Step{Op: OpPatch, Object: RefOf(obj), Before: obj, After: after}
}

// BaselineEdit puts a document into the manifest that Helm diffs against, or with a nil Doc takes it out.
// The edits of one run go into a single appended revision.
type BaselineEdit struct {
	Object Ref
	Doc    *unstructured.Unstructured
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
