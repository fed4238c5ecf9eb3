package hooks

import (
	"cmp"
	"context"

	"github.com/unsnag/unsnag/job/internal/deployer"
	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/record"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// SkippedOnUpgrade warns of the chart's install hooks when a repair makes an upgrade of what was meant as an install.
var SkippedOnUpgrade = &diagnose.Check{
	Name:  "install-hooks",
	Codes: []*snag.Explanation{codeSkipped},
	Phase: diagnose.Objects,
	Only:  []snag.Operation{snag.Upgrading},
	Needs: deployer.Profile.KeepsRecords,
	Run:   skippedOnUpgrade,
}

// SkippedAfterRepair is SkippedOnUpgrade for scan, which has only the stored hooks to go by.
var SkippedAfterRepair = &diagnose.Check{
	Name:  "stored-install-hooks",
	Codes: []*snag.Explanation{codeSkipped},
	Phase: diagnose.Storage,
	After: []string{"history-order"},
	Run:   skippedAfterRepair,
}

var codeSkipped = &snag.Explanation{
	Code:     "install-hooks-skipped",
	Title:    "Install hooks will not run",
	Symptoms: []string{"No error: a pre-install or post-install hook never runs."},
	Cause: "A repair has turned the install into an upgrade, because a failed install can delete existing " +
		"objects.",
	Repair: "None. Run what the hooks do by hand if it has not happened yet.",
}

func skippedOnUpgrade(_ context.Context, p *diagnose.Pass) error {
	if !becomesUpgrade(p) || p.Flags.NoHooks {
		return nil
	}
	var sources []string
	for _, hook := range p.Result.Hooks {
		if hook.Hook.OnlyOnInstall() {
			sources = append(sources, hook.Source)
		}
	}
	warnOfSkipped(p, sources)
	return nil
}

func skippedAfterRepair(_ context.Context, p *diagnose.Pass) error {
	if !becomesUpgrade(p) || p.Found.Last() == nil {
		return nil
	}
	var sources []string
	for _, hook := range p.Found.Last().Payload.Hooks {
		if hook.OnlyOnInstall() {
			sources = append(sources, hook.Path)
		}
	}
	warnOfSkipped(p, sources)
	return nil
}

// becomesUpgrade reports whether the repairs make an upgrade of an install that was to come, or that never ended.
func becomesUpgrade(p *diagnose.Pass) bool {
	if p.History.Installs() {
		return false
	}
	found := p.Found.Last()
	if found == nil {
		return len(p.Found.Records) == 0 // a release whose records are all damaged was installed long ago
	}
	unfinished := found.Status() == record.PendingInstall || found.Status() == record.Uninstalling
	return p.Found.Installs() || unfinished && p.History.Last().Status() != found.Status()
}

func warnOfSkipped(p *diagnose.Pass, sources []string) {
	if len(sources) > 0 {
		p.Report(diagnose.Finding{
			Code: codeSkipped, Object: cmp.Or(p.Found.Last(), p.History.Last()).Ref(), Optional: true,
			Message: "Helm will upgrade and not install, so these install hooks are skipped: " +
				snag.List(sources) + ".",
		})
	}
}
