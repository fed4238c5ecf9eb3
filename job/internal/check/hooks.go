package check

import (
	"context"
	"fmt"
	"slices"

	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/record"
	"github.com/unsnag/unsnag/job/internal/snag"
)

var codeResourceToHook = explain(snag.Explanation{
	Code:     "resource-to-hook",
	Title:    "An object of the release becomes a hook",
	Symptoms: []string{"No error: the object is gone after the upgrade."},
	Cause:    "The hook creates the object, and Helm then deletes it because the old manifest has it and the new one does not.",
	Repair: "Takes it out of the baseline, unless it would not be missed: a test hook, one that is deleted on success, or one that a post-upgrade hook creates again. " +
		"For a bound claim, a Namespace or a CRD with instances this is data loss, since a hook is deleted before it runs, keep or not.",
})

func resourceToHook(ctx context.Context, s *Scope) error {
	for prune := range s.prunes() {
		at := slices.IndexFunc(s.Result.Hooks, func(hook change) bool { return hook.Ref.Key() == prune.Ref.Key() })
		if at < 0 || s.Deployer == snag.ArgoCD {
			continue
		}
		hook := s.Result.Hooks[at]
		early := hook.Fires && hook.Hook.FiresOn("pre-upgrade")
		what, err := s.DataIn(ctx, prune.Live)
		if err != nil {
			return err
		}
		finding := snag.Finding{Code: codeResourceToHook, Object: prune.Ref, Message: "It becomes a hook, and the upgrade would delete it as a dropped object."}
		switch {
		case what != "" && !prune.Ref.Is(snag.CRD) && (hook.Fires || !prune.Kept):
			finding = s.DataLoss(prune.Ref, "It becomes a hook, so Helm deletes it, with "+what+".", "Keep it an ordinary object of the chart.")
			s.withheld[prune.Ref.Key()] = true
		case prune.Kept && (!early || record.Kept(hook.Target) || !s.canRebase()): // an early hook replaces the annotation
			continue
		case hook.Fires && !early && !prune.Ref.Is(snag.CRD):
			s.withheld[prune.Ref.Key()] = true // Helm prunes it, and the hook then creates it
			continue
		case what == "" && !prune.Kept && !prune.Ref.Is(snag.CRD) && !missedIfPruned(hook):
			continue
		default:
			finding.Repair = s.spare(prune.Live)
		}
		if err := s.add(ctx, finding); err != nil {
			return err
		}
	}
	return nil
}

// missedIfPruned reports whether pruning takes away an object that the hook is meant to leave in place. A test's is
// made when the test runs, one that is deleted on success goes anyway, and a post-upgrade hook comes after the pruning.
func missedIfPruned(hook change) bool {
	if hook.Fires && !hook.Hook.Replaces() {
		return true
	}
	return hook.Hook.FiresOn("pre-install", "post-install", "pre-upgrade", "post-upgrade") &&
		!slices.Contains(hook.Hook.DeletePolicies, "hook-succeeded") && (!hook.Fires || !hook.Hook.FiresOn("post-upgrade"))
}

var codeLeftoverHook = explain(snag.Explanation{
	Code:     "leftover-hook",
	Title:    "A hook's object is still there from an earlier run",
	Symptoms: []string{"hooks failed: ... already exists", "No error: under server-side apply a finished hook Job does not run again."},
	Cause:    "The hook's delete policy lacks before-hook-creation, and the earlier run ended in the way that the policy does not clean up after.",
	Repair: "Deletes the leftover; a Job or Pod only once it has finished. An object that is not a hook's, and a claim, volume, Namespace or CRD, blocks instead. " +
		"Add before-hook-creation to the chart's policy to end this for good.",
	Risk: "The logs of a deleted Job go with it.",
})

func leftoverHooks(ctx context.Context, s *Scope) error {
	for _, hook := range s.Result.Hooks {
		runs := hook.Ref.Is(snag.Job, snag.Pod)
		// Helm never deletes a CRD that is a hook, and an apply simply updates whatever does not run.
		replaced := hook.Hook.Replaces() && !hook.Ref.Is(snag.CRD)
		if !hook.Fires || hook.Live == nil || replaced || s.Deployer == snag.ArgoCD || s.withheld[hook.Ref.Key()] || hook.ServerSide && !runs && hook.Refusal == nil {
			continue
		}
		finding := snag.Finding{
			Code: codeLeftoverHook, Object: hook.Ref, Message: "It is still there, and the hook's delete policy does not remove it first.",
			HelmError: fmt.Sprintf("Hook %s failed: %s %q already exists", hook.Source, hook.Resource.Plural, hook.Ref.Name),
		}
		if hook.ServerSide && hook.Refusal == nil {
			finding.HelmError, finding.Message = "", "It is still there, so the hook would count as done without running."
		}
		switch {
		case hook.Ref.HoldsData() || !s.ownHook(hook):
			finding.Remedy = "unsnag will not delete it. Remove it yourself, or give the hook another name."
		case running(hook.Live):
			finding.Status = snag.StatusWaiting
			finding.Message += " It is still running."
		default:
			finding.Repair = repairBy("delete the leftover", snag.Step{Op: snag.OpDelete, Object: hook.Ref, Before: hook.Live, Final: runs})
			if runs {
				finding.Repair.Irreversible = "creating it again would run it again"
			}
		}
		if err := s.add(ctx, finding); err != nil {
			return err
		}
	}
	return nil
}

// ownHook reports whether a live object is a hook of this release, or one of its ordinary objects that becomes one.
// Hooks carry no ownership metadata, so anything that points to another release speaks against it.
func (s *Scope) ownHook(hook change) bool {
	instance := fields.At("metadata", "labels", "app.kubernetes.io/instance")
	if record.ReleaseName.Has(hook.Live) {
		return record.Annotated(hook.Live, s.Release)
	}
	return record.HookEvents.Has(hook.Live) && (!instance.Has(hook.Live) || instance.Same(hook.Live, hook.Target))
}
