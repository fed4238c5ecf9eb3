package snag

// Code names a kind of fault. Codes are part of the public interface: --skip and explain take them.
type Code string

// Status says what a finding means for the upgrade.
type Status string

// The statuses, from the gravest down.
const (
	StatusBlocked    Status = "blocked"    // the upgrade would fail or lose data
	StatusWaiting    Status = "waiting"    // something else is still at work
	StatusRepairable Status = "repairable" // a repair is planned and not made
	StatusRepaired   Status = "repaired"
	StatusWarning    Status = "warning"    // the upgrade passes, with a difference worth knowing
	StatusUnverified Status = "unverified" // it could not be checked
	StatusSkipped    Status = "skipped"    // left alone because of --skip
)

// Finding is one fault of one object. Its text is already masked.
type Finding struct {
	Code   Code   `json:"code"`
	Status Status `json:"status"`
	Object Ref    `json:"object,omitzero"`
	// Release is set by scan, whose findings belong to many releases, as NAMESPACE/NAME.
	Release string `json:"release,omitempty"`
	// Message gives the cause.
	Message string `json:"message"`
	// HelmError is the error that the deployer would have given, if any.
	HelmError string `json:"helmError,omitempty"`
	// Fields are the fields at fault, with the live value and the chart's where they differ.
	Fields []FieldChange `json:"fields,omitempty"`
	// Needs is the value of --allow that the repair lacks, such as recreate=Deployment/web.
	Needs string `json:"needs,omitempty"`
	// Remedy is the flag or chart change that clears the finding.
	Remedy string  `json:"remedy,omitempty"`
	Repair *Repair `json:"repair,omitempty"`
	// Kubectl is the command, quoted for a shell, that ends what a waiting finding waits for.
	Kubectl string `json:"kubectl,omitempty"`
	// MissingPermissions are the rules without which something stays unverified.
	MissingPermissions []Rule `json:"missingPermissions,omitempty"`
}

// FieldChange is one field with its values as masked JSON text. An empty value means absent.
type FieldChange struct {
	Path string `json:"path"`
	From string `json:"from,omitempty"`
	To   string `json:"to,omitempty"`
}

// Explanation is the manual's entry for a code.
type Explanation struct {
	Code  Code
	Title string
	// Symptoms are the deployer's error texts, or what is seen when there is no error.
	Symptoms []string
	Cause    string
	Repair   string
	Risk     string
}
