package pods

import (
	"context"
	"slices"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/rehearsal"
	"github.com/unsnag/unsnag/job/internal/remedy"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/workload"
)

// supplyFirst gives the finding the repair that brings an ordinary object, or one key of it, ahead of Helm.
func supplyFirst(
	ctx context.Context, p *diagnose.Pass, lacked lack, c *rehearsal.Change, finding *diagnose.Finding,
) error {
	volatile, err := p.Rehearser.Volatile(c)
	if err != nil {
		return err
	}
	concerned := func(path fields.Path) bool {
		if len(path) == 0 {
			return true // the whole object
		}
		return path.BeyondMetadata() && lacked.Covers(path.Last())
	}
	if slices.ContainsFunc(volatile, concerned) {
		finding.Message += " It is different in every rendering, so it cannot be written ahead."
		finding.Remedy = "Make it a hook of a lower weight, or give it a fixed value."
		return nil
	}
	if c.Live == nil {
		return createFirst(ctx, p, finding, c, remedy.Ahead(c.Target))
	}
	content := fields.Content(c.Leaves())
	steps := remedy.PatchAhead(p, c, func(live fields.Object) {
		for _, key := range lacked.Keys {
			if path := dataField(content, key); path != nil && dataField(live, key) == nil {
				path.Copy(content, live)
			}
		}
	})
	return offer(ctx, p, finding, c, snag.RepairBy("add the key first", steps...))
}

func createFirst(
	ctx context.Context, p *diagnose.Pass, finding *diagnose.Finding, c *rehearsal.Change, obj fields.Object,
) error {
	made := snag.RepairBy("create it first", remedy.Create(p, c.ServerSide, obj))
	if c.Ref.HoldsData() {
		made.Irreversible = "undo never deletes a claim"
	}
	if c.Ref.Is(snag.ServiceAccount) && c.Hook == nil {
		if grants := grantsFor(p, c.Ref); len(grants) > 0 {
			made.Summary, made.Steps = "create it first, with its new roles and bindings", append(made.Steps, grants...)
			made.Risks = []string{"The subjects of those bindings have their rights from now on."}
		}
	}
	return offer(ctx, p, finding, c, made)
}

// offer gives the finding a repair, if the server accepts its first write.
func offer(
	ctx context.Context, p *diagnose.Pass, finding *diagnose.Finding, c *rehearsal.Change, made *snag.Repair,
) error {
	objection, err := p.Rehearser.CanWrite(ctx, made.Steps[0])
	getsNamespace := p.Flags.CreateNamespace && c.Ref.Namespace == p.Release.StorageNamespace
	switch {
	case objection == nil, objection.Missing == snag.Namespace && getsNamespace:
		finding.Repair = made
	case objection.For(cluster.Forbidden):
		return snag.Lacks(objection.Rule)
	default:
		finding.Message += " It cannot be written ahead: " + remedy.OwnError(c, objection)
		finding.Remedy = "Make it a hook of a lower weight."
	}
	return err
}

// grantsFor returns the steps that create the chart's new bindings for an account, each after its role. Without them
// the hook would start, and fail on its first request.
func grantsFor(p *diagnose.Pass, account snag.Ref) (steps []snag.Step) {
	add := func(c *rehearsal.Change) {
		if c == nil || c.Live != nil || c.Refusal != nil {
			return
		}
		added := slices.ContainsFunc(steps, func(step snag.Step) bool { return step.Object == c.Ref })
		if !added && !p.Withheld(c.Ref.Key()) {
			steps = append(steps, remedy.Create(p, c.ServerSide, remedy.Ahead(c.Target)))
		}
	}
	for _, c := range p.Result.Changes {
		isNewBinding := c.Ref.IsBinding() && c.Live == nil
		if isNewBinding && slices.Contains(workload.Accounts(c.Target), account) {
			add(p.Result.Change(rehearsal.RoleOf(c.Target)))
			add(c)
		}
	}
	return steps
}
