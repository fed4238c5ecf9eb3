package pods

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/pick"
	"github.com/unsnag/unsnag/job/internal/rehearsal"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/workload"
	"github.com/unsnag/unsnag/job/internal/world"
)

// Unschedulable finds the new pods that no node will take.
var Unschedulable = &diagnose.Check{
	Name:  "unschedulable",
	Codes: []*snag.Explanation{codeUnschedulable},
	Phase: diagnose.Verdict,
	After: []string{"refused-pods"},
	Run:   unschedulable,
}

var codeUnschedulable = &snag.Explanation{
	Code:  "unschedulable",
	Title: "New pods will stay pending",
	Symptoms: []string{
		"No error without --wait: the pods have the event FailedScheduling.",
		"didn't match Pod's node affinity/selector",
		"PersistentVolumeClaim with the same name and ReadWriteOncePod access mode",
	},
	Cause: "No node has the labels that the pods newly ask for. Or a Deployment starts its new pod before it stops " +
		"the old one, and both need a claim that only one pod may use. Or a hook needs such a claim " +
		"while it is in use.",
	Repair: "None. A missing node is a warning, since an autoscaler may add one. So is a second replica or a hook " +
		"that needs such a claim. A rollout that can never end blocks: give the Deployment the strategy Recreate. " +
		"unsnag does not check taints or free capacity.",
}

var placementChecks = []func(context.Context, *diagnose.Pass, *rehearsal.Write) error{noNode, sharedClaim, heldClaim}

func unschedulable(ctx context.Context, p *diagnose.Pass) error {
	for _, write := range workloads(p) {
		if write.Refusal != nil || p.Withheld(write.Ref.Key()) || !startsPods(write) {
			continue
		}
		for _, check := range placementChecks {
			if err := check(ctx, p, write); err != nil && !world.Unseen(err) {
				return err
			}
		}
	}
	return nil
}

func noNode(ctx context.Context, p *diagnose.Pass, write *rehearsal.Write) error {
	wanted := workload.PlacementOf(write.Leaves())
	if write.Ref.Is(snag.DaemonSet) {
		return nil // without a node it simply has no pod
	}
	asBefore := write.Live != nil && wanted.Same(workload.PlacementOf(write.Live))
	if asBefore || wanted.Anywhere() {
		return nil
	}
	nodes, err := nodesOf(ctx, p)
	// A cluster without any node gets them from elsewhere, or runs nothing.
	if len(nodes) > 0 && !slices.ContainsFunc(nodes, wanted.Allows) {
		p.Report(diagnose.Finding{
			Code: codeUnschedulable, Object: write.Ref, Optional: true,
			Message: fmt.Sprintf("Its new pods stay pending until there is a node with %s.", wanted),
			Fields:  diagnose.Differences(write.Live, write.Target, wanted.Fields...),
			Remedy:  "Label a node, or correct the chart's nodeSelector or affinity.",
		})
	}
	return err
}

func nodesOf(ctx context.Context, p *diagnose.Pass) ([]fields.Object, error) {
	const question = "whether a node has the labels that new pods ask for"
	return p.World.Browse(ctx, snag.Ref{APIVersion: "v1", Kind: "Node"}, cluster.Query{MetadataOnly: true}, question)
}

// sharedClaim finds a Deployment that needs a ReadWriteOncePod claim for two pods at once.
func sharedClaim(ctx context.Context, p *diagnose.Pass, write *rehearsal.Write) error {
	if !write.Ref.Is(snag.Deployment) {
		return nil
	}
	replacesPods := runningReplicas.Int(write.Live) > 0 && renewsPods(write) && !workload.KeepsOldPods(write.Leaves())
	rolls := replacesPods && surgesFirst(write.Change)
	for _, name := range workload.Storage(write.Leaves()) {
		overlaps := rolls && slices.Contains(workload.Storage(write.Live), name)
		if !overlaps && write.ReplicasAfter() < 2 {
			continue
		}
		ref := snag.ClaimRef(write.Ref.Namespace, name)
		exclusive, err := isExclusive(ctx, p.Rehearser.Before(p.Result, nil), ref)
		if err != nil {
			return err
		}
		if exclusive {
			return reportShared(ctx, p, write, ref, overlaps)
		}
	}
	return nil
}

// reportShared tells what comes of a claim for one pod alone. With overlaps, the rollout needs it for two.
func reportShared(ctx context.Context, p *diagnose.Pass, write *rehearsal.Write, claim snag.Ref, overlaps bool) error {
	if overlaps {
		held, err := mayHaveNode(ctx, p, write.Live)
		if err != nil {
			return err
		}
		if held {
			p.Report(diagnose.Finding{
				Code: codeUnschedulable, Object: write.Ref, Remedy: runOneReplica,
				Fields: []snag.FieldChange{{Path: "spec.strategy"}},
				Message: fmt.Sprintf("Its rollout can never end. The old pod stays until the new one is ready, "+
					"and the new one waits for %s, which is ReadWriteOncePod.", claim),
			})
			return nil
		}
	}
	if write.ReplicasAfter() > 1 {
		p.Report(diagnose.Finding{
			Code: codeUnschedulable, Object: write.Ref, Optional: true, Remedy: runOneReplica,
			Message: fmt.Sprintf("Only one of its replicas can run: %s is ReadWriteOncePod.", claim),
		})
	}
	return nil
}

const runOneReplica = "Run one replica, with the strategy Recreate."

func isExclusive(ctx context.Context, at rehearsal.Moment, ref snag.Ref) (bool, error) {
	claim, err := at.Object(ctx, ref, "whether a claim admits more than one pod")
	return slices.Contains(fields.Spec.Child("accessModes").Texts(claim), "ReadWriteOncePod"), err
}

// mayHaveNode reports whether a workload has a pod that the scheduler has not turned down. Only that holds a claim.
func mayHaveNode(ctx context.Context, p *diagnose.Pass, live fields.Object) (bool, error) {
	query := cluster.Query{Labels: workload.Selector(live).String()}
	pods, err := p.World.Browse(ctx, cluster.Pods.Ref(live.GetNamespace(), ""), query, "whether a pod holds a claim")
	if world.Unseen(err) {
		return fields.At("status", "readyReplicas").Int(live) > 0, nil
	}
	return slices.ContainsFunc(pods, func(pod fields.Object) bool {
		return workload.Active(pod) && !workload.Unschedulable(pod)
	}), err
}

// heldClaim warns of a hook that needs a claim for itself while a workload of the chart has it.
func heldClaim(ctx context.Context, p *diagnose.Pass, hook *rehearsal.Write) error {
	if !hook.Runs() {
		return nil
	}
	for _, name := range workload.Storage(hook.Leaves()) {
		ref := snag.ClaimRef(hook.Ref.Namespace, name)
		holder := pick.First(p.Result.Changes, func(c *rehearsal.Change) bool {
			obj := c.Live
			if p.Result.Timeline.Precedes(p.Result.Timeline.Of(c), hook) {
				obj = c.Leaves()
			}
			mounts := c.Ref.Namespace == ref.Namespace && slices.Contains(workload.AllStorage(obj), name)
			return mounts && workload.Replicas.Int(obj) > 0
		})
		if holder == nil {
			continue
		}
		exclusive, err := isExclusive(ctx, p.Rehearser.Before(p.Result, hook), ref)
		if err != nil {
			return err
		}
		if exclusive {
			p.Report(diagnose.Finding{
				Code: codeUnschedulable, Object: hook.Ref, Optional: true,
				Message: fmt.Sprintf("Its pod waits while %s has %s, which is ReadWriteOncePod.", holder.Ref, ref),
				Remedy:  "Stop those pods in an earlier hook, or do this work in an init container of theirs.",
			})
		}
	}
	return nil
}

// surgesFirst reports whether a Deployment stops no old pod before a new one is ready.
func surgesFirst(c *rehearsal.Change) bool {
	strategy := fields.Spec.Child("strategy")
	if strategy.Child("type").Text(c.Leaves()) == "Recreate" {
		return false
	}
	share := func(field string, roundUp bool) int {
		given, set := strategy.Child("rollingUpdate", field).Get(c.Leaves())
		if !set {
			given = "25%"
		}
		amount := intstr.Parse(fmt.Sprint(given))
		count, _ := intstr.GetScaledValueFromIntOrPercent(&amount, int(c.ReplicasAfter()), roundUp)
		return count
	}
	return share("maxUnavailable", false) == 0 && share("maxSurge", true) > 0
}
