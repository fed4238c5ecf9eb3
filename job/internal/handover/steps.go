package handover

import (
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/workload"
)

// active reports whether the controller has pods, or is to have some.
func (s *podSet) active() bool { return len(s.pods) > 0 || !workload.ScaledToZero(s.live) }

// isRebuilt reports whether a ReplicaSet has to be recreated with its Deployment, since its selector cannot change
// either, and would lose the relabelled pods.
func (w *Workload) isRebuilt(set *podSet) bool {
	return w.Ref.Is(snag.Deployment) && set.active() && !selector.Same(set.live, set.next)
}

// letGo returns the steps after which no pod is born with the old labels.
func (w *Workload) letGo() (steps []snag.Step) {
	if !w.Ref.Is(snag.Deployment) {
		return nil
	}
	for _, set := range w.sets {
		if w.isRebuilt(set) {
			steps = append(steps, snag.Step{
				Op: snag.OpDelete, Object: snag.RefOf(set.live), Before: orphaned(set.live),
				Orphan: true, Dependent: true, Loose: true,
			})
			continue
		}
		patch := snag.Patch(set.live, func(after fields.Object) {
			fields.Labels.Copy(set.next, after)
			if selector.Same(set.live, set.next) {
				workload.PodLabels.Copy(set.next, after)
			}
		})
		patch.Dependent = true
		if len(fields.Differing(patch.Before, patch.After)) > 0 {
			steps = append(steps, patch)
		}
	}
	return steps
}

// orphaned returns a ReplicaSet without its owner. The garbage collector would delete one that names a Deployment which
// is gone, and its pods with it.
func orphaned(set fields.Object) fields.Object {
	set = set.DeepCopy()
	set.SetOwnerReferences(nil)
	return set
}

// sweep returns the step that relabels an owner's dependents, of which some are known.
func (w *Workload) sweep(
	kind schema.GroupKind, owner fields.Object, known []fields.Object, from, to snag.Labelling,
) snag.Step {
	step := snag.Step{
		Op: snag.OpRelabel, Object: snag.All(kind, w.Ref.Namespace), Owner: snag.RefOf(owner),
		From: from, To: to, Dependent: true,
	}
	if len(known) > 0 {
		step.Sample = new(step.On(known[0]))
	}
	return step
}

func labelling(owner fields.Object, set labels.Set) snag.Labelling {
	return snag.Labelling{Selector: workload.Selector(owner).String(), Labels: set}
}

// relabel returns the steps that bring its pods and revisions into the new shape.
func (w *Workload) relabel() (steps []snag.Step) {
	for _, set := range w.sets {
		old := templateLabels(set.live)
		if !set.active() || !w.Shape.Changes(old) {
			continue
		}
		from, to := w.Shape.difference(old)
		before, after := labelling(set.live, from), labelling(set.next, to)
		steps = append(steps, w.sweep(snag.Pod, set.live, set.pods, before, after))
		if w.keepsRevisions {
			steps = append(steps, w.sweep(snag.ControllerRevision, set.live, w.revisions, before, after))
		}
	}
	return steps
}

// takeOver returns the steps that create the replacement, and see that it adopts the pods without restarting them.
func (w *Workload) takeOver() (steps []snag.Step) {
	for _, set := range w.sets {
		if w.isRebuilt(set) {
			next := orphaned(set.next)
			create := snag.Step{Op: snag.OpCreate, Object: snag.RefOf(next), After: next, Orphan: true, Dependent: true}
			// The wait also shows that the controllers know the ReplicaSet, so that the Deployment makes no second one.
			steps = append(steps, create, w.awaitOwner(snag.Pod, set.live, next))
		}
	}
	adopted := snag.Pod
	if w.Ref.Is(snag.Deployment) {
		adopted = snag.ReplicaSet
	}
	steps = append(steps, w.create()...)
	awaits := []snag.Step{w.awaitOwner(adopted, w.Live, w.Live)}
	// A Deployment without pods makes an empty ReplicaSet of its own, which nothing would adopt after an undo.
	if !w.Ref.Is(snag.Deployment) || slices.ContainsFunc(w.sets, (*podSet).active) {
		awaits = append(awaits, w.awaitOwner(adopted, w.Live, w.Target))
	}
	return append(steps, slices.CompactFunc(awaits, func(a, b snag.Step) bool { return a.Selector == b.Selector })...)
}

func (w *Workload) awaitOwner(kind schema.GroupKind, owner, selecting fields.Object) snag.Step {
	matching := workload.Selector(selecting).String()
	return snag.Step{
		Op: snag.OpAwaitOwner, Object: snag.All(kind, w.Ref.Namespace), Selector: matching, Before: fields.Stub(owner),
	}
}

// create returns the steps that create the replacement. A StatefulSet or DaemonSet takes a template with other labels
// for a new revision, and would restart its pods. So it is created with OnDelete, its up-to-date pods are marked as
// being of the new revision, and only then does it get its own strategy.
func (w *Workload) create() []snag.Step {
	steps := snag.Restore(w.Replacement, true)
	revision := workload.NewestRevision(w.Live, w.revisions)
	if w.Held || revision == "" {
		return steps
	}
	final := fields.ForCreate(w.Replacement)
	still := final.DeepCopy()
	workload.UpdateStrategy.Set(still, map[string]any{"type": workload.OnDelete})
	steps[0].After = still

	between := []snag.Step{{
		Op: snag.OpRevise, Object: snag.All(snag.Pod, w.Ref.Namespace), Owner: w.Ref, Before: final, Dependent: true,
		From: labelling(final, labels.Set{workload.RevisionLabel: revision}),
		To:   labelling(final, labels.Set{workload.RevisionLabel: ""}),
	}}
	if !workload.UpdateStrategy.Same(still, final) {
		resume := snag.Step{Op: snag.OpPatch, Object: w.Ref, Before: still, After: final, Manager: steps[0].Manager}
		between = append(between, resume)
	}
	return slices.Insert(steps, 1, between...)
}
