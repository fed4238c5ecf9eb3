package check

import (
	"context"
	"fmt"

	"github.com/unsnag/unsnag/job/internal/snag"
)

var codeInterrupted = explain(snag.Explanation{
	Code:     "interrupted-run",
	Title:    "An earlier run stopped in the middle of a repair",
	Symptoms: []string{"No error: an object is missing, or its pods have no owner, after unsnag was killed."},
	Cause:    "The run's journal is still open. Its process was killed or lost the API server, or it still holds the release's Lease.",
	Repair:   "Waits for the Lease, and finishes the repair that was begun before it plans anything, whatever the chart is now. `unsnag undo` goes back instead.",
})

// Interrupted returns the finding for an open journal, with what is left of its repair.
func Interrupted(run string, journal snag.Ref, rest *snag.Repair) snag.Finding {
	return snag.Finding{
		Code: codeInterrupted, Status: snag.StatusRepairable, Object: journal, Repair: rest,
		Message: fmt.Sprintf("Run %s stopped before it had finished.", run),
	}
}

// Reporting returns a check that reports a finding made elsewhere.
func Reporting(finding snag.Finding) Check {
	return func(ctx context.Context, s *Scope) error { return s.add(ctx, finding) }
}

// CodeNotUndone is for the findings of undo.
var CodeNotUndone = explain(snag.Explanation{
	Code:     "not-undone",
	Title:    "undo cannot put something back",
	Symptoms: []string{"No error from Helm: `unsnag undo` exits with 3, or warns."},
	Cause: "An object has changed since the run, or Helm has made a revision on top of it: undo then writes nothing. " +
		"Or the repair was announced as irreversible, such as a grown volume or a created CRD: undo then puts back the rest.",
	Repair: "None. Undo later runs first. After an upgrade, use `helm rollback`.",
})
