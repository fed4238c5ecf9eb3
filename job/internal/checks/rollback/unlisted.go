package rollback

import (
	"context"
	"fmt"

	"github.com/unsnag/unsnag/job/internal/deployer"
	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/rehearsal"
	"github.com/unsnag/unsnag/job/internal/remedy"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// Unlisted finds the objects of the target that exist, and that the newest revision lacks.
var Unlisted = &diagnose.Check{
	Name:   "unlisted",
	Codes:  []*snag.Explanation{codeUnlisted, diagnose.CodeUnverified},
	Phase:  diagnose.Objects,
	After:  []string{"adopt"},
	Only:   only,
	Change: unlisted,
}

var codeUnlisted = &snag.Explanation{
	Code:  "unlisted-object",
	Title: "The rollback meets an object that the newest revision lacks",
	Symptoms: []string{
		`rollback: no ConfigMap with the name "x" found`,
		`original object ConfigMap with the name "x" not found`,
	},
	Cause: "A rollback compares with the newest revision. That may lack a live object, because it failed before " +
		"pruning it or because the object was kept. Helm then fails. From 3.22 and 4.2 on it compares with the " +
		"live object instead, and without server-side apply removes every field that others have set.",
	Repair: "unsnag adds the object to the stored manifest.",
}

func unlisted(_ context.Context, p *diagnose.Pass, c *rehearsal.Change) error {
	if c.Live == nil || c.Base != nil {
		return nil
	}
	if takes := p.Deployer.Apply.TakesUnlisted; c.ServerSide && !takes.Is(deployer.No) {
		if takes.Is(deployer.Unknown) {
			finding := diagnose.Unverified(c.Ref, "The newest revision lacks it, on which Helm before 4.2 fails.")
			finding.Remedy = remedy.NameTheHelm(p)
			p.Report(finding)
		}
		return nil
	}
	p.Report(diagnose.Finding{
		Code: codeUnlisted, Object: c.Ref, Repair: remedy.Rebase("name it in the baseline", c.Ref, c.Target),
		HelmError: fmt.Sprintf("no %s with the name %q found", c.Ref.Kind, c.Ref.Name),
		Message:   "It exists, and the newest revision, which Helm diffs against, lacks it.",
	})
	return nil
}
