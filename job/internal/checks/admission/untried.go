package admission

import (
	"context"

	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// Untried tells what a read-only plan has not asked the server.
var Untried = &diagnose.Check{
	Name:  "untried",
	Codes: []*snag.Explanation{diagnose.CodeUnverified},
	Phase: diagnose.Verdict,
	Run:   untried,
}

func untried(_ context.Context, p *diagnose.Pass) error {
	if !p.World.ReadOnly() {
		return nil
	}
	var written []snag.Ref
	seen := map[snag.Ref]bool{}
	for _, write := range p.Result.Timeline.Distinct() {
		if write.Alters() && !seen[write.Ref] {
			written, seen[write.Ref] = append(written, write.Ref), true
		}
	}
	message := "The plan is read-only, so the server has judged no write and no repair. Unverified are the " +
		"deployer's rights, admission, the rarer rules of validation, and what the server makes of custom resources."
	if len(written) > 0 {
		message += " Helm writes " + snag.Names(written) + "."
	}
	finding := diagnose.Unverified(snag.Ref{}, message)
	finding.Remedy = "Plan without --read-only, with the deployer's rights. fix always does."
	p.Report(finding)
	return nil
}
