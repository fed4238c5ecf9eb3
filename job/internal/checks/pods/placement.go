package pods

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/fields"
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
		"the old one, and both need a claim that only one pod may use.",
	Repair: "None. A missing node only warns, since an autoscaler may add one. A rollout that can never end blocks: " +
		"give the Deployment the strategy Recreate. Taints and free capacity are not looked at.",
}

func unschedulable(ctx context.Context, p *diagnose.Pass) error {
	for _, write := range workloads(p) {
		if write.Refusal != nil || p.Withheld(write.Ref.Key()) || !startsPods(write) {
			continue
		}
		for _, check := range []func(context.Context, *diagnose.Pass, *rehearsal.Write) error{noNode, sharedClaim} {
			if err := check(ctx, p, write); err != nil && !world.Unseen(err) {
				return err
			}
		}
	}
	return nil
}

func noNode(ctx context.Context, p *diagnose.Pass, write *rehearsal.Write) error {
	wanted := workload.PlacementOf(write.Leaves())
	// A DaemonSet without a node simply has no pod.
	if write.Ref.Is(snag.DaemonSet) || wanted.Anywhere() || write.Live != nil && wanted.Same(workload.PlacementOf(write.Live)) {
		return nil
	}
	all := snag.Ref{APIVersion: "v1", Kind: "Node"}
	nodes, err := p.World.Browse(ctx, all, cluster.Query{MetadataOnly: true}, "whether a node has the labels that new pods ask for")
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

func sharedClaim(ctx context.Context, p *diagnose.Pass, write *rehearsal.Write) error {
	if !write.Ref.Is(snag.Deployment) {
		return nil
	}
	rolls := fields.At("status", "replicas").Int(write.Live) > 0 && surgesFirst(write.Change) && !workload.KeepsOldPods(write.Leaves())
	for _, name := range workload.Storage(write.Leaves()) {
		stuck := rolls && slices.Contains(workload.Storage(write.Live), name)
		if !stuck && write.ReplicasAfter() < 2 {
			continue
		}
		ref := snag.ClaimRef(write.Ref.Namespace, name)
		claim, err := p.Rehearser.Before(p.Result, nil).Object(ctx, ref, "whether a claim admits more than one pod")
		if err != nil {
			return err
		}
		if !slices.Contains(fields.Spec.Child("accessModes").Texts(claim), "ReadWriteOncePod") {
			continue
		}
		finding := diagnose.Finding{
			Code: codeUnschedulable, Object: write.Ref, Optional: true,
			Message: fmt.Sprintf("Only one of its replicas can run: %s is ReadWriteOncePod.", ref),
			Remedy:  "Run one replica, with the strategy Recreate.",
		}
		if stuck {
			finding.Optional, finding.Fields = false, []snag.FieldChange{{Path: "spec.strategy"}}
			finding.Message = fmt.Sprintf("Its rollout can never end. The old pod stays until the new one is ready, "+
				"and the new one waits for %s, which is ReadWriteOncePod.", ref)
		}
		p.Report(finding)
		return nil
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
		count, _ := intstr.GetScaledValueFromIntOrPercent(new(intstr.Parse(fmt.Sprint(given))), int(c.ReplicasAfter()), roundUp)
		return count
	}
	return share("maxUnavailable", false) == 0 && share("maxSurge", true) > 0
}
