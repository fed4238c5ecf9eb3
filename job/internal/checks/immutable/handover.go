package immutable

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/pick"
	"github.com/unsnag/unsnag/job/internal/rehearsal"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/workload"
)

// The kinds that a workload owns.
var (
	podKind      = snag.Ref{APIVersion: "v1", Kind: snag.Pod.Kind}
	replicaSets  = snag.Ref{APIVersion: "apps/v1", Kind: snag.ReplicaSet.Kind}
	revisionKind = snag.Ref{APIVersion: "apps/v1", Kind: "ControllerRevision"}
)

// handover passes a workload's dependents on to its replacement.
type handover struct {
	// steps make them match the new selector, and awaits confirm their adoption.
	steps, awaits []snag.Step
	risks         []string
}

// handOver plans the handover. With retemplate, a Deployment's ReplicaSets get the labels in their templates too.
func handOver(ctx context.Context, p *diagnose.Pass, c *rehearsal.Change, relabel relabelling, retemplate bool) (*handover, error) {
	h := &handover{}
	// The pods' owners, each with the labels that its pods may get.
	podOwners := map[types.UID]relabelling{c.Live.GetUID(): relabel}
	adopted, podSelector := podKind, workload.Selector(c.Live).String()
	if c.Ref.Is(snag.Deployment) {
		// Its pods need not match its selector: those of a ReplicaSet that was handed over before do not.
		adopted, podSelector = replicaSets, "pod-template-hash"
		if err := h.addReplicaSets(ctx, p, c, relabel, retemplate, podOwners); err != nil {
			return nil, err
		}
	} else if err := h.addRevisions(ctx, p, c, relabel); err != nil {
		return nil, err
	}

	candidates, err := listDependents(ctx, p, c, podKind, podSelector)
	if err != nil {
		return nil, err
	}
	var names []string
	for _, pod := range candidates {
		if allowed, owned := podOwners[controllerOf(pod)]; owned {
			names = append(names, pod.GetName())
			h.add(pod, func(after fields.Object) { allowed.apply(after, fields.Labels) })
		}
	}
	h.risks = append(h.risks, restartRisks(c, relabel, names)...)

	adopted.Namespace = c.Ref.Namespace
	for _, matching := range slices.Compact([]string{workload.Selector(c.Live).String(), workload.Selector(c.Target).String()}) {
		h.awaits = append(h.awaits, snag.Step{Op: snag.OpAwaitOwner, Object: adopted, Selector: matching, Before: c.Live})
	}
	return h, nil
}

func (h *handover) add(dependent fields.Object, edit func(after fields.Object)) {
	step := snag.Patch(dependent, edit)
	step.Dependent = true
	if len(fields.Differing(step.Before, step.After)) > 0 {
		h.steps = append(h.steps, step)
	}
}

func (h *handover) addReplicaSets(
	ctx context.Context, p *diagnose.Pass, c *rehearsal.Change, relabel relabelling, retemplate bool, podOwners map[types.UID]relabelling,
) error {
	sets, err := ownedBy(ctx, p, c, replicaSets)
	for _, set := range sets {
		// A pod that stops matching its ReplicaSet's selector, which cannot change, would be abandoned.
		podOwners[set.GetUID()] = relabel.additions(set)
		h.add(set, func(after fields.Object) {
			relabel.apply(after, fields.Labels)
			if retemplate && relabel.onlyAdds(set) {
				relabel.apply(after, workload.PodLabels)
			}
		})
	}
	return err
}

// addRevisions leaves the ControllerRevisions out if the job may not change them, as a namespace's admin may not.
// The pods are adopted all the same.
func (h *handover) addRevisions(ctx context.Context, p *diagnose.Pass, c *rehearsal.Change, relabel relabelling) error {
	revisions, err := ownedBy(ctx, p, c, revisionKind)
	if err != nil {
		return err
	}
	for _, revision := range revisions {
		h.add(revision, func(after fields.Object) { relabel.apply(after, fields.Labels) })
	}
	if len(h.steps) == 0 {
		return nil
	}
	resource, err := p.World.ResourceOf(ctx, revisionKind)
	if err != nil {
		return err
	}
	status, err := p.World.Review(ctx, resource.Rule(c.Ref.Namespace, "patch"))
	if err == nil && !status.Allowed {
		h.steps = nil
		h.risks = append(h.risks, "This job may not patch ControllerRevisions, "+
			"so the old ones stay without an owner, out of reach of `kubectl rollout undo`.")
	}
	return err
}

// ownedBy returns the objects of a kind that the workload controls.
func ownedBy(ctx context.Context, p *diagnose.Pass, c *rehearsal.Change, kind snag.Ref) ([]fields.Object, error) {
	items, err := listDependents(ctx, p, c, kind, workload.Selector(c.Live).String())
	return pick.Where(items, func(item fields.Object) bool { return controllerOf(item) == c.Live.GetUID() }), err
}

// listDependents lists what the repair cannot be made without, so a missing right is an error.
func listDependents(ctx context.Context, p *diagnose.Pass, c *rehearsal.Change, kind snag.Ref, matching string) ([]fields.Object, error) {
	resource, err := p.World.ResourceOf(ctx, kind)
	if err != nil {
		return nil, err
	}
	query := cluster.Query{Resource: resource, Namespace: c.Ref.Namespace, Labels: matching}
	query.MetadataOnly = kind == podKind || kind == revisionKind
	items, err := p.World.List(ctx, query)
	if cluster.Refused(err, cluster.Forbidden) {
		return nil, &snag.PermissionError{Rules: []snag.Rule{resource.Rule(c.Ref.Namespace, "get", "list", "patch")}}
	}
	return items, err
}

// controllerOf returns the UID of an object's controller, or "" if it has none or is on its way out.
func controllerOf(item fields.Object) types.UID {
	controller := metav1.GetControllerOf(item)
	if controller == nil || item.GetDeletionTimestamp() != nil {
		return ""
	}
	return controller.UID
}

func restartRisks(c *rehearsal.Change, relabel relabelling, podNames []string) []string {
	inTemplate := func(path fields.Path) bool { return path.Under("spec", "template") }
	templateChanges := len(relabel) > 0 || slices.ContainsFunc(fields.Unmet(c.Target, c.Live), inTemplate)
	if len(podNames) == 0 || !templateChanges {
		return nil
	}
	fate := "The upgrade restarts these pods: "
	if fields.Spec.Child("updateStrategy", "type").Text(c.Target) == "OnDelete" {
		fate = "The chart's update strategy is OnDelete, so these pods stay as they are until you delete them: "
	}
	return []string{fate + snag.List(podNames) + "."}
}
