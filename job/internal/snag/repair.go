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

	// Steps, Baseline and Reshapes hold unmasked objects, so no report carries them.
	Steps    []Step         `json:"-"`
	Baseline []BaselineEdit `json:"-"`
	Reshapes []Reshape      `json:"-"`
	// Leaves is set if the repair takes its object out of another release.
	Leaves *Departure `json:"-"`
	// Protects marks a repair that keeps others from causing a loss, and so is made before them.
	Protects bool `json:"-"`
	// Restarts marks a repair that edits a pod template and cannot hold the rollout back.
	Restarts bool `json:"-"`
}

// Departure is an object's move out of a release. The planner rewrites that release's records once for all of them.
type Departure struct {
	Object Ref
	From   Storage
}

// Storage says where a release's records are.
type Storage struct {
	Release Release
	// Driver is their kind.
	Driver string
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

// BaselineEdit puts a document into the manifest that Helm diffs against, or with a nil Doc takes it out.
// The edits of one run go into a single appended revision.
type BaselineEdit struct {
	Object Ref
	Doc    *unstructured.Unstructured
}

// Reshape gives an object's document in the last good revision the shape that a repair gives the live object. Such
// edits go into an appended revision, to which Helm can roll back.
type Reshape struct {
	Object Ref
	// Edit gets a copy of the document, or nil if the revision lacks it. It returns what is to stand there, or nil.
	Edit func(doc *unstructured.Unstructured) *unstructured.Unstructured
}
