package admission

import (
	"context"
	"fmt"
	"slices"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/guards"
	"github.com/unsnag/unsnag/job/internal/rehearsal"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// TightenedGuards finds the writes that pass today, and meet a stricter rule that the same upgrade has set.
var TightenedGuards = &diagnose.Check{
	Name:  "tightened-guards",
	Codes: []*snag.Explanation{codeRejected, codeHookRejected, diagnose.CodeUnverified},
	Phase: diagnose.Verdict,
	Run:   tightenedGuards,
}

func tightenedGuards(ctx context.Context, p *diagnose.Pass) error {
	for _, write := range p.Result.Timeline.Distinct() {
		if !write.Ref.Is(snag.Pod, snag.Claim) || !meetsLimits(write) {
			continue
		}
		shift, breach := p.Rehearser.Before(p.Result, write).Breach(ctx, write.Live, write.Leaves())
		if breach == nil || !p.Result.Timeline.Exact {
			continue
		}
		finding := diagnose.Finding{
			Code: codeRejected, Object: write.Ref, Remedy: changeTheChart, HelmError: "is forbidden: " + breach.Reason,
			Message: fmt.Sprintf("The upgrade first sets %s, which then refuses it: %s.", shift.Ref, breach.Reason),
		}
		if write.Hook != nil {
			finding.Code = codeHookRejected
		}
		if breach.Field != nil {
			finding.Fields = diagnose.Differences(write.Live, write.Target, breach.Field)
		}
		p.Report(finding)
	}
	return changedPolicies(ctx, p)
}

// meetsLimits reports whether a write that has passed so far is one that limits apply to: a pod meets them only when
// it is created.
func meetsLimits(write *rehearsal.Write) bool {
	if write.Deletes || write.Refusal != nil || !write.Sent() {
		return false
	}
	return write.Live == nil || write.Hook != nil || write.Ref.Is(snag.Claim)
}

// changedPolicies names the writes that a policy judges after it, its binding or its parameters have changed.
func changedPolicies(ctx context.Context, p *diagnose.Pass) error {
	bindings, err := policyBindings(ctx, p)
	if err != nil {
		return err
	}
	end := p.Rehearser.Before(p.Result, nil)
	for _, binding := range bindings {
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
	var bindings []fields.Object
	changesParameter := false
	for _, write := range p.Result.Timeline.Distinct() {
		switch {
		case write.Deletes:
		case write.Ref.Is(guards.PolicyBinding):
			bindings = append(bindings, write.Leaves())
		case write.Ref.Is(snag.ConfigMap, guards.ValidatingPolicy) || !fields.BuiltIn(write.Ref.GVK()):
			changesParameter = changesParameter || write.Stage != rehearsal.Closing && alters(write)
		}
	}
	apis, err := p.World.APIs()
	if err != nil {
		return nil, err
	}
	resource, served := apis.Resource(guards.PolicyBinding.WithVersion("v1"))
	if !served || !changesParameter {
		return bindings, nil
	}
	stored, err := p.World.List(ctx, cluster.Query{Resource: resource})
	if cluster.Refused(err, cluster.Forbidden) {
		return bindings, nil // few tenants may look, and most upgrades change a ConfigMap
	}
	charted := snag.KeysOf(bindings)
	stored = slices.DeleteFunc(stored, func(binding fields.Object) bool { return charted[snag.RefOf(binding).Key()] })
	return append(bindings, stored...), err
}

func alters(write *rehearsal.Write) bool {
	return write.Alters() && (&rehearsal.Shift{From: write.Live, To: write.Leaves()}).Matters()
}

func reportJudged(ctx context.Context, p *diagnose.Pass, binding fields.Object, policy *guards.Policy) error {
	timeline := p.Result.Timeline
	at := slices.IndexFunc(timeline.Writes, func(write *rehearsal.Write) bool {
		key := write.Ref.Key()
		ofPolicy := key == snag.RefOf(binding).Key() || key == guards.PolicyOf(binding)
		return (ofPolicy || policy.Reads(write.Leaves(), write.Ref.Namespace)) && alters(write)
	})
	if at < 0 {
		return nil
	}
	var judged []snag.Ref
	for _, later := range timeline.After(timeline.Writes[at]) {
		if !later.Sent() || later.Unverified != "" || later.Deletes && later.Live == nil {
			continue
		}
		request, err := p.Rehearser.Before(p.Result, later).Request(ctx, later)
		if err != nil {
			return err
		}
		if policy.Covers(request) {
			judged = append(judged, later.Ref)
		}
	}
	if len(judged) > 0 {
		message := fmt.Sprintf("The policy %s goes by it, and judges %s after it has changed.",
			guards.PolicyOf(binding).Name, snag.Names(judged))
		p.Report(diagnose.Unverified(timeline.Writes[at].Ref, message))
	}
	return nil
}
