package admission

import (
	"context"
	"fmt"

	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/world"
)

// StandingGuards finds the writes that a guard of the cluster judges otherwise than any dry run could show.
var StandingGuards = &diagnose.Check{
	Name:  "standing-guards",
	Codes: []*snag.Explanation{codeWebhookDown, diagnose.CodeUnverified},
	Phase: diagnose.Verdict,
	Run:   meetStandingGuards,
}

// meetStandingGuards reads the guards only if there is a doubt, which most upgrades do not have.
func meetStandingGuards(ctx context.Context, p *diagnose.Pass) error {
	doubts := doubtsOf(ctx, p)
	if len(doubts) == 0 {
		return nil
	}
	standing, err := standingGuards(ctx, p)
	if err != nil {
		return err
	}
	for _, judge := range standing {
		if err := reportDoubts(ctx, p, judge, doubts); err != nil {
			return err
		}
	}
	return nil
}

func reportDoubts(ctx context.Context, p *diagnose.Pass, judge *guard, doubts []doubt) error {
	var open grouped
	for _, doubted := range doubts {
		moment := p.Rehearser.Before(p.Result, doubted.write)
		request, err := moment.Request(ctx, doubted.write)
		if err != nil {
			return err
		}
		if !judge.covers(request) || !judge.standsAt(moment) || !doubted.concerns(judge, request) {
			continue
		}
		if down, err := reportDown(ctx, p, judge, doubted); err != nil || down {
			return err
		}
		open.add(doubted.reason, doubted.write.Ref)
	}
	for _, reason := range open.texts {
		message := fmt.Sprintf("The %s will judge %s, and no dry run can show how: %s.",
			judge.name, snag.Names(open.objects[reason]), reason)
		p.Report(diagnose.Unverified(snag.Ref{}, message))
	}
	return nil
}

// reportDown reports a webhook that is certain not to answer, and says whether it has.
func reportDown(ctx context.Context, p *diagnose.Pass, judge *guard, doubted doubt) (bool, error) {
	if judge.webhook == nil || !stopsHelm(p, judge.webhook, doubted.write) {
		return false, nil
	}
	why, err := whyNoServer(ctx, p, judge.webhook, doubted.write)
	if err != nil && !world.Unseen(err) {
		return false, err
	}
	if why == "" {
		return false, nil
	}
	p.Report(diagnose.Finding{
		Code: codeWebhookDown, Object: doubted.write.Ref, Remedy: bringItBack,
		HelmError: fmt.Sprintf("failed calling webhook %q", judge.webhook.Name),
		Message: fmt.Sprintf("The %s must be asked about it: %s. Its server cannot answer by then: %s.",
			judge.name, doubted.reason, why),
	})
	return true, nil
}
