// Package hooks checks the chart's hooks: what they collide with, what they take away, and which never run.
package hooks

import (
	"context"

	"github.com/unsnag/unsnag/job/internal/deployer"
	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/record"
	"github.com/unsnag/unsnag/job/internal/rehearsal"
	"github.com/unsnag/unsnag/job/internal/remedy"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/workload"
)

// FromResource finds an object of the release that becomes a hook, and that Helm would prune as a dropped one.
var FromResource = &diagnose.Check{
	Name:   "resource-to-hook",
	Codes:  []*snag.Explanation{codeResourceToHook},
	Phase:  diagnose.Objects,
	Except: []snag.Operation{snag.Uninstalling},
	After:  []string{"lift-keep", "foreign-prunes"},
	Needs:  deployer.Profile.RunsHelmHooks,
	Prune:  fromResource,
}

var codeResourceToHook = &snag.Explanation{
	Code:     "resource-to-hook",
	Title:    "An object of the release becomes a hook",
	Symptoms: []string{"No error: the object is gone after the upgrade."},
	Cause: "The hook creates the object, and Helm then deletes it because the old manifest has it and the new one " +
		"does not.",
	Repair: "unsnag takes it out of the stored manifest. That is not needed for a test hook, a hook that is " +
		"deleted on success, or one that a post-upgrade hook creates again. For a bound claim, a Namespace or a " +
		"CRD with resources this is data-loss: Helm deletes a hook's object before the hook runs, even if it is " +
		"marked keep.",
}

func fromResource(_ context.Context, p *diagnose.Pass, prune *rehearsal.Prune) error {
	if hook := p.Result.Hook(prune.Ref.Key()); hook != nil && mustBeSpared(p, prune, hook) {
		p.Report(diagnose.Finding{
			Code: codeResourceToHook, Object: prune.Ref, Repair: remedy.Spare(p, prune.Live),
			Message: "It becomes a hook, and the upgrade would delete it as a dropped object.",
		})
	}
	return nil
}

func mustBeSpared(p *diagnose.Pass, prune *rehearsal.Prune, hook *rehearsal.Change) bool {
	early := p.Result.FiresEarly(hook)
	switch {
	case prune.Ref.Is(snag.Namespace) || prune.Ref.HoldsData() && workload.Bound(prune.Live):
		return false // as a hook it is deleted sooner or later, so this is for the judge of harm
	case prune.Kept:
		// An early hook replaces the object, and with it the annotation.
		return early && !record.Kept(hook.Target) && remedy.CanRebase(p)
	case prune.Ref.Is(snag.CRD):
		return true
	case hook.Fires && !early:
		return false // Helm prunes it, and the hook then creates it
	default:
		return missedIfPruned(p, hook)
	}
}

// missedIfPruned reports whether pruning takes away an object that the hook is meant to leave in place. A test's is
// made when the test runs, one that is deleted on success goes anyway, and a post-upgrade hook comes after the pruning.
func missedIfPruned(p *diagnose.Pass, c *rehearsal.Change) bool {
	early, late := p.Result.Events()
	switch hook := c.Hook; {
	case c.Fires && !hook.Replaces():
		return true
	case hook.DeletedOnSuccess(), c.Fires && hook.FiresOn(late):
		return false
	default:
		return hook.FiresOn(early, record.PreInstall, record.PostInstall, record.PreUpgrade, record.PostUpgrade)
	}
}
