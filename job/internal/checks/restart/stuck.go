package restart

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/pick"
	"github.com/unsnag/unsnag/job/internal/record"
	"github.com/unsnag/unsnag/job/internal/rehearsal"
	"github.com/unsnag/unsnag/job/internal/remedy"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/workload"
)

// Stuck finds a StatefulSet whose controller waits for a pod that only the upgrade would mend.
var Stuck = &diagnose.Check{
	Name:   "stuck-rollout",
	Codes:  []*snag.Explanation{codeStuck},
	Phase:  diagnose.Objects,
	Change: stuck,
}

var codeStuck = &snag.Explanation{
	Code:  "stuck-rollout",
	Title: "A StatefulSet is stuck on a pod that is not ready",
	Symptoms: []string{
		"context deadline exceeded",
		"No error without --wait: the new template is never rolled out.",
	},
	Cause: "Under OrderedReady, the controller replaces no pod while any pod is not ready. So once a broken " +
		"template has rolled out, a good one changes nothing.",
	Repair: "With --allow restart, which `all` does not include, unsnag puts back the last template that ran and " +
		"evicts the stuck pod. The upgrade then rolls out as usual. unsnag waits a minute for a pod that may only " +
		"be starting, and only warns if no earlier template ran.",
	Risk: "Pods that the stuck rollout has already replaced go back to the old code too.",
}

// startingTime is how long any pod may take to become ready, beyond what its probes allow for.
const startingTime = time.Minute

var (
	currentRevision = status.Child("currentRevision")
	updateRevision  = status.Child("updateRevision")
)

// rollingOut reports whether some of a StatefulSet's pods have yet to be replaced, or to become ready after that.
func rollingOut(set fields.Object) bool { return currentRevision.Text(set) != updateRevision.Text(set) }

func isUpdated(set, pod fields.Object) bool {
	return pod.GetLabels()[workload.RevisionLabel] == updateRevision.Text(set)
}

// waitsInOrder reports whether the controller, after the upgrade, replaces pods by itself and only while all are ready.
func waitsInOrder(c *rehearsal.Change) bool {
	parallel := fields.Spec.Child("podManagementPolicy").Text(c.Target) == "Parallel"
	return !parallel && !workload.UpdatedByHand(c.Target) && c.ReplicasAfter() > 0
}

func stuck(ctx context.Context, p *diagnose.Pass, c *rehearsal.Change) error {
	allReady := status.Child("readyReplicas").Int(c.Live) >= status.Child("replicas").Int(c.Live)
	if !c.Ref.Is(snag.StatefulSet) || allReady {
		return nil
	}
	if !waitsInOrder(c) || !changesTemplate(c) {
		return nil
	}
	pods, err := podsOf(ctx, p, c)
	if err != nil {
		return err
	}
	hasNewest := func(pod fields.Object) bool { return isUpdated(c.Live, pod) }
	stays := func(pod fields.Object) bool {
		return workload.OrdinalOf(pod) < workload.FirstOrdinal.Int(c.Target)+c.ReplicasAfter()
	}
	down := pick.Where(pods, func(pod fields.Object) bool { return notReady(pod) && stays(pod) })
	updated := pick.Where(down, hasNewest)
	if !rollingOut(c.Live) || len(updated) == 0 {
		warnOfFailing(p, c, down)
		return nil
	}

	pod := updated[0]
	finding := diagnose.Finding{
		Code: codeStuck, Object: c.Ref,
		Message: fmt.Sprintf("Its last rollout has stopped at %s: %s. The controller waits for that pod, and would "+
			"not roll the chart's template out.", snag.RefOf(pod), workload.Trouble(pod)),
	}
	provenToWork := slices.ContainsFunc(pick.Where(pods, hasNewest), workload.Ready)
	switch {
	case isOverdue(p, pod):
		err = planReturn(ctx, p, c, &finding, updated)
	case provenToWork:
		return nil // it is the next of a rollout that works
	case helmGaveUpOn(p, pod):
		err = planReturn(ctx, p, c, &finding, updated)
	case ageOf(p, pod) < startingTime:
		finding.Status = snag.StatusWaiting
		finding.Message = fmt.Sprintf("It is rolling out, and %s is not ready yet.", snag.RefOf(pod))
	default:
		finding.Optional = true
		finding.Message += " Its probes allow it more time."
	}
	if err == nil {
		p.Report(finding)
	}
	return err
}

func ageOf(p *diagnose.Pass, pod fields.Object) time.Duration {
	return p.World.Now().Sub(pod.GetCreationTimestamp().Time)
}

// isOverdue reports whether a pod that is not ready has failed to start, or has had all the time that it may need.
func isOverdue(p *diagnose.Pass, pod fields.Object) bool {
	return workload.Failure(pod) != "" || ageOf(p, pod) > startingTime+startAllowance(pod)
}

// helmGaveUpOn reports whether the last upgrade has failed while the pod was there.
func helmGaveUpOn(p *diagnose.Pass, pod fields.Object) bool {
	last := p.Found.Last()
	if last == nil || last.Status() != record.Failed || last.Payload.Ours() {
		return false
	}
	return last.LastWritten().After(pod.GetCreationTimestamp().Time)
}

// startAllowance returns the longest time that the pod's probes give one of its containers to start.
func startAllowance(pod fields.Object) time.Duration {
	var longest int64
	for _, container := range workload.Containers(pod) {
		of := func(probe, field string) int64 { return container.Child(probe, field).Int(pod) }
		startup := of("startupProbe", "initialDelaySeconds") +
			of("startupProbe", "periodSeconds")*of("startupProbe", "failureThreshold")
		delay := max(of("readinessProbe", "initialDelaySeconds"), of("livenessProbe", "initialDelaySeconds"))
		longest = max(longest, startup, delay)
	}
	return time.Duration(longest) * time.Second
}

// warnOfFailing tells of a pod that fails on the only template that it could be given before the upgrade.
func warnOfFailing(p *diagnose.Pass, c *rehearsal.Change, down []fields.Object) {
	failing := pick.Where(down, func(pod fields.Object) bool { return isOverdue(p, pod) && workload.OnNode(pod) })
	if len(failing) == 0 {
		return
	}
	p.Report(diagnose.Finding{
		Code: codeStuck, Object: c.Ref, Optional: true,
		Message: fmt.Sprintf("The controller waits for %s, and %s. Unless that ends, it will not roll the chart's "+
			"template out.", snag.RefOf(failing[0]), workload.Trouble(failing[0])),
		Remedy: "Delete that pod once the upgrade has changed the StatefulSet.",
	})
}

// planReturn gives the finding the repair that goes back to the last template that ran.
func planReturn(
	ctx context.Context, p *diagnose.Pass, c *rehearsal.Change, finding *diagnose.Finding, down []fields.Object,
) error {
	query := cluster.Query{Labels: workload.Selector(c.Live).String()}
	revisions, err := remedy.Dependents(ctx, p, c.Ref.Namespace, snag.ControllerRevision, query)
	if err != nil {
		return err
	}
	ranLast := func(revision fields.Object) bool { return revision.GetName() == currentRevision.Text(c.Live) }
	last := pick.First(revisions, ranLast)
	if last == nil {
		finding.Optional, finding.Remedy = true, "Delete that pod once the upgrade has changed the StatefulSet."
		return nil
	}
	finding.Needs.Grant = snag.Restart
	if finding.Remedy, err = objectionToEvicting(ctx, p, c.Ref, down[0]); err != nil || finding.Remedy != "" {
		return err
	}
	made := snag.RepairBy("put back the last template that ran, and restart " + namesOf(down))
	made.Irreversible = "a pod that was restarted stays as it came back"
	made.Steps = restoreTemplate(made, p, c, workload.TemplateOf(last))
	for _, pod := range down {
		made.Steps = append(made.Steps, eviction(c.Ref, pod, true))
	}
	finding.Repair = made
	return nil
}

// restoreTemplate returns the steps that put an earlier template back, in such a way that the upgrade removes whatever
// of it the chart lacks.
func restoreTemplate(made *snag.Repair, p *diagnose.Pass, c *rehearsal.Change, earlier fields.Object) []snag.Step {
	variant := remedy.Unchanged(c).Edited(func(live fields.Object) { workload.PodTemplate.Copy(earlier, live) })
	unknown := pick.Where(fields.Absent(variant.Live, c.Live), func(path fields.Path) bool {
		return !path.Has(c.Base) && !path.Has(c.Target)
	})
	switch {
	case len(unknown) == 0 || c.ServerSide || c.Replace:
	case remedy.CanRebase(p):
		variant = variant.Rebased(c, func(base fields.Object) {
			for _, path := range unknown {
				path.Copy(earlier, base)
			}
		})
	default:
		variant.Risk = "The upgrade leaves " + snag.Names(unknown) + " of that template in place."
	}
	restored := variant.AddTo(made, p, c)
	return remedy.PatchAhead(p, c, func(live fields.Object) { live.Object = restored.Object })
}
