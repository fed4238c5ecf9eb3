package repair

import (
	"context"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/world"
)

// Require returns a *snag.PermissionError with every rule that the repairs, their journal and the Lease need and lack.
func (t Target) Require(ctx context.Context, apis *world.World, repairs []*snag.Repair) error {
	rules := []snag.Rule{cluster.Leases.Rule(t.Release.StorageNamespace, "get", "create", "update")}
	if len(repairs) > 0 {
		rules = append(rules, cluster.Secrets.Rule(t.Release.StorageNamespace, "get", "list", "create", "update", "delete"))
	}
	for _, repair := range repairs {
		for _, step := range repair.Steps {
			resource, err := apis.ResourceOf(ctx, step.Object)
			if err != nil {
				return err
			}
			rules = append(rules, rulesFor(step, resource)...)
		}
	}
	return t.Client.Require(ctx, rules)
}

func rulesFor(step snag.Step, resource cluster.Resource) []snag.Rule {
	read, write := resource.RuleOn(step.Object, "get"), resource.RuleOn(step.Object, "patch")
	switch {
	case step.Op == snag.OpAwaitOwner:
		write = resource.Rule(step.Object.Namespace, "list")
	case step.Op == snag.OpDelete:
		write.Verbs = []string{"delete"}
	case step.Op == snag.OpCreate:
		write = resource.Rule(step.Object.Namespace, "create") // a POST has no name in its path
	case creates(step):
		write.Verbs = []string{"create", "patch"}
	case step.Subresource != "":
		write.Resource += "/" + step.Subresource
	}
	return []snag.Rule{read, write}
}
