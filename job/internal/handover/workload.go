package handover

import (
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/pick"
	"github.com/unsnag/unsnag/job/internal/rehearsal"
	"github.com/unsnag/unsnag/job/internal/remedy"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/workload"
)

// Workload is one that is recreated around its pods.
type Workload struct {
	*rehearsal.Change

	Shape Shape
	// Replacement is what is created in its place: the old code in the new shape.
	Replacement fields.Object
	// Held says that the replacement rolls nothing out until the upgrade.
	Held bool
	// Risks are those of this workload alone.
	Risks []string

	// sets are the controllers of its pods: itself, or a Deployment's ReplicaSets.
	sets []*podSet
	// revisions are its ControllerRevisions, and keepsRevisions says that the job may relabel them.
	revisions      []fields.Object
	keepsRevisions bool
}

// podSet is a controller with its pods.
type podSet struct {
	live fields.Object
	pods []fields.Object
	// next is the controller in the new shape. Only its selector and its pods' labels count.
	next fields.Object
}

// Survey reads what a workload owns.
func Survey(ctx context.Context, p *diagnose.Pass, c *rehearsal.Change, shape Shape) (*Workload, error) {
	w := &Workload{Change: c, Shape: shape}
	stored, err := p.World.Stored(ctx, c.Ref)
	if err != nil {
		return nil, err
	}
	controllers, podSelector := []fields.Object{c.Live}, workload.Selector(c.Live).String()
	switch {
	case c.Ref.Is(snag.Deployment):
		// Its pods need not match its selector: those of a ReplicaSet that was handed over before may not.
		controllers, err = remedy.Owned(ctx, p, stored, snag.ReplicaSet)
		podSelector = workload.TemplateHashLabel
	case c.Ref.Is(snag.StatefulSet, snag.DaemonSet):
		err = w.readRevisions(ctx, p, stored)
	}
	if err != nil {
		return nil, err
	}
	query := cluster.Query{Labels: podSelector, MetadataOnly: true}
	pods, err := remedy.Dependents(ctx, p, c.Ref.Namespace, snag.Pod, query)
	for _, controller := range controllers {
		owned := pick.Where(pods, func(pod fields.Object) bool {
			return metav1.IsControlledBy(pod, controller) && pod.GetDeletionTimestamp() == nil
		})
		w.sets = append(w.sets, &podSet{live: controller, pods: owned, next: w.reshapedSet(controller)})
	}
	w.noteRestarts()
	return w, err
}

func (w *Workload) readRevisions(ctx context.Context, p *diagnose.Pass, stored fields.Object) (err error) {
	if !w.relabels() {
		return nil
	}
	if w.revisions, err = remedy.Owned(ctx, p, stored, snag.ControllerRevision); err != nil || len(w.revisions) == 0 {
		return err
	}
	resource, err := p.World.ResourceOf(ctx, snag.RefOf(w.revisions[0]))
	if err != nil {
		return err
	}
	// A namespace's admin may not. The pods are adopted all the same.
	status, err := p.World.Review(ctx, resource.Rule(w.Ref.Namespace, "patch"))
	if w.keepsRevisions = status.Allowed; !w.keepsRevisions {
		w.Risks = append(w.Risks, "This job may not patch ControllerRevisions, "+
			"so the old ones stay without an owner, out of reach of `kubectl rollout undo`.")
	}
	return err
}

// reshapedSet returns a controller of pods in the new shape.
func (w *Workload) reshapedSet(set fields.Object) fields.Object {
	next := set.DeepCopy()
	w.Shape.Apply(next, workload.PodLabels)
	if !w.Ref.Is(snag.Deployment) {
		selector.Copy(w.Target, next)
		return next
	}
	w.Shape.Apply(next, fields.Labels)
	if !workload.Selector(set).Matches(templateLabels(next)) {
		selector.Copy(w.Target, next)
		selector.Child("matchLabels", workload.TemplateHashLabel).Copy(set, next)
	}
	return next
}

// relabels reports whether the workload's pod template needs other labels.
func (w *Workload) relabels() bool { return w.Shape.Changes(templateLabels(w.Live)) }

func (w *Workload) pods() (pods []fields.Object) {
	for _, set := range w.sets {
		pods = append(pods, set.pods...)
	}
	return pods
}

// samples returns the labels of its pods, and of those that it may yet make.
func (w *Workload) samples() []labels.Set {
	samples := []labels.Set{templateLabels(w.Live)}
	for _, pod := range w.pods() {
		samples = append(samples, pod.GetLabels())
	}
	return samples
}

// upgraded returns the labels that the successor of a pod has after the upgrade.
func (w *Workload) upgraded(pod labels.Set) labels.Set {
	next := labels.Set{}
	for key, value := range pod {
		if !templateLabels(w.Live).Has(key) {
			next[key] = value
		}
	}
	return labels.Merge(next, templateLabels(w.Target))
}

func (w *Workload) noteRestarts() {
	var names []string
	for _, pod := range w.pods() {
		if !w.Ref.Is(snag.StatefulSet) || workload.OrdinalOf(pod) >= workload.Partition.Int(w.Target) {
			names = append(names, pod.GetName())
		}
	}
	shaped := w.Live.DeepCopy()
	w.Shape.Apply(shaped, workload.PodLabels)
	changes := slices.Concat(fields.Unmet(w.Target, shaped), fields.Absent(w.Base, w.Target))
	if len(names) == 0 || !slices.ContainsFunc(changes, workload.InTemplate) {
		return
	}
	fate := "The upgrade restarts these pods: "
	if workload.UpdatedByHand(w.Target) {
		fate = "The chart's update strategy is OnDelete, so these pods stay as they are until you delete them: "
	}
	w.Risks = append(w.Risks, fate+snag.List(names)+".")
	if partition := workload.Partition.Int(w.Live); partition > 0 {
		w.Risks = append(w.Risks, fmt.Sprintf(
			"A pod below its partition of %d that is deleted comes back on the newest template.", partition))
	}
}
