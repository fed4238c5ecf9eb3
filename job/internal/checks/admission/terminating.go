package admission

import (
	"context"

	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/rehearsal"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// Terminating finds the objects of the chart that are being deleted.
var Terminating = &diagnose.Check{
	Name:   "terminating",
	Codes:  []*snag.Explanation{codeTerminating},
	Phase:  diagnose.Objects,
	Change: terminating,
	Hook:   terminating,
}

var codeTerminating = &snag.Explanation{
	Code:  "terminating",
	Title: "An object or its namespace is being deleted",
	Symptoms: []string{
		"No error: the upgrade succeeds and the object then disappears.",
		"because it is being terminated",
	},
	Cause: "A finalizer holds the object. Helm patches it as if it were alive.",
	Repair: "unsnag waits up to --max-wait for the object to go, so that Helm creates it again. It never removes " +
		"a finalizer. A terminating namespace blocks.",
}

func terminating(_ context.Context, p *diagnose.Pass, c *rehearsal.Change) error {
	if c.Live == nil || c.Live.GetDeletionTimestamp() == nil {
		return nil
	}
	finding := diagnose.Finding{
		Code: codeTerminating, Status: snag.StatusWaiting, Object: c.Ref, Explains: c.Refusal,
		Message: "It is being deleted, and would vanish after the upgrade.", Remedy: "Let the deletion end.",
	}
	if finalizers := c.Live.GetFinalizers(); len(finalizers) > 0 {
		finding.Message += " It waits for the finalizers " + snag.List(finalizers) + "."
	}
	if c.Ref.Is(snag.Namespace) {
		finding.Status = snag.StatusBlocked
	}
	p.Report(finding)
	return nil
}
