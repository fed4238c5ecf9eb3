package snag

// Action is what the operation does with an object.
type Action string

// The actions.
const (
	ActionCreate  Action = "create"
	ActionChange  Action = "change"
	ActionReplace Action = "replace" // the deployer deletes the object and creates it again
	ActionDelete  Action = "delete"
	ActionHook    Action = "hook"
	ActionRepair  Action = "repair" // a repair leaves the object as the chart has it, so the deployer has nothing to do
)

// PodFate says what becomes of the pods of a workload whose template changes.
type PodFate string

// The fates of pods.
const (
	RestartAll  PodFate = "all"
	RestartHeld PodFate = "held" // a pause, a partition or OnDelete keeps some or all of the old pods
)

// ObjectChange shows what the operation does with one object.
type ObjectChange struct {
	Action  Action  `json:"action"`
	Object  Ref     `json:"object"`
	Restart PodFate `json:"restart,omitempty"`
	// Estimated says that the server has given no result, so the fields are worked out from the chart.
	Estimated bool `json:"estimated,omitempty"`
	// Volatile says that the object's name differs on each render.
	Volatile bool           `json:"volatile,omitempty"`
	Fields   []ChangedField `json:"fields,omitempty"`
}

// ChangedField is a scalar, or a list without keys, that the operation changes. In its path, a name with a dot or
// another special character is quoted.
type ChangedField struct {
	FieldChange

	// Volatile says that the new value differs on each render.
	Volatile bool `json:"volatile,omitempty"`
	// Drift says that the chart has not changed here: the operation puts back what somebody else has changed.
	Drift bool `json:"drift,omitempty"`
	// Digest stands for a masked new value. It is keyed, so it can be compared only by who can read the cluster.
	Digest string `json:"digest,omitempty"`
}

// CodeNotReviewed is the code of a repair or a change that the plan of --expect lacks.
const CodeNotReviewed Code = "not-reviewed"

// FailOnChange is the word of --fail-on that stands for any change by the operation.
const FailOnChange = "change"

// ExitGate is the exit code of a plan or scan that --fail-on has stopped.
const ExitGate = 5

// ChangesAnything reports whether the operation creates, changes or deletes an object, or is a first install. Hooks
// and unsnag's own repairs do not count. It is false if the run has ended before its rehearsal.
func (r *Report) ChangesAnything() bool {
	up := r.Upgrade
	return up != nil && (up.Install || len(up.Create)+len(up.Change)+len(up.Delete) > 0)
}
