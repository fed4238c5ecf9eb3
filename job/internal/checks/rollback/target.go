// Package rollback checks what is particular to `helm rollback`: the revision that it goes to, and what it diffs
// against.
package rollback

import (
	"context"
	"fmt"

	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/record"
	"github.com/unsnag/unsnag/job/internal/snag"
)

var only = []snag.Operation{snag.RollingBack}

// NeverRan warns of a rollback to a revision that Helm never completed.
var NeverRan = &diagnose.Check{
	Name:  "never-ran",
	Codes: []*snag.Explanation{codeNeverRan},
	Phase: diagnose.Storage,
	Only:  only,
	Run:   neverRan,
}

var codeNeverRan = &snag.Explanation{
	Code:     "never-ran",
	Title:    "The rollback goes to a revision that never ran",
	Symptoms: []string{"No error: after the rollback, the release is as broken as after the upgrade that failed."},
	Cause: "Without a number, Helm rolls back to the revision before the newest, even if it failed. That happens " +
		"after two failed upgrades, or after one that --atomic rolled back.",
	Repair: "None; this is a warning. It names the last revision that ran.",
}

func neverRan(ctx context.Context, p *diagnose.Pass) error {
	target := p.History.Target()
	if target.Payload.Succeeded() || target.Payload.WasUninstalled() {
		return nil
	}
	finding := diagnose.Finding{
		Code: codeNeverRan, Object: target.Ref(), Optional: true,
		Message: fmt.Sprintf("Revision %d never ran: %s.", target.Revision, fateOf(target)),
	}
	ran, err := p.Store.LastRunBefore(ctx, p.History, target.Revision)
	if ran != 0 {
		finding.Remedy = fmt.Sprintf("Revision %d is the last before it that did. To go there, name it.", ran)
	}
	p.Report(finding)
	return err
}

func fateOf(target *record.Record) string {
	switch {
	case target.Payload.Ours():
		return "unsnag wrote it"
	case record.Ended(target.Status()):
		return "its operation failed"
	default:
		return "it is " + target.Status()
	}
}
