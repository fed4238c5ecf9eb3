package hooks

import (
	"context"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/deployer"
	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/record"
	"github.com/unsnag/unsnag/job/internal/rehearsal"
	"github.com/unsnag/unsnag/job/internal/remedy"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/workload"
)

// Leftovers finds the hooks whose object is still there from an earlier run.
var Leftovers = &diagnose.Check{
	Name:  "leftover-hooks",
	Codes: []*snag.Explanation{codeLeftover},
	Phase: diagnose.Objects,
	After: []string{"terminating", "resource-to-hook"},
	Hook:  leftover,
}

var codeLeftover = &snag.Explanation{
	Code:  "leftover-hook",
	Title: "A hook's object is still there from an earlier run",
	Symptoms: []string{
		"hooks failed: ... already exists",
		"spec.template: field is immutable, for a hook Job in a sync of Argo CD",
		"No error: under server-side apply a finished hook Job does not run again.",
	},
	Cause: "The hook's delete policy lacks before-hook-creation, and did not remove the object after its last " +
		"run.",
	Repair: "unsnag deletes the leftover, and first waits for a Job or Pod to finish. It blocks instead for a " +
		"claim, volume, Namespace or CRD, or an object that is not a hook's. To prevent this, add " +
		"before-hook-creation to the policy.",
	Risk: "Whatever the object owns goes with it, such as a Job's pods and their logs. " +
		"`undo` does not bring that back.",
}

func leftover(ctx context.Context, p *diagnose.Pass, hook *rehearsal.Change) error {
	// Helm never deletes a CRD that is a hook.
	replaced := hook.Hook.Replaces() && !hook.Ref.Is(snag.CRD)
	if hook.Live == nil || replaced {
		return nil
	}
	finding := diagnose.Finding{
		Code: codeLeftover, Object: hook.Ref, Explains: hook.Refusal,
		Message:   "It is still there, and the hook's delete policy does not remove it first.",
		HelmError: hook.AlreadyExists(),
	}
	runs := hook.Ref.Is(snag.Job, snag.Pod)
	if !p.Deployer.RunsHelmHooks() {
		// The hook is applied over its predecessor, which does harm only if that is refused or has failed.
		inTheWay := hook.Refusal.For(cluster.Invalid) || workload.Failed(hook.Live)
		if !runs || !inTheWay {
			return nil
		}
		finding.HelmError = ""
		if hook.Refusal != nil {
			finding.HelmError = hook.HelmError(hook.Refusal)
		}
	} else if hook.ServerSide && hook.Refusal == nil {
		if !runs {
			return nil // the apply simply updates it
		}
		finding.HelmError, finding.Message = "", "It is still there, so the hook would count as done without running."
	}
	switch {
	case hook.Ref.HoldsData() || !isOwn(p, hook):
		finding.Remedy = "unsnag will not delete it. Remove it yourself, or give the hook another name."
	case workload.Running(hook.Live):
		if err := remedy.Await(ctx, p, hook.Live, &finding); err != nil {
			return err
		}
	default:
		remove := snag.Step{Op: snag.OpDelete, Object: hook.Ref, Before: hook.Live, Final: runs}
		finding.Repair = snag.RepairBy("delete the leftover", remove)
		if runs {
			finding.Repair.Irreversible = "creating it again would run it again"
		}
	}
	p.Report(finding)
	return nil
}

// isOwn reports whether a live object is a hook of this release, or one of its ordinary objects that becomes one.
// Hooks carry no ownership metadata, so anything that points to another release speaks against it.
func isOwn(p *diagnose.Pass, hook *rehearsal.Change) bool {
	if record.ReleaseName.Has(hook.Live) {
		return record.Annotated(hook.Live, p.Release)
	}
	instance := fields.Labels.Child("app.kubernetes.io/instance")
	isHook := record.HookEvents.Has(hook.Live)
	if tracker := p.Deployer.Tracker; tracker != nil {
		isHook = tracker.Handling(hook.Live, deployer.Handling{}).Hook != nil
	}
	return isHook && (!instance.Has(hook.Live) || instance.Same(hook.Live, hook.Target))
}
