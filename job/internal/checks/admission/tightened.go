package admission

import (
	"context"
	"fmt"

	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/rehearsal"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// TightenedGuards finds the writes that pass today, and meet a stricter rule that the same upgrade has set.
var TightenedGuards = &diagnose.Check{
	Name:  "tightened-guards",
	Codes: []*snag.Explanation{codeRejected, codeHookRejected, diagnose.CodeUnverified},
	Phase: diagnose.Verdict,
	Run:   tightenedGuards,
}

func tightenedGuards(ctx context.Context, p *diagnose.Pass) error {
	for _, write := range p.Result.Timeline.Distinct() {
		if !write.Ref.Is(snag.Pod, snag.Claim) || !meetsLimits(write) {
			continue
		}
		shift, breach := p.Rehearser.Before(p.Result, write).Breach(ctx, write.Live, write.Leaves())
		if breach == nil || !p.Result.Timeline.Exact {
			continue
		}
		finding := diagnose.Finding{
			Code: codeOfRefusal(write), Object: write.Ref, Remedy: changeTheChart,
			HelmError: "is forbidden: " + breach.Reason,
			Message: fmt.Sprintf("The upgrade first sets %s, which then refuses it: %s.",
				shift.Ref, breach.Reason),
		}
		if breach.Field != nil {
			finding.Fields = diagnose.Differences(write.Live, write.Target, breach.Field)
		}
		p.Report(finding)
	}
	changedClasses(ctx, p)
	return changedPolicies(ctx, p)
}

// meetsLimits reports whether a write that has passed so far is one that limits apply to: a pod meets them only when
// it is created.
func meetsLimits(write *rehearsal.Write) bool {
	if write.Deletes || write.Refusal != nil || !write.Sent() {
		return false
	}
	return write.Live == nil || write.Hook != nil || write.Ref.Is(snag.Claim)
}

func codeOfRefusal(write *rehearsal.Write) *snag.Explanation {
	if write.Hook != nil {
		return codeHookRejected
	}
	return codeRejected
}
