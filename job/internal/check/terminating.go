package check

import (
	"context"
	"slices"

	"github.com/unsnag/unsnag/job/internal/snag"
)

var codeTerminating = explain(snag.Explanation{
	Code:     "terminating",
	Title:    "An object or its namespace is being deleted",
	Symptoms: []string{"No error: the upgrade succeeds and the object then disappears.", "because it is being terminated"},
	Cause:    "A finalizer holds the object. Helm patches it as if it were alive.",
	Repair:   "Waits for up to --max-wait until the object is gone, so that Helm creates it. Finalizers are never removed. A terminating namespace blocks.",
})

func terminating(ctx context.Context, s *Scope) error {
	for _, c := range append(slices.Collect(s.changes()), where(s.Result.Hooks, func(hook change) bool { return hook.Fires })...) {
		if c.Live == nil || c.Live.GetDeletionTimestamp() == nil {
			continue
		}
		finding := snag.Finding{
			Code: codeTerminating, Status: snag.StatusWaiting, Object: c.Ref, Message: "It is being deleted, and would vanish after the upgrade.",
			Remedy: "Let the deletion end.",
		}
		if finalizers := c.Live.GetFinalizers(); len(finalizers) > 0 {
			finding.Message += " It waits for the finalizers " + list(finalizers) + "."
		}
		if c.Ref.Is(snag.Namespace) {
			finding.Status = snag.StatusBlocked
		}
		if err := s.add(ctx, finding); err != nil {
			return err
		}
	}
	return nil
}
