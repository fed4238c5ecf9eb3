package rehearsal

import (
	"context"
	"slices"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// requirePermissions returns an error that lists every right which the upgrade needs and the job lacks. Deletes are
// not rehearsed, so the right to delete is always asked about.
func (r *Rehearser) requirePermissions(ctx context.Context, result *Result) error {
	var rules []snag.Rule
	for _, prune := range result.Prunes {
		if !prune.Kept {
			rules = append(rules, prune.Resource.Rule(prune.Ref.Namespace, "get", "delete"))
		}
	}
	var refused []snag.Rule
	for _, change := range result.all() {
		if change.Refusal.For(cluster.Forbidden) {
			refused = append(refused, change.Refusal.Rule)
		}
	}
	if len(refused) > 0 {
		for _, change := range result.all() {
			rules = append(rules, change.Resource.Rule(change.Ref.Namespace, change.verbs(change == result.Record)...))
		}
	}
	if err := r.world.Require(ctx, slices.Concat(rules, refused)); err != nil || len(refused) == 0 {
		return err
	}
	return &snag.PermissionError{Rules: cluster.MergeRules(refused)}
}

func (c *Change) verbs(isRecord bool) []string {
	switch {
	case isRecord:
		return []string{"get", "list", "create", "update", "delete"}
	case c.Hook != nil && c.ServerSide:
		return []string{"get", "create", "patch", "delete"}
	case c.Hook != nil:
		return []string{"get", "create", "delete"}
	case c.Replace:
		return []string{"get", "create", "update"}
	case c.Live != nil:
		return []string{"get", "patch"}
	default:
		return []string{"get", "create", "patch"}
	}
}
