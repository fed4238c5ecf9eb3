package check

import (
	"context"

	"github.com/unsnag/unsnag/job/internal/record"
	"github.com/unsnag/unsnag/job/internal/snag"
)

func (s *Scope) warnOfSkippedHooks(ctx context.Context, stored *record.Record) error {
	if s.Rehearser != nil {
		s.upgradedInstead = stored.Ref() // skippedInstall knows the incoming chart's hooks
		return nil
	}
	var hooks []string
	for _, hook := range stored.Payload.Hooks {
		if onlyOnInstall(hook) {
			hooks = append(hooks, hook.Path)
		}
	}
	if len(hooks) == 0 {
		return nil
	}
	return s.add(ctx, skippedHooks(stored.Ref(), hooks))
}

var codeHooksSkipped = explain(snag.Explanation{
	Code:     "install-hooks-skipped",
	Title:    "Install hooks will not run",
	Symptoms: []string{"No error: a pre-install or post-install hook never runs."},
	Cause:    "A repair makes the next operation an upgrade where it would have been an install, because a failed install can delete what exists.",
	Repair:   "None. Run what the hooks do by hand if it has not happened yet.",
})

func skippedHooks(ref snag.Ref, hooks []string) snag.Finding {
	return snag.Finding{
		Code: codeHooksSkipped, Status: snag.StatusWarning, Object: ref,
		Message: "Helm will upgrade and not install, so these install hooks are skipped: " + list(hooks) + ".",
	}
}

func onlyOnInstall(hook record.Hook) bool {
	return hook.FiresOn("pre-install", "post-install") && !hook.FiresOn("pre-upgrade", "post-upgrade")
}

// SkippedInstallHooks warns when a planned baseline turns an install into an upgrade.
func SkippedInstallHooks(ctx context.Context, s *Scope) error {
	if !s.Result.Install {
		return nil
	}
	return s.warnOfChartsHooks(ctx, s.Result.Record.Ref)
}

func skippedInstall(ctx context.Context, s *Scope) error {
	if s.upgradedInstead.Name == "" {
		return nil
	}
	return s.warnOfChartsHooks(ctx, s.upgradedInstead)
}

func (s *Scope) warnOfChartsHooks(ctx context.Context, ref snag.Ref) error {
	var hooks []string
	for _, hook := range s.Result.Hooks {
		if onlyOnInstall(*hook.Hook) && !s.Flags.NoHooks {
			hooks = append(hooks, hook.Source)
		}
	}
	if len(hooks) == 0 {
		return nil
	}
	return s.add(ctx, skippedHooks(ref, hooks))
}
