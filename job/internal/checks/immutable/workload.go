package immutable

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/handover"
	"github.com/unsnag/unsnag/job/internal/rehearsal"
	"github.com/unsnag/unsnag/job/internal/remedy"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/workload"
	"github.com/unsnag/unsnag/job/internal/world"
)

func keepsItsPods(ref snag.Ref) bool {
	return ref.Is(snag.Deployment, snag.StatefulSet, snag.DaemonSet, snag.ReplicaSet)
}

// recreation is a workload that is to be recreated, with what is particular to it.
type recreation struct {
	changed []fields.Path
	made    *snag.Repair
}

// refusedWorkloads looks at all the workloads before it plans to recreate any, since one Service may select several.
func refusedWorkloads(ctx context.Context, p *diagnose.Pass) error {
	var workloads []*handover.Workload
	recreations := map[*handover.Workload]recreation{}
	for _, c := range p.Result.Changes {
		if !keepsItsPods(c.Ref) || !p.Unexplained(c) {
			continue
		}
		changed, err := immutableChanges(ctx, p, c)
		if err != nil {
			return err
		}
		if changed = besidesTemplate(c, changed); len(changed) == 0 {
			continue
		}
		made := snag.RepairBy("recreate it around its running pods")
		w, err := prepareWorkload(ctx, p, c, changed, made)
		if err != nil || p.Skipped(codeImmutable, c.Ref) {
			if err := report(p, c, changed, nil, err); err != nil {
				return err
			}
			continue
		}
		workloads, recreations[w] = append(workloads, w), recreation{changed, made}
	}
	groups, err := handover.Groups(ctx, p, workloads)
	for _, group := range groups {
		err = errors.Join(err, reportGroup(ctx, p, group, recreations))
	}
	return err
}

// besidesTemplate leaves out the pod template, which is the code and so never comes from the chart before the upgrade.
// The server names it too when its labels do not match the selector.
func besidesTemplate(c *rehearsal.Change, changed []fields.Path) []fields.Path {
	rest := slices.DeleteFunc(slices.Clone(changed), workload.InTemplate)
	if len(rest) < len(changed) && !selector.Same(c.Live, c.Target) {
		rest = fields.Outermost(append(rest, selector))
	}
	return rest
}

// reportGroup gives each workload its finding. The first one's repair has the handover of all.
func reportGroup(
	ctx context.Context, p *diagnose.Pass, group *handover.Group, of map[*handover.Workload]recreation,
) error {
	first := of[group.Workloads[0]].made
	for _, w := range group.Workloads[1:] {
		first.Reshapes = append(first.Reshapes, of[w].made.Reshapes...)
		of[w].made.Summary += ", together with " + group.Workloads[0].Ref.String()
	}
	var obstacle error
	if group.Obstacle != "" {
		obstacle = obstacleError(group.Obstacle)
	} else if err := group.AddTo(ctx, p, first); err != nil {
		return err
	}
	for _, w := range group.Workloads {
		if err := report(p, w.Change, of[w].changed, of[w].made, obstacle); err != nil {
			return err
		}
	}
	return nil
}

// prepareWorkload works out the replacement: the old code in the new shape, which has no reason to roll anything out.
func prepareWorkload(
	ctx context.Context, p *diagnose.Pass, c *rehearsal.Change, changed []fields.Path, made *snag.Repair,
) (*handover.Workload, error) {
	if err := requireNoRollout(ctx, p, c); err != nil {
		return nil, err
	}
	if err := growClaims(ctx, p, c, made); err != nil {
		return nil, err
	}
	shape := handover.ShapeOf(p, c)
	if err := requireNoRival(ctx, p, c, shape); err != nil {
		return nil, err
	}
	remounted := false
	reshape := func(obj fields.Object) {
		for _, path := range changed {
			path[:min(len(path), 2)].Copy(c.Target, obj)
		}
		shape.Apply(obj, workload.PodLabels)
		remounted = remount(c, obj)
	}
	variant := remedy.Unchanged(c).Edited(reshape)
	held := remounted // reshape runs again later, on other documents
	if held {
		// The pods do not have those volumes, so they must not pass for up to date.
		variant = remedy.Hold(p, c, variant)
	}
	ownLabels(p, c, variant.Live, shape)

	w, err := handover.Survey(ctx, p, c, shape)
	if err != nil {
		return nil, err
	}
	if variant, err = firstValid(ctx, p, c, variant); err != nil {
		return nil, err
	}
	w.Held, w.Replacement = held, variant.AddTo(made, p, c)
	if variant.Base == c.Base || p.Deployer.KeepsRecords() {
		w.Replacement = remedy.Reshape(made, p, w.Replacement, reshape)
	}
	keepGoverningService(made, p, c)
	made.Risks = slices.Concat(made.Risks, w.Risks, finalizerRisks(c.Live))
	return w, nil
}

// keepGoverningService has a rollback keep the Service under which a StatefulSet's pods now have their names.
func keepGoverningService(made *snag.Repair, p *diagnose.Pass, c *rehearsal.Change) {
	key := snag.Key{GroupKind: snag.Service, Namespace: c.Ref.Namespace, Name: workload.ServiceName.Text(c.Target)}
	service := p.Result.Change(key)
	if service == nil || service.Live != nil || workload.ServiceName.Same(c.Live, c.Target) {
		return
	}
	remedy.Restate(made, p, service.Ref, func(fields.Object) fields.Object { return service.Target })
}

// requireNoRollout refuses a workload that an earlier repair sets rolling: the handover would miss what that creates.
func requireNoRollout(ctx context.Context, p *diagnose.Pass, c *rehearsal.Change) error {
	stored, err := p.World.Stored(ctx, c.Ref)
	if err != nil || stored == nil || !remedy.RollsOut(stored, c.Live) {
		return err
	}
	return obstacleError("Another repair of this plan starts a rollout, during which it cannot be recreated. " +
		"Make that change to its pod template yourself, let the rollout end, and run unsnag again.")
}

// requireNoRival refuses a workload whose dependents another one would adopt as soon as they have no owner.
func requireNoRival(ctx context.Context, p *diagnose.Pass, c *rehearsal.Change, shape handover.Shape) error {
	if c.Ref.Is(snag.StatefulSet) {
		return nil // one takes only pods that bear its name
	}
	others, err := p.World.Browse(ctx, c.Resource.Ref(c.Ref.Namespace, ""), cluster.Query{},
		"whether another workload would take the pods of one that is recreated")
	if err != nil && !world.Unseen(err) {
		return err
	}
	old := labels.Set(workload.PodLabels.Strings(c.Live))
	for _, other := range others {
		takes := workload.Selector(other).Matches
		if other.GetName() == c.Ref.Name || !takes(old) && !takes(shape.On(old)) {
			continue
		}
		advice := "Narrow that selector in the chart as well, or give this one a new name."
		if workload.Selector(c.Live).Matches(labels.Set(workload.PodLabels.Strings(other))) {
			advice = "Each would take the other's, so give them new names in the chart."
		}
		return obstacleError(fmt.Sprintf("The selector of %s matches its pods too, and would take them while it is "+
			"gone. %s", snag.RefOf(other), advice))
	}
	return nil
}

// ownLabels makes the new labels the deployer's, so that they go if another chart comes next.
func ownLabels(p *diagnose.Pass, c *rehearsal.Change, replacement fields.Object, shape handover.Shape) {
	for key, value := range shape {
		if c.ServerSide && value != nil && !workload.PodLabels.Child(key).Same(c.Live, replacement) {
			fields.Share(replacement, p.Deployer.Manager, workload.PodLabels.Child(key))
		}
	}
}
