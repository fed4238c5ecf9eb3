package immutable

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/rehearsal"
	"github.com/unsnag/unsnag/job/internal/remedy"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/workload"
	"github.com/unsnag/unsnag/job/internal/world"
)

// replaceWorkload plans to recreate a workload around its running pods.
func replaceWorkload(ctx context.Context, p *diagnose.Pass, c *rehearsal.Change, changed []fields.Path) (*snag.Repair, error) {
	made := snag.RepairBy("recreate it around its running pods")
	if err := growClaims(ctx, p, c, made); err != nil {
		return nil, err
	}
	relabel := labelsForSelector(c)
	if err := requireNoRival(ctx, p, c, relabel); err != nil {
		return nil, err
	}
	variant := remedy.Unchanged(c).Edited(func(live fields.Object) {
		for _, path := range changed {
			path[:min(len(path), 2)].Copy(c.Target, live)
		}
		relabel.apply(live, workload.PodLabels)
	})
	// A Deployment that cannot be held starts no rollout either if its ReplicaSets' templates gain the same labels.
	retemplate := c.Ref.Is(snag.Deployment) && !remedy.CanHold(p, c) && relabel.onlyAdds(c.Live)
	remounted := remount(c, variant.Live)
	if remounted || len(relabel) > 0 && !retemplate {
		variant = remedy.Hold(p, c, variant)
		ownRelabelling(p, c, variant, relabel)
	}
	passed, err := handOver(ctx, p, c, relabel, retemplate)
	if err != nil {
		return nil, err
	}
	if variant, err = firstValid(ctx, p, c, variant); err != nil {
		return nil, err
	}
	made.Risks = append(made.Risks, passed.risks...)
	addReplacement(made, p, c, variant, passed.steps...)
	made.Steps = append(made.Steps, passed.awaits...)
	made.Risks = append(made.Risks, endpointRisks(p, c, relabel)...)
	return made, nil
}

// requireNoRival refuses a workload whose dependents another one would adopt as soon as they have no owner.
func requireNoRival(ctx context.Context, p *diagnose.Pass, c *rehearsal.Change, relabel relabelling) error {
	if c.Ref.Is(snag.StatefulSet) {
		return nil // one takes only pods that bear its name
	}
	others, err := p.World.Browse(ctx, c.Resource.Ref(c.Ref.Namespace, ""), cluster.Query{},
		"whether another workload would take the pods of one that is recreated")
	if err != nil && !world.Unseen(err) {
		return err
	}
	relabelled := c.Live.DeepCopy()
	relabel.apply(relabelled, workload.PodLabels)
	for _, other := range others {
		takes := func(own fields.Object) bool { return workload.Selector(other).Matches(podLabelsOf(own)) }
		if other.GetName() != c.Ref.Name && (takes(c.Live) || takes(relabelled)) {
			return obstacleError(fmt.Sprintf("The selector of %s matches its pods too, and would take them while it is gone. "+
				"Narrow that selector in the chart as well, or give this one a new name.", snag.RefOf(other)))
		}
	}
	return nil
}

// ownRelabelling makes a held replacement's selector and labels the deployer's, so that they go if another chart
// comes next.
func ownRelabelling(p *diagnose.Pass, c *rehearsal.Change, variant remedy.Variant, relabel relabelling) {
	if variant.Base != c.Base {
		selector.Copy(variant.Live, variant.Base)
		relabel.apply(variant.Base, workload.PodLabels)
	}
	for key, value := range relabel {
		if c.ServerSide && value != nil {
			fields.Share(variant.Live, p.Deployer.Manager, workload.PodLabels.Child(key))
		}
	}
}

// endpointRisks names the Services that select the workload's pods on only one side of the change.
func endpointRisks(p *diagnose.Pass, c *rehearsal.Change, relabel relabelling) []string {
	before, between := podLabelsOf(c.Live), podLabelsOf(c.Live)
	for key, value := range relabel {
		// A Deployment's pods keep the labels by which their ReplicaSet selects them.
		if !c.Ref.Is(snag.Deployment) || !before.Has(key) {
			between[key] = ptr.Deref(value, "")
		}
	}
	selects := func(service fields.Object, pod labels.Set) bool {
		wanted := selector.Strings(service)
		return len(wanted) > 0 && labels.SelectorFromSet(wanted).Matches(pod)
	}
	var risks []string
	for _, service := range p.Result.Changes {
		switch {
		case !service.Ref.Is(snag.Service) || service.Ref.Namespace != c.Ref.Namespace || !selects(service.Live, before):
		case !selects(service.Live, between):
			risks = append(risks, service.Ref.String()+" loses these endpoints from now until the upgrade.")
		case !selects(service.Target, between):
			risks = append(risks, service.Ref.String()+" loses these endpoints from the upgrade until the first new pod is ready.")
		}
	}
	return risks
}
