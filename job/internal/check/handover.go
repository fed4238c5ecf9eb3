package check

import (
	"context"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// rivalOf returns a workload that would adopt the dependents of this one as soon as they have no owner, or nil.
// A StatefulSet takes only pods that bear its name.
func (s *Scope) rivalOf(ctx context.Context, c change, relabel relabelling) (object, error) {
	if c.Ref.Is(snag.StatefulSet) {
		return nil, nil //nolint:nilnil // there is none
	}
	others, _, err := s.browse(ctx, c.Resource.Ref(c.Ref.Namespace, ""), cluster.Query{})
	relabelled := c.Live.DeepCopy()
	relabel.apply(relabelled, podLabels)
	for _, other := range others {
		if planned, touched := s.Cluster.Planned(snag.RefOf(other).Key()); touched {
			other = planned
		}
		if other == nil || other.GetName() == c.Ref.Name {
			continue
		}
		if selector := selectorOf(other); selector.Matches(labels.Set(podLabels.Strings(c.Live))) || selector.Matches(labels.Set(podLabels.Strings(relabelled))) {
			return other, nil
		}
	}
	return nil, err
}

// relabelling gives labels their new values. Nil removes the label.
type relabelling map[string]*string

func (r relabelling) apply(obj object, at fields.Path) {
	for key, value := range r {
		if value == nil {
			at.Child(key).Remove(obj)
		} else {
			at.Child(key).Set(obj, *value)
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
			relabel[requirement.Key()] = nil
			if value, set := podLabels.Strings(c.Target)[requirement.Key()]; set {
				relabel[requirement.Key()] = &value
			}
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
			maps.DeleteFunc(safe, func(key string, _ *string) bool { return replicaSet != nil && podLabels.Child(key).Has(replicaSet) })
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
