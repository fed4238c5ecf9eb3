package job

import (
	"github.com/unsnag/unsnag/job/internal/check"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// A report and its parts.
type (
	Report        = snag.Report
	Outcome       = snag.Outcome
	Finding       = snag.Finding
	Code          = snag.Code
	Status        = snag.Status
	Ref           = snag.Ref
	FieldChange   = snag.FieldChange
	Repair        = snag.Repair
	ObjectDiff    = snag.ObjectDiff
	Upgrade       = snag.Upgrade
	Rule          = snag.Rule
	JournalledRun = snag.JournalledRun
	Explanation   = snag.Explanation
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
func Explanations() []Explanation { return check.Explanations() }
