package remedy

import (
	"context"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/rehearsal"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// Create returns the step that creates an object as the deployer would, so that the deployer finds it its own.
func Create(p *diagnose.Pass, serverSide bool, obj fields.Object) snag.Step {
	step := snag.Step{Op: snag.OpCreate, Object: snag.RefOf(obj), After: obj, Manager: p.Deployer.Manager}
	if serverSide {
		step.Op = snag.OpApply
	}
	step.Final = step.Object.HoldsData()
	return step
}

// ObjectionTo returns why the server would not create obj in the place of the change's object, or nil.
func ObjectionTo(
	ctx context.Context, p *diagnose.Pass, c *rehearsal.Change, obj fields.Object,
) (*cluster.Refusal, error) {
	objection, err := p.Rehearser.CanCreate(ctx, c, obj)
	if objection.For(cluster.Forbidden) {
		return nil, snag.Lacks(c.Resource.Rule(c.Ref.Namespace, "create", "delete"))
	}
	if objection.For(cluster.NotFound) && p.Rehearser.ComesFirst(p.Result, c, objection) {
		return nil, err // the role that a binding needs is created first
	}
	return objection, err
}

// OwnError words the server's objection to a write of unsnag's. It leaves out what Helm would say around it.
func OwnError(c *rehearsal.Change, objection *cluster.Refusal) string {
	plain := &rehearsal.Change{Ref: c.Ref, Target: c.Target, Live: c.Live}
	return plain.HelmError(objection)
}
