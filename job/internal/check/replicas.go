package check

import (
	"context"
	"fmt"
	"slices"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/snag"
)

var codeReplicas = explain(snag.Explanation{
	Code:     "replicas-reset",
	Title:    "A workload would drop to one replica",
	Symptoms: []string{"No error: when replicas leaves the chart, all pods but one are stopped."},
	Cause:    "Helm removes a field that the chart drops, and the server's default is 1.",
	Repair:   "If an autoscaler targets the workload, takes the field out of the baseline, or shares its ownership, so that the count stays. Without one it is a warning.",
})

var replicas = spec.Child("replicas")

// replicasAfter returns the count that the upgrade leaves.
func replicasAfter(c change) int64 {
	switch {
	case replicas.Has(c.After):
		return replicas.Int(c.After)
	case replicas.Has(c.Target):
		return replicas.Int(c.Target)
	case c.After == nil && c.Live != nil:
		return replicas.Int(c.Live)
	default:
		return 1
	}
}

func replicasReset(ctx context.Context, s *Scope) error {
	return each(ctx, s.changes(), func(ctx context.Context, c change) error {
		if !c.Ref.Is(snag.Deployment, snag.StatefulSet, snag.ReplicaSet) || c.Live == nil || replicas.Has(c.Target) || replicasAfter(c) == replicas.Int(c.Live) {
			return nil
		}
		finding := snag.Finding{
			Code: codeReplicas, Status: snag.StatusWarning, Object: c.Ref,
			Message: fmt.Sprintf("The chart does not set spec.replicas, so the upgrade would take it from %d to 1.", replicas.Int(c.Live)),
			Remedy:  "Set the count in the chart if that is not meant.",
		}
		scaled, err := s.autoscaled(ctx, c)
		if err != nil {
			return err
		}
		if !scaled {
			return s.add(ctx, finding)
		}
		// Nothing keeps the count from a chart that renders the field as null.
		v, found, err := s.firstThat(ctx, c, s.retentions(c, []fields.Path{replicas}), func(trial change) bool { return replicasAfter(trial) == replicas.Int(c.Live) })
		if err != nil {
			return err
		}
		if found {
			finding.Status, finding.Remedy, finding.Repair = "", "", s.realise(c, v, "keep the count for the autoscaler")
		}
		return s.add(ctx, finding)
	})
}

// autoscaled reports whether an autoscaler of the chart or of the cluster targets the workload. KEDA's names it in the same way.
func (s *Scope) autoscaled(ctx context.Context, c change) (bool, error) {
	targets := func(scaler object) bool {
		target := spec.Child("scaleTargetRef")
		kind := target.Child("kind").Text(scaler)
		return scaler.GetNamespace() == c.Ref.Namespace && target.Child("name").Text(scaler) == c.Ref.Name && (kind == "" || kind == c.Ref.Kind)
	}
	if slices.ContainsFunc(s.Result.Changes, func(other change) bool { return targets(other.Target) }) {
		return true, nil
	}
	scalers, allowed, err := s.browse(ctx, snag.Ref{APIVersion: "autoscaling/v1", Kind: "HorizontalPodAutoscaler", Namespace: c.Ref.Namespace}, cluster.Query{})
	return !allowed || slices.ContainsFunc(scalers, targets), err
}
