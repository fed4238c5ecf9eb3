package admission

import (
	"context"
	"fmt"
	"slices"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/pick"
	"github.com/unsnag/unsnag/job/internal/redact"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// RefusedRepairs asks admission about the repairs' own writes, so that none is stopped halfway.
var RefusedRepairs = &diagnose.Check{
	Name:  "refused-repairs",
	Codes: []*snag.Explanation{codeRepairRefused},
	Phase: diagnose.Verdict,
	After: []string{"rejected"},
	Run:   refusedRepairs,
}

var codeRepairRefused = &snag.Explanation{
	Code:     "repair-refused",
	Title:    "A policy or webhook forbids a repair",
	Symptoms: []string{"denied the request", "failed calling webhook"},
	Cause: "It refuses one of the repair's writes, such as the delete in a recreate. unsnag checks all the " +
		"writes before it makes the first.",
	Repair: "None. unsnag leaves out a repair that only tidies up, and blocks for any other. Have the write " +
		"allowed, or change the chart so that it needs no repair.",
}

// attempt is a planned step, with the summary of its repair.
type attempt struct {
	snag.Step

	summary string
}

func refusedRepairs(ctx context.Context, p *diagnose.Pass) error {
	attempts := askable(p.Repairs())
	ask := func(ctx context.Context, tried attempt) (*cluster.Refusal, error) {
		return p.Rehearser.Admits(ctx, tried.Step)
	}
	refusals, err := pick.MapParallel(ctx, cluster.Parallel, attempts, ask)
	if err != nil {
		return err
	}
	for at, tried := range attempts {
		if refusals[at] == nil || p.Withheld(tried.Object.Key()) {
			continue
		}
		verdict := redact.Refusal(refusals[at].Message, tried.Before, tried.After)
		reason := fmt.Sprintf("The server refuses to %s %s: %s", tried.Op, tried.Object, verdict)
		if p.Veto(tried.Object, reason) {
			continue // the plan is made again, and may do without
		}
		p.Report(diagnose.Finding{
			Code: codeRepairRefused, Object: tried.Object, Unskippable: true,
			Message: fmt.Sprintf("The repair is to %s. %s", tried.summary, reason),
			Remedy:  "Have that write allowed, or change the chart so that it needs no repair.",
		})
	}
	return nil
}

// askable returns the steps that the server can judge as things stand. That leaves out those which build on an
// earlier step.
func askable(repairs []*snag.Repair) []attempt {
	var attempts []attempt
	written := map[snag.Key]bool{}
	for _, made := range repairs {
		var sampled []string
		for _, step := range made.Steps {
			if step.Sample != nil {
				step = *step.Sample
			}
			// One pod stands for all of its workload.
			repeated := step.Dependent && slices.Contains(sampled, step.Object.Kind)
			namesNothing := step.Object.Name == ""
			if namesNothing || step.Subresource != "" || repeated {
				continue
			}
			if step.Dependent {
				sampled = append(sampled, step.Object.Kind)
			}
			stillStored := step.Before != nil && step.Before.GetUID() != ""
			if !written[step.Object.Key()] || stillStored {
				attempts = append(attempts, attempt{Step: step, summary: made.Summary})
			}
			written[step.Object.Key()] = true
		}
	}
	return attempts
}
