package admission

import (
	"context"
	"fmt"
	"slices"

	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/guards"
	"github.com/unsnag/unsnag/job/internal/pick"
	"github.com/unsnag/unsnag/job/internal/rehearsal"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// changedPolicies names the writes that a policy judges after it, its binding or its parameters have changed.
func changedPolicies(ctx context.Context, p *diagnose.Pass) error {
	bindings, err := policyBindings(ctx, p)
	if err != nil {
		return err
	}
	end := p.Rehearser.Before(p.Result, nil)
	for _, binding := range bindings {
		// Reading each policy of the cluster would cost every upgrade that changes a ConfigMap.
		isCharted := p.Result.Mentions(snag.RefOf(binding).Key()) || p.Result.Mentions(guards.PolicyOf(binding))
		if !isCharted && !fields.Spec.Child("paramRef").Has(binding) {
			continue
		}
		const question = "whether a policy that the upgrade changes admits its later writes"
		source, err := end.Object(ctx, guards.PolicyOf(binding).V1(), question)
		if err != nil {
			return err
		}
		if err := reportJudged(ctx, p, binding, guards.BoundPolicy(source, binding)); err != nil {
			return err
		}
	}
	return nil
}

// policyBindings returns those of the chart and, if the upgrade changes anything that could be a parameter, the
// cluster's too.
func policyBindings(ctx context.Context, p *diagnose.Pass) ([]fields.Object, error) {
	timeline := p.Result.Timeline
	hasLateHooks := slices.ContainsFunc(timeline.Writes, func(write *rehearsal.Write) bool {
		return write.Stage == rehearsal.LateHooks
	})
	var bindings []fields.Object
	changesParameter := false
	for _, write := range timeline.Distinct() {
		switch {
		case write.Deletes && (write.Stage != rehearsal.Pruning || !hasLateHooks):
			// Of the deletes, only a prune changes what a later write meets, and only a late hook comes after it.
		case write.Ref.Is(guards.PolicyBinding):
			if !write.Deletes {
				bindings = append(bindings, write.Leaves())
			}
		case write.Ref.Is(snag.ConfigMap, guards.ValidatingPolicy) || !fields.BuiltIn(write.Ref.GVK()):
			changesParameter = changesParameter || write.Stage != rehearsal.Closing && alters(write)
		}
	}
	if !changesParameter {
		return bindings, nil
	}
	stored, err := storedOfKind(ctx, p, guards.PolicyBinding)
	charted := snag.KeysOf(bindings)
	stored = slices.DeleteFunc(stored, func(binding fields.Object) bool { return charted[snag.RefOf(binding).Key()] })
	return append(bindings, stored...), err
}

// alters reports whether a write changes its object in a way that could matter to a guard.
func alters(write *rehearsal.Write) bool {
	return write.Alters() && (&rehearsal.Shift{From: write.Live, To: write.Leaves()}).Matters()
}

func reportJudged(ctx context.Context, p *diagnose.Pass, binding fields.Object, policy *guards.Policy) error {
	timeline, name := p.Result.Timeline, guards.PolicyOf(binding).Name
	isPart := func(write *rehearsal.Write) bool {
		return write.Ref.Key() == snag.RefOf(binding).Key() || write.Ref.Key() == guards.PolicyOf(binding)
	}
	isParameter := func(write *rehearsal.Write) bool {
		return policy.Reads(write.Live, write.Ref.Namespace) || policy.Reads(write.Leaves(), write.Ref.Namespace)
	}
	changes := pick.Where(timeline.Writes, func(write *rehearsal.Write) bool {
		return (isPart(write) || isParameter(write)) && alters(write)
	})
	if len(changes) == 0 {
		return nil
	}
	var judged []snag.Ref
	for _, later := range timeline.After(changes[0]) {
		if later.Unverified != "" || !timeline.MeetsAdmission(later) {
			continue
		}
		moment := p.Rehearser.Before(p.Result, later)
		request, err := moment.Request(ctx, later)
		if err != nil {
			return err
		}
		if !policy.Covers(request) || moment.Latest(binding) == nil {
			continue
		}
		if pruned := prunedParameter(p, changes, policy, later); pruned != nil {
			reportLostParameter(p, name, pruned, later)
			return nil
		}
		judged = append(judged, later.Ref)
	}
	if len(judged) == 0 {
		return nil
	}
	message := fmt.Sprintf("The policy %s goes by it, and judges %s after it has changed.", name, snag.Names(judged))
	if isPart(changes[0]) {
		message = fmt.Sprintf("The upgrade sets up or changes the policy %s, which then judges %s.",
			name, snag.Names(judged))
	}
	p.Report(diagnose.Unverified(changes[0].Ref, message))
	return nil
}

// prunedParameter returns the prune among the changes after which the policy denies a late hook, or nil.
func prunedParameter(
	p *diagnose.Pass, changes []*rehearsal.Write, policy *guards.Policy, later *rehearsal.Write,
) *rehearsal.Write {
	if later.Stage != rehearsal.LateHooks || later.Refusal != nil {
		return nil
	}
	return pick.First(changes, func(change *rehearsal.Write) bool {
		return isGoneAt(p, change, later) && policy.Requires(change.Live, later.Ref.Namespace)
	})
}

// isGoneAt reports whether a write is a prune, and its object is certain to be gone at a later one.
func isGoneAt(p *diagnose.Pass, write, later *rehearsal.Write) bool {
	if write.Stage != rehearsal.Pruning || write.Refusal != nil || len(write.Live.GetFinalizers()) > 0 {
		return false
	}
	return p.Result.Timeline.Exact && p.Result.Timeline.Last(write.Ref.Key(), later) == write
}

func reportLostParameter(p *diagnose.Pass, policy string, pruned, hook *rehearsal.Write) {
	p.Report(diagnose.Finding{
		Code: codeHookRejected, Object: hook.Ref, Remedy: keepIt(pruned.Ref),
		HelmError: "no params found for policy binding with `Deny` parameterNotFoundAction",
		Message: fmt.Sprintf("The policy %s denies it for want of its parameters: Helm first deletes %s.",
			policy, pruned.Ref),
	})
}

func keepIt(pruned snag.Ref) string { return "Keep " + pruned.String() + " in the chart." }
