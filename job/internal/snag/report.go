package snag

import "strings"

// ReportVersion rises only when a program that reads the JSON report would break. Fields may be added without that.
const ReportVersion = 1

// Outcome sums up a run.
type Outcome string

// The outcomes.
const (
	Healthy    Outcome = "healthy"
	Repaired   Outcome = "repaired"
	Repairable Outcome = "repairable"
	Failed     Outcome = "error"
	Invalid    Outcome = "invalid"
	Blocked    Outcome = "blocked"
	Busy       Outcome = "busy"
	// HelmFailed is for a run whose Helm has failed. The exit code is then Helm's.
	HelmFailed Outcome = "helm-failed"
)

// ExitCode returns the process exit code for the outcome.
func (o Outcome) ExitCode() int {
	switch o {
	case Healthy, Repaired, Repairable:
		return 0
	case Invalid:
		return 2
	case Blocked:
		return 3
	case Busy:
		return 4
	default:
		return 1
	}
}

// Report is the result of a command. Its text is already masked.
type Report struct {
	Version int `json:"version"`
	// Command is fix, plan, run, undo or scan.
	Command   string   `json:"command"`
	Run       string   `json:"run"`
	Release   string   `json:"release,omitempty"`
	Namespace string   `json:"namespace,omitempty"`
	Deployer  Deployer `json:"deployer,omitempty"`
	Chart     string   `json:"chart,omitempty"`
	// Operation is set unless that is an upgrade, and Revision is the one that a rollback goes to.
	Operation Operation `json:"operation,omitempty"`
	Revision  int       `json:"revision,omitempty"`
	Outcome   Outcome   `json:"outcome"`
	Error     string    `json:"error,omitempty"`
	// MissingPermissions are the rules that the job lacks.
	MissingPermissions []Rule    `json:"missingPermissions,omitempty"`
	Findings           []Finding `json:"findings"`
	// Upgrade is what the deployer will do, by the last rehearsal.
	Upgrade *Upgrade `json:"upgrade,omitempty"`
	// Helm is set once run has started Helm.
	Helm *HelmRun `json:"helm,omitempty"`
	// Next are commands to choose from, where the obvious one would be wrong or has failed.
	Next []Advice `json:"next,omitempty"`
	// Undo is the command that puts back what this run changed.
	Undo string `json:"undo,omitempty"`
	// Runs are the journalled runs, newest first; undo --list fills it.
	Runs []JournalledRun `json:"runs,omitempty"`
	// FailsOn are the values of --fail-on that have matched, so that the exit code is 5.
	FailsOn []string `json:"failsOn,omitempty"`
	// Scanned is the number of releases that scan read.
	Scanned int `json:"scanned,omitempty"`
	// Requests counts the requests to the API server.
	Requests int64   `json:"requests"`
	Seconds  float64 `json:"seconds"`
}

// ExitCode returns the process exit code: that of the outcome, unless Helm has failed or --fail-on has matched.
func (r *Report) ExitCode() int {
	switch {
	case r.Outcome == HelmFailed && r.Helm != nil:
		return r.Helm.ExitCode
	case len(r.FailsOn) > 0:
		return ExitGate
	default:
		return r.Outcome.ExitCode()
	}
}

// Upgrade lists what the deployer will do.
type Upgrade struct {
	Install    bool  `json:"install"`
	ServerSide bool  `json:"serverSide"`
	Create     []Ref `json:"create,omitempty"`
	Change     []Ref `json:"change,omitempty"`
	Delete     []Ref `json:"delete,omitempty"`
	Unchanged  int   `json:"unchanged"`
	// ManifestDigest is the SHA-256 of the rendered manifest, as the release record will hold it.
	ManifestDigest string `json:"manifestDigest,omitempty"`
	// Recorded says that the newest revision is deployed, and has this very manifest and these hooks.
	Recorded bool `json:"recorded,omitempty"`
	// Diff shows the operation field by field. It is nil unless it was asked for.
	Diff []ObjectChange `json:"diff,omitzero"`
}

// JournalledRun is one line of undo --list.
type JournalledRun struct {
	ID      string `json:"id"`
	Command string `json:"command"`
	Started string `json:"started"`
	// State is open, finished or undone.
	State   string   `json:"state"`
	Repairs []string `json:"repairs"`
}

// Rule is a missing RBAC rule. An empty Namespace means that it belongs in a ClusterRole.
type Rule struct {
	Namespace string   `json:"namespace,omitempty"`
	APIGroup  string   `json:"apiGroup"`
	Resource  string   `json:"resource"`
	Verbs     []string `json:"verbs"`
	// ResourceNames are the objects that lack the right, if others have been given it by name.
	ResourceNames []string `json:"resourceNames,omitempty"`
}

// String gives the rule as it follows "the right to": list secrets in namespace shop.
func (r Rule) String() string { return strings.Join(r.Verbs, " and ") + " " + r.target() }

func (r Rule) target() string {
	resource := r.Resource
	if r.APIGroup != "" {
		resource += "." + r.APIGroup
	}
	if len(r.ResourceNames) > 0 {
		resource += " " + List(r.ResourceNames)
	}
	if r.Namespace == "" {
		return resource + " cluster-wide"
	}
	return resource + " in namespace " + r.Namespace
}

// Count returns the number of findings with a status.
func (r *Report) Count(status Status) int {
	count := 0
	for _, finding := range r.Findings {
		if finding.Status == status {
			count++
		}
	}
	return count
}
