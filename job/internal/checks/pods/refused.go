package pods

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/unsnag/unsnag/job/internal/checks/admission"
	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/guards"
	"github.com/unsnag/unsnag/job/internal/pick"
	"github.com/unsnag/unsnag/job/internal/redact"
	"github.com/unsnag/unsnag/job/internal/rehearsal"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/workload"
	"github.com/unsnag/unsnag/job/internal/world"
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
	Cause: "Pod Security, a LimitRange, a quota, a policy or a webhook checks pods, but not their templates. So " +
		"unsnag sends one pod as a dry run for each new or changed template, and for each workload that grows.",
	Repair: "None: change the chart. unsnag blocks if no pod can ever pass: for Pod Security, a LimitRange, or " +
		"requests that a quota demands. It only warns for a full quota, a missing class, a standard that also " +
		"bars today's pods, or a denial by a policy or webhook, which may depend on who asks. It also only warns " +
		"if the pods start later, only add to running ones, or are for nodes that the cluster lacks.",
}

func refusedPods(ctx context.Context, p *diagnose.Pass) error {
	writes := pick.Where(workloads(p), func(write *rehearsal.Write) bool {
		sound := write.Refusal == nil && !p.Withheld(write.Ref.Key())
		return sound && !write.Ref.Is(snag.Pod) && startsPods(write)
	})
	try := func(ctx context.Context, write *rehearsal.Write) (*rehearsal.Change, error) {
		return p.Rehearser.TryPod(ctx, p.Result, write)
	}
	pods, err := pick.MapParallel(ctx, cluster.Parallel, writes, try)
	if err != nil {
		return err
	}
	for at, write := range writes {
		if err := judgePod(ctx, p, write, pods[at]); err != nil {
			return err
		}
	}
	return nil
}

func judgePod(ctx context.Context, p *diagnose.Pass, write *rehearsal.Write, pod *rehearsal.Change) error {
	finding := diagnose.Finding{Code: codePodRefused, Object: write.Ref, Remedy: "Change the chart or its values."}
	certain := true
	switch shift, breach := p.Rehearser.Start(p.Result, write).Breach(ctx, nil, pod.Leaves()); {
	case pod.Refusal != nil && !pod.Refusal.For(cluster.Forbidden):
		if room, err := getsRoom(ctx, p, write, pod.Refusal); room || err != nil {
			return err
		}
		certain = isFinal(pod.Refusal)
		finding.Message = "The API server will refuse its pods: " + pod.HelmError(pod.Refusal)
		if pod.Refusal.From(cluster.Policy, cluster.Webhook) {
			finding.Message = "The API server refuses its pod when unsnag asks, and may when its controller does: " +
				pod.HelmError(pod.Refusal)
		}
		already, err := isBarredAlready(ctx, p, write, pod)
		if err != nil {
			return err
		}
		if already {
			certain, finding.Remedy = false, "The namespace refuses today's pods too. Change its label, or the chart."
		}
	case breach != nil:
		finding.Message = fmt.Sprintf("The upgrade sets %s, which will refuse its pods: %s.", shift.Ref, breach.Reason)
	default:
		tellTheRest(p, write, pod)
		return nil
	}
	due, err := dependsOnNewPods(ctx, p, write)
	if err == nil {
		finding.Optional = !certain || !due || changesMutation(p)
		p.Report(finding)
	}
	return err
}

// isBarredAlready reports whether Pod Security also refuses the pods of the live template. Then the chart is not the
// cause. That is a label which came after the pods, and whoever set it may lift it.
func isBarredAlready(
	ctx context.Context, p *diagnose.Pass, write *rehearsal.Write, pod *rehearsal.Change,
) (bool, error) {
	if !pod.Refusal.From(cluster.PodSecurity) || write.Live == nil || write.Hook != nil {
		return false, nil
	}
	objection, err := p.Rehearser.CanCreate(ctx, pod, workload.SamplePod(write.Live))
	return objection.From(cluster.PodSecurity), err
}

// dependsOnNewPods reports whether a workload is certain to try a new pod now, and runs nothing new without one.
func dependsOnNewPods(ctx context.Context, p *diagnose.Pass, write *rehearsal.Write) (bool, error) {
	if write.Ref.Is(snag.CronJob) || workload.KeepsOldPods(write.Leaves()) || !renewsPods(write) {
		return false, nil
	}
	wanted := workload.PlacementOf(write.Leaves())
	if !write.Ref.Is(snag.DaemonSet) || wanted.Anywhere() {
		return true, nil
	}
	nodes, err := nodesOf(ctx, p)
	if world.Unseen(err) {
		return false, nil
	}
	return slices.ContainsFunc(nodes, wanted.Allows), err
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
	byRule := refusal.From(cluster.PodSecurity, cluster.LimitRange)
	return byRule || refusal.For(cluster.Invalid) || refusal.LacksRequests()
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
