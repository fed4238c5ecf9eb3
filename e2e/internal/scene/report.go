package scene

import "fmt"

// The statuses of a finding.
const (
	Blocked    = "blocked"
	Waiting    = "waiting"
	Repairable = "repairable"
	Repaired   = "repaired"
	Warning    = "warning"
	Unverified = "unverified"
	Skipped    = "skipped"
)

// Report is the JSON report as a user's program reads it. It is declared apart from the product's type
// so that a renamed field fails the tests.
type Report struct {
	Version            int       `json:"version"`
	Command            string    `json:"command"`
	Run                string    `json:"run"`
	Release            string    `json:"release"`
	Namespace          string    `json:"namespace"`
	Deployer           string    `json:"deployer"`
	Chart              string    `json:"chart"`
	Operation          string    `json:"operation"`
	Revision           int       `json:"revision"`
	Next               []Advice  `json:"next"`
	Outcome            string    `json:"outcome"`
	Error              string    `json:"error"`
	MissingPermissions []Rule    `json:"missingPermissions"`
	Findings           []Finding `json:"findings"`
	Upgrade            Upgrade   `json:"upgrade"`
	Undo               string    `json:"undo"`
	Runs               []Run     `json:"runs"`
	Scanned            int       `json:"scanned"`
	Requests           int       `json:"requests"`
	Seconds            float64   `json:"seconds"`
}

// Finding is one fault of one object.
type Finding struct {
	Code      string        `json:"code"`
	Status    string        `json:"status"`
	Object    Object        `json:"object"`
	Release   string        `json:"release"`
	Message   string        `json:"message"`
	HelmError string        `json:"helmError"`
	Fields    []FieldChange `json:"fields"`
	Needs     string        `json:"needs"`
	Remedy    string        `json:"remedy"`
	Kubectl   string        `json:"kubectl"`
	Repair    Repair        `json:"repair"`

	MissingPermissions []Rule `json:"missingPermissions"`
}

// String gives the code, status and object.
func (f Finding) String() string {
	return fmt.Sprintf("(%s %s %s)", f.Code, f.Status, f.Object)
}

// Object names a Kubernetes object.
type Object struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Namespace  string `json:"namespace"`
	Name       string `json:"name"`
}

// String gives Kind/name.
func (o Object) String() string {
	return o.Kind + "/" + o.Name
}

// FieldChange is a field with its old and new value.
type FieldChange struct {
	Path string `json:"path"`
	From string `json:"from"`
	To   string `json:"to"`
}

// Repair describes the fix of a finding.
type Repair struct {
	Summary      string   `json:"summary"`
	Risks        []string `json:"risks"`
	Irreversible string   `json:"irreversible"`

	Diff []ObjectDiff `json:"diff"`
}

// ObjectDiff is what a repair does to one object.
type ObjectDiff struct {
	Action string        `json:"action"`
	Object Object        `json:"object"`
	Fields []FieldChange `json:"fields"`
}

// Upgrade lists what the deployer will do.
type Upgrade struct {
	Install        bool     `json:"install"`
	ServerSide     bool     `json:"serverSide"`
	Create         []Object `json:"create"`
	Change         []Object `json:"change"`
	Delete         []Object `json:"delete"`
	Unchanged      int      `json:"unchanged"`
	ManifestDigest string   `json:"manifestDigest"`

	Diff []ObjectChange `json:"diff"`
}

// HelmRun is how the Helm that unsnag started has ended.
type HelmRun struct {
	ExitCode int    `json:"exitCode"`
	Status   string `json:"status"`
}

// Advice is a command to run next.
type Advice struct {
	Purpose string `json:"purpose"`
	Command string `json:"command"`
}

// Run is one line of undo --list.
type Run struct {
	ID      string   `json:"id"`
	Command string   `json:"command"`
	Started string   `json:"started"`
	State   string   `json:"state"`
	Repairs []string `json:"repairs"`
}

// Rule is a missing RBAC rule.
type Rule struct {
	Namespace string   `json:"namespace"`
	APIGroup  string   `json:"apiGroup"`
	Resource  string   `json:"resource"`
	Verbs     []string `json:"verbs"`
}

// Log is one event on standard error.
type Log struct {
	Level     string `json:"level"`
	Message   string `json:"message"`
	Release   string `json:"release"`
	Namespace string `json:"namespace"`
	Run       string `json:"run"`
	Code      string `json:"code"`
	Object    string `json:"object"`
	Outcome   string `json:"outcome"`
}
