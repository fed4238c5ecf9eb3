package pods

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/unsnag/unsnag/job/internal/checks/admission"
	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/guards"
	"github.com/unsnag/unsnag/job/internal/pick"
	"github.com/unsnag/unsnag/job/internal/redact"
	"github.com/unsnag/unsnag/job/internal/rehearsal"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/workload"
)

// RefusedPods finds the workloads that the server accepts, and whose pods it does not.
var RefusedPods = &diagnose.Check{
	Name:  "refused-pods",
	Codes: []*snag.Explanation{codePodRefused, admission.CodeServerWarning, diagnose.CodeUnverified},
	Phase: diagnose.Verdict,
	After: []string{"rejected"},
	Run:   refusedPods,
}

var codePodRefused = &snag.Explanation{
	Code:  "pod-refused",
	Title: "The API server accepts a workload, and will refuse its pods",
	Symptoms: []string{
		"No error without --wait: the workload has the event FailedCreate.",
		"violates PodSecurity",
		"failed quota: ... must specify",
	},
	Cause: "Pod Security, a LimitRange, a quota, a policy or a webhook judges pods, and not their templates. unsnag " +
		"has the server judge one pod of each new or changed template.",
	Repair: "None: change the chart. It blocks where no pod can ever pass. It warns of a full quota, a missing " +
		"class, a policy's or webhook's denial, which may depend on who asks, and of pods that start only later.",
}

func refusedPods(ctx context.Context, p *diagnose.Pass) error {
	writes := pick.Where(workloads(p), func(write *rehearsal.Write) bool {
		sound := write.Refusal == nil && !p.Withheld(write.Ref.Key())
		return sound && !write.Ref.Is(snag.Pod) && startsPods(write)
	})
	pods := make([]*rehearsal.Change, len(writes))
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(cluster.Parallel)
	for at, write := range writes {
		group.Go(func() (err error) {
			pods[at], err = p.Rehearser.TryPod(groupCtx, p.Result, write)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	for at, write := range writes {
		judgePod(ctx, p, write, pods[at])
	}
	return nil
}

func judgePod(ctx context.Context, p *diagnose.Pass, write *rehearsal.Write, pod *rehearsal.Change) {
	finding := diagnose.Finding{Code: codePodRefused, Object: write.Ref, Remedy: "Change the chart or its values."}
	certain := true
	switch shift, breach := p.Rehearser.Start(p.Result, write).Breach(ctx, nil, pod.Leaves()); {
	case pod.Refusal != nil && !pod.Refusal.For(cluster.Forbidden):
		if makesItsOwnRoom(write, pod.Refusal) {
			return
		}
		certain = isFinal(pod.Refusal)
		finding.Message = "The API server will refuse its pods: " + pod.HelmError(pod.Refusal)
	case breach != nil:
		finding.Message = fmt.Sprintf("The upgrade sets %s, which will refuse its pods: %s.", shift.Ref, breach.Reason)
	default:
		tellTheRest(p, write, pod)
		return
	}
	startsNow := !write.Ref.Is(snag.CronJob) && !workload.KeepsOldPods(write.Leaves())
	finding.Optional = !certain || !startsNow || changesMutation(p)
	p.Report(finding)
}

// tellTheRest reports what there is to say of a pod that nothing is known to refuse.
func tellTheRest(p *diagnose.Pass, write *rehearsal.Write, pod *rehearsal.Change) {
	switch {
	case pod.Refusal != nil:
		// The world notes the missing right for the report.
		_ = p.World.Optional(cluster.RefusedError{Refusal: pod.Refusal}, "whether the API server admits the new pods")
	case pod.Unverified != "" && write.Unverified == "":
		p.Report(diagnose.Unverified(write.Ref, "The server could not judge its pods: "+pod.Unverified+"."))
	case len(pod.Warnings) > 0 && len(write.Warnings) == 0:
		text := redact.About(strings.Join(pod.Warnings, "; "), pod.Target)
		p.Report(diagnose.Finding{
			Code: admission.CodeServerWarning, Object: write.Ref, Optional: true,
			Message: "The server warns of its pods: " + text,
		})
	}
}

// isFinal reports whether a refusal follows from the pod alone, whoever asks and whenever.
func isFinal(refusal *cluster.Refusal) bool {
	return refusal.For(cluster.Invalid) || refusal.From(cluster.PodSecurity, cluster.LimitRange) || refusal.LacksRequests()
}

// makesItsOwnRoom reports whether a full quota refuses the pod only because the one that it replaces is still counted.
func makesItsOwnRoom(write *rehearsal.Write, refusal *cluster.Refusal) bool {
	if !refusal.From(cluster.ResourceQuota) || refusal.LacksRequests() {
		return false
	}
	if write.Live == nil || write.Hook != nil {
		return false
	}
	if write.Ref.Is(snag.Deployment) && surgesFirst(write.Change) {
		return false
	}
	for _, container := range workload.Containers(write.Leaves()) {
		if !container.Child("resources").Same(write.Live, write.Leaves()) {
			return false
		}
	}
	return true
}

// changesMutation reports whether the operation sets up a webhook that may yet change the pods so that they pass.
func changesMutation(p *diagnose.Pass) bool {
	return slices.ContainsFunc(p.Result.Timeline.Writes, func(write *rehearsal.Write) bool {
		if !write.Ref.Is(guards.MutatingWebhooks) || !write.Alters() {
			return false
		}
		return slices.ContainsFunc(guards.Webhooks(write.Leaves()), (*guards.Webhook).SeesPods)
	})
}
