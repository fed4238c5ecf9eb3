package check

import (
	"context"
	"fmt"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/snag"
)

var (
	ownLabels = fields.At("metadata", "labels")
	podLabels = spec.Child("template", "metadata", "labels")
)

// replaceWorkload plans to recreate a Deployment, StatefulSet or DaemonSet around its running pods.
func (s *Scope) replaceWorkload(ctx context.Context, c change, changed []fields.Path, finding *snag.Finding) error {
	repair := repairBy("recreate it around its running pods")
	if c.Ref.Is(snag.StatefulSet) {
		if possible, err := s.growClaims(ctx, c, repair, finding); err != nil || !possible {
			return err
		}
	}
	relabel := labelsForSelector(c)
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

// relabelling gives labels their new values. An empty value removes the label.
type relabelling map[string]string

func (r relabelling) apply(obj object, at fields.Path) {
	for key, value := range r {
		if at.Child(key).Set(obj, value); value == "" {
			at.Child(key).Remove(obj)
		}
	}
}

// onlyAdds reports whether the workload's pods keep every label that they have.
func (r relabelling) onlyAdds(workload object) bool {
	return !slices.ContainsFunc(slices.Collect(maps.Keys(r)), func(key string) bool { return podLabels.Child(key).Has(workload) })
}

func selectorOf(workload object) labels.Selector {
	var typed metav1.LabelSelector
	if runtime.DefaultUnstructuredConverter.FromUnstructured(spec.Child("selector").Map(workload), &typed) == nil {
		if selector, err := metav1.LabelSelectorAsSelector(&typed); err == nil {
			return selector
		}
	}
	return labels.Nothing() // the server has validated both selectors by now
}

// labelsForSelector returns the changes that make the live pod template match the chart's selector.
func labelsForSelector(c change) relabelling {
	relabel := relabelling{}
	requirements, _ := selectorOf(c.Target).Requirements()
	for _, requirement := range requirements {
		if !requirement.Matches(labels.Set(podLabels.Strings(c.Live))) {
			relabel[requirement.Key()] = podLabels.Strings(c.Target)[requirement.Key()]
		}
	}
	return relabel
}

// handOver returns the steps that make a workload's dependents match the new selector, and those that confirm their adoption.
func (s *Scope) handOver(ctx context.Context, c change, relabel relabelling, retemplate bool, repair *snag.Repair) (steps, awaits []snag.Step, err error) {
	podKind, setKind := snag.Ref{APIVersion: "v1", Kind: snag.Pod.Kind}, snag.Ref{APIVersion: "apps/v1", Kind: "ControllerRevision"}
	if c.Ref.Is(snag.Deployment) {
		setKind.Kind = snag.ReplicaSet.Kind
	}
	owners := map[string]object{string(c.Live.GetUID()): nil}
	var pods []string
	for _, kind := range []snag.Ref{setKind, podKind} {
		kind.Namespace = c.Ref.Namespace
		items, allowed, err := s.browse(ctx, kind, cluster.Query{MetadataOnly: kind.Kind != snag.ReplicaSet.Kind, Labels: dependentsSelector(c, kind)})
		if err != nil {
			return nil, nil, err
		}
		if !allowed {
			resource, _ := s.Cluster.ResourceOf(ctx, kind) // browse has resolved it
			return nil, nil, &snag.PermissionError{Rules: []snag.Rule{resource.Rule(kind.Namespace, "get", "list", "patch")}}
		}
		for _, item := range items {
			controller := metav1.GetControllerOf(item)
			if controller == nil || item.GetDeletionTimestamp() != nil {
				continue
			}
			replicaSet, owned := owners[string(controller.UID)]
			if !owned {
				continue
			}
			if kind.Kind == snag.Pod.Kind {
				pods = append(pods, item.GetName())
			} else {
				owners[string(item.GetUID())] = item
			}
			// A pod that stops matching its ReplicaSet's selector, which cannot change, would be abandoned.
			safe := maps.Clone(relabel)
			maps.DeleteFunc(safe, func(key, _ string) bool { return replicaSet != nil && podLabels.Child(key).Has(replicaSet) })
			step := patch(item, func(after object) { safe.apply(after, ownLabels) })
			if retemplate && kind.Kind == snag.ReplicaSet.Kind && relabel.onlyAdds(item) {
				relabel.apply(step.After, podLabels)
			}
			if step.Dependent = true; len(fields.Differing(step.Before, step.After)) > 0 {
				steps = append(steps, step)
			}
		}
		if kind.Kind == "ControllerRevision" && len(steps) > 0 {
			if steps, err = s.ifPermitted(ctx, kind, steps, repair); err != nil {
				return nil, nil, err
			}
		}
		if kind.Kind == snag.ReplicaSet.Kind || kind.Kind == snag.Pod.Kind && !c.Ref.Is(snag.Deployment) {
			for _, selector := range slices.Compact([]string{selectorOf(c.Live).String(), selectorOf(c.Target).String()}) {
				awaits = append(awaits, snag.Step{Op: snag.OpAwaitOwner, Object: kind, Selector: selector, Before: c.Live})
			}
		}
	}
	if len(pods) > 0 && (len(relabel) > 0 || slices.ContainsFunc(fields.Unmet(c.Target, c.Live), func(path fields.Path) bool { return path.Under("spec", "template") })) {
		fate := "The upgrade restarts these pods: "
		if spec.Child("updateStrategy", "type").Text(c.Target) == "OnDelete" {
			fate = "The chart's update strategy is OnDelete, so these pods stay as they are until you delete them: "
		}
		repair.Risks = append(repair.Risks, fate+list(pods)+".")
	}
	return steps, awaits, nil
}

// ifPermitted drops the handover of ControllerRevisions if the job may not change them, as a namespace's admin may not.
// The pods are adopted all the same.
func (s *Scope) ifPermitted(ctx context.Context, kind snag.Ref, steps []snag.Step, repair *snag.Repair) ([]snag.Step, error) {
	resource, _ := s.Cluster.ResourceOf(ctx, kind) // browse has resolved it
	status, err := s.Cluster.Review(ctx, resource.Rule(kind.Namespace, "patch"))
	if err != nil || status.Allowed {
		return steps, err
	}
	repair.Risks = append(repair.Risks, "This job may not patch ControllerRevisions, so the old ones stay without an owner, out of reach of `kubectl rollout undo`.")
	return nil, nil
}

// dependentsSelector narrows the search for dependents. A Deployment's pods need not match its selector: those of a
// ReplicaSet that was handed over before do not.
func dependentsSelector(c change, kind snag.Ref) string {
	if c.Ref.Is(snag.Deployment) && kind.Kind == snag.Pod.Kind {
		return "pod-template-hash"
	}
	return selectorOf(c.Live).String()
}

// endpointRisks names the Services that select the workload's pods on only one side of the change.
func (s *Scope) endpointRisks(c change, relabel relabelling) []string {
	before, between := labels.Set(podLabels.Strings(c.Live)), labels.Set(podLabels.Strings(c.Live))
	for key, value := range relabel {
		if !c.Ref.Is(snag.Deployment) || !before.Has(key) {
			between[key] = value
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
