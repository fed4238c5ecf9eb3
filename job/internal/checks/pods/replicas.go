// Package pods checks what an upgrade does to running pods.
package pods

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/rehearsal"
	"github.com/unsnag/unsnag/job/internal/remedy"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/workload"
	"github.com/unsnag/unsnag/job/internal/world"
)

// ReplicasReset finds the workloads whose replica count the upgrade would put back to the default.
var ReplicasReset = &diagnose.Check{
	Name:   "replicas-reset",
	Codes:  []*snag.Explanation{codeReplicas},
	Phase:  diagnose.Objects,
	After:  []string{"refused-changes"},
	Change: replicasReset,
}

var codeReplicas = &snag.Explanation{
	Code:     "replicas-reset",
	Title:    "A workload would drop to one replica",
	Symptoms: []string{"No error: when replicas leaves the chart, all pods but one are stopped."},
	Cause:    "Helm removes a field that the chart drops, and the server's default is 1.",
	Repair: "If an autoscaler targets the workload, unsnag takes the field out of the stored manifest, or gives " +
		"it a second manager, so that the count stays. Otherwise it warns.",
}

func replicasReset(ctx context.Context, p *diagnose.Pass, c *rehearsal.Change) error {
	if !c.Ref.Is(snag.Deployment, snag.StatefulSet, snag.ReplicaSet) || c.Live == nil {
		return nil
	}
	count := workload.Replicas.Int(c.Live)
	keepsCount := func(trial *rehearsal.Change) bool { return trial.ReplicasAfter() == count }
	if workload.Replicas.Has(c.Target) || keepsCount(c) {
		return nil
	}
	scaled, err := autoscaled(ctx, p, c)
	if err != nil {
		return err
	}
	// Nothing keeps the count from a chart that renders the field as null.
	var variant *remedy.Variant
	if scaled {
		if variant, err = remedy.First(ctx, p, c, remedy.Retentions(p, c, workload.Replicas), keepsCount); err != nil {
			return err
		}
	}
	finding := diagnose.Finding{
		Code: codeReplicas, Object: c.Ref,
		Message: fmt.Sprintf("The chart does not set spec.replicas, so the upgrade would take it from %d to 1.", count),
	}
	if variant == nil {
		finding.Optional, finding.Remedy = true, "Set the count in the chart if that is not meant."
	} else {
		finding.Repair = variant.Repair(p, c, "keep the count for the autoscaler")
	}
	p.Report(finding)
	return nil
}

// autoscaled reports whether an autoscaler of the chart or of the cluster may target the workload.
func autoscaled(ctx context.Context, p *diagnose.Pass, c *rehearsal.Change) (bool, error) {
	// KEDA's ScaledObject names its target in the same way.
	targets := func(scaler fields.Object) bool {
		target := fields.Spec.Child("scaleTargetRef")
		sameKind := cmp.Or(target.Child("kind").Text(scaler), c.Ref.Kind) == c.Ref.Kind
		return sameKind && scaler.GetNamespace() == c.Ref.Namespace && target.Child("name").Text(scaler) == c.Ref.Name
	}
	if slices.ContainsFunc(p.Result.Changes, func(other *rehearsal.Change) bool { return targets(other.Target) }) {
		return true, nil
	}
	kind := snag.Ref{APIVersion: "autoscaling/v1", Kind: "HorizontalPodAutoscaler", Namespace: c.Ref.Namespace}
	scalers, err := p.World.Browse(ctx, kind, cluster.Query{}, "whether an autoscaler targets a workload of the chart")
	if world.Unseen(err) {
		return true, nil // keeping the count is the safer guess
	}
	return slices.ContainsFunc(scalers, targets), err
}
