package check

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/snag"
)

var (
	ownLabels = fields.At("metadata", "labels")
	podLabels = spec.Child("template", "metadata", "labels")
)

// replaceWorkload plans to recreate a workload around its running pods.
func (s *Scope) replaceWorkload(ctx context.Context, c change, changed []fields.Path, finding *snag.Finding) error {
	repair := repairBy("recreate it around its running pods")
	if c.Ref.Is(snag.StatefulSet) {
		if possible, err := s.growClaims(ctx, c, repair, finding); err != nil || !possible {
			return err
		}
	}
	relabel := labelsForSelector(c)
	if rival, err := s.rivalOf(ctx, c, relabel); err != nil {
		return err
	} else if rival != nil {
		finding.Remedy = fmt.Sprintf("The selector of %s matches its pods too, and would take them while it is gone. "+
			"Narrow that selector in the chart as well, or give this one a new name.", snag.RefOf(rival))
		return nil
	}
	v := unchanged(c).edited(func(live object) {
		for _, path := range changed {
			path[:min(len(path), 2)].Copy(c.Target, live)
		}
		relabel.apply(live, podLabels)
	})
	// A Deployment that cannot be held starts no rollout either if its ReplicaSets' templates gain the same labels.
	retemplate := c.Ref.Is(snag.Deployment) && !s.canHold(c) && relabel.onlyAdds(c.Live)
	if remounted := remount(c, v.live); remounted || len(relabel) > 0 && !retemplate {
		v = s.hold(c, v)
		s.ownRelabelling(c, v, relabel)
	}
	handover, awaits, err := s.handOver(ctx, c, relabel, retemplate, repair)
	if err != nil {
		return err
	}
	if err := s.replaceWith(ctx, c, []variant{v}, repair, finding, handover...); err != nil {
		return err
	}
	repair.Steps = append(repair.Steps, awaits...)
	repair.Risks = append(repair.Risks, s.endpointRisks(c, relabel)...)
	return nil
}

// ownRelabelling makes a held replacement's selector and labels the deployer's, so that they go if another chart comes next.
func (s *Scope) ownRelabelling(c change, v variant, relabel relabelling) {
	if v.base != c.Base {
		spec.Child("selector").Copy(v.live, v.base)
		relabel.apply(v.base, podLabels)
	}
	for key, value := range relabel {
		if c.ServerSide && value != nil {
			fields.Share(v.live, s.manager(), podLabels.Child(key))
		}
	}
}

// endpointRisks names the Services that select the workload's pods on only one side of the change.
func (s *Scope) endpointRisks(c change, relabel relabelling) []string {
	before, between := labels.Set(podLabels.Strings(c.Live)), labels.Set(podLabels.Strings(c.Live))
	for key, value := range relabel {
		if !c.Ref.Is(snag.Deployment) || !before.Has(key) {
			between[key] = ptr.Deref(value, "")
		}
	}
	selects := func(service object, pod labels.Set) bool {
		selector := spec.Child("selector").Strings(service)
		return len(selector) > 0 && labels.SelectorFromSet(selector).Matches(pod)
	}
	var risks []string
	for _, service := range s.Result.Changes {
		switch {
		case !service.Ref.Is(snag.Service) || service.Ref.Namespace != c.Ref.Namespace || !selects(service.Live, before):
		case !selects(service.Live, between):
			risks = append(risks, fmt.Sprintf("%s loses these endpoints from now until the upgrade.", service.Ref))
		case !selects(service.Target, between):
			risks = append(risks, fmt.Sprintf("%s loses these endpoints from the upgrade until the first new pod is ready.", service.Ref))
		}
	}
	return risks
}

// podSpecPath returns where a kind keeps its pod spec, or nil if it runs no pods.
func podSpecPath(ref snag.Ref) fields.Path {
	switch {
	case ref.Is(snag.Pod):
		return spec
	case ref.Is(snag.CronJob):
		return spec.Child("jobTemplate", "spec", "template", "spec")
	case ref.Is(snag.Deployment, snag.StatefulSet, snag.DaemonSet, snag.ReplicaSet, snag.Job):
		return spec.Child("template", "spec")
	default:
		return nil
	}
}
