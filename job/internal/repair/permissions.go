package repair

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"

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

// TryJournal returns the error with which admission would refuse a run's journal. That is the first write of a run, so
// only one that makes none has to ask.
func (t Target) TryJournal(ctx context.Context) error {
	j := &journal{header: header{ID: "plan"}}
	secret := t.secret(j, t.journalName(j.ID), nil)
	secret.Labels[labelState] = stateOpen
	body, _ := json.Marshal(secret) // a plain struct always encodes
	_, err := t.Client.DryRun(ctx, cluster.Request{Method: http.MethodPost, Path: t.secretPath(""), Body: body})
	refusal := cluster.RefusalOf(err)
	if err == nil || refusal != nil && !refusal.For(cluster.Denied, cluster.WebhookDown) {
		return nil
	}
	return fmt.Errorf("writing the journal: %w", err)
}

func rulesFor(step snag.Step, resource cluster.Resource) []snag.Rule {
	read, write := resource.RuleOn(step.Object, "get"), resource.RuleOn(step.Object, "patch")
	switch {
	case step.Op == snag.OpAwaitOwner:
		write = resource.Rule(step.Object.Namespace, "list")
	case step.Sweeps():
		read = resource.Rule(step.Object.Namespace, "list")
	case step.Op == snag.OpEvict:
		write = cluster.Evictions(step.Object)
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
