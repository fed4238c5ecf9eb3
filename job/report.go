package job

import (
	"slices"

	"github.com/unsnag/unsnag/job/internal/checks"
	"github.com/unsnag/unsnag/job/internal/deployer/argocd"
	"github.com/unsnag/unsnag/job/internal/deployer/flux"
	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/review"
	"github.com/unsnag/unsnag/job/internal/snag"
)

type (
	// Report is the result of a command. Its text is masked.
	Report = snag.Report
	// Outcome sums up a run, and gives its exit code.
	Outcome = snag.Outcome
	// Finding is one fault of one object.
	Finding = snag.Finding
	// Code names a kind of fault.
	Code = snag.Code
	// Status says what a finding means for the upgrade.
	Status = snag.Status
	// Ref names a Kubernetes object.
	Ref = snag.Ref
	// FieldChange is a field with its old and new value.
	FieldChange = snag.FieldChange
	// Repair is what unsnag does about a finding.
	Repair = snag.Repair
	// ObjectDiff shows what a repair does to one object.
	ObjectDiff = snag.ObjectDiff
	// Upgrade lists what the deployer will do.
	Upgrade = snag.Upgrade
	// HelmRun is how the Helm that Run started has ended.
	HelmRun = snag.HelmRun
	// Advice is a command to run next.
	Advice = snag.Advice
	// Rule is a missing RBAC rule.
	Rule = snag.Rule
	// JournalledRun is a run that Undo can put back.
	JournalledRun = snag.JournalledRun
	// Explanation is the manual's entry for a code.
	Explanation = snag.Explanation
)

// The outcomes.
const (
	Healthy    = snag.Healthy
	Repaired   = snag.Repaired
	Repairable = snag.Repairable
	Failed     = snag.Failed
	Invalid    = snag.Invalid
	Blocked    = snag.Blocked
	Busy       = snag.Busy
	HelmFailed = snag.HelmFailed
)

// The statuses of a finding.
const (
	StatusBlocked    = snag.StatusBlocked
	StatusWaiting    = snag.StatusWaiting
	StatusRepairable = snag.StatusRepairable
	StatusRepaired   = snag.StatusRepaired
	StatusWarning    = snag.StatusWarning
	StatusUnverified = snag.StatusUnverified
	StatusSkipped    = snag.StatusSkipped
)

// Explanations returns the manual's entry for every code of a finding.
func Explanations() []Explanation {
	outsideChecks := &diagnose.Check{Codes: []*snag.Explanation{codeInterrupted, codeNotUndone, review.CodeNotReviewed}}
	all := slices.Concat(checks.Upgrade, checks.Scan(0), new(flux.Guard).Checks(), new(argocd.Sync).Checks())
	return diagnose.Manual(append(all, outsideChecks))
}

func knownCodes() []Code {
	var codes []Code
	for _, entry := range Explanations() {
		codes = append(codes, entry.Code)
	}
	return codes
}
