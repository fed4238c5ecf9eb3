// Package workload knows where the kinds that run pods keep their templates, selectors and claims.
package workload

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// The fields that Deployments, StatefulSets and their like share.
var (
	Replicas  = fields.Spec.Child("replicas")
	PodLabels = fields.Spec.Child("template", "metadata", "labels")
)

// PodSpec returns where a kind keeps its pod spec, or nil if it runs no pods.
func PodSpec(ref snag.Ref) fields.Path {
	switch {
	case ref.Is(snag.Pod):
		return fields.Spec
	case ref.Is(snag.CronJob):
		return fields.Spec.Child("jobTemplate", "spec", "template", "spec")
	case ref.Is(snag.Deployment, snag.StatefulSet, snag.DaemonSet, snag.ReplicaSet, snag.Job):
		return fields.Spec.Child("template", "spec")
	default:
		return nil
	}
}

// Selector returns a workload's selector. One that the server would refuse selects nothing.
func Selector(workload fields.Object) labels.Selector {
	return SelectorAt(workload, fields.Spec.Child("selector"))
}

// SelectorAt is Selector for a label selector at any path of an object.
func SelectorAt(obj fields.Object, at fields.Path) labels.Selector {
	var typed metav1.LabelSelector
	err := runtime.DefaultUnstructuredConverter.FromUnstructured(at.Map(obj), &typed)
	if err != nil {
		return labels.Nothing()
	}
	selector, err := metav1.LabelSelectorAsSelector(&typed)
	if err != nil {
		return labels.Nothing()
	}
	return selector
}

// Running reports whether the object is a Job or Pod that has not finished.
func Running(obj fields.Object) bool {
	switch ref := snag.RefOf(obj); {
	case ref.Is(snag.Pod):
		phase := fields.At("status", "phase").Text(obj)
		return phase != "Succeeded" && phase != "Failed"
	case ref.Is(snag.Job):
		return !slices.ContainsFunc(fields.At("status", "conditions").Items(obj), endsJob)
	default:
		return false
	}
}

func endsJob(condition fields.Object) bool {
	kind := fields.At("type").Text(condition)
	return (kind == "Complete" || kind == "Failed") && fields.At("status").Text(condition) == "True"
}

// Finished reports whether the object is a Job or Pod that will start nothing more.
func Finished(obj fields.Object) bool {
	return obj != nil && snag.RefOf(obj).Is(snag.Job, snag.Pod) && !Running(obj)
}

// KeepsOldPods reports whether a change of the workload's template leaves some of its pods as they are.
func KeepsOldPods(workload fields.Object) bool {
	byHand := UpdateStrategy.Child("type").Text(workload) == "OnDelete"
	return byHand || Partition.Int(workload) > 0 || fields.Spec.Child("paused").True(workload)
}

// Containers returns the paths of a workload's containers, init containers first.
func Containers(workload fields.Object) []fields.Path {
	pod := PodSpec(snag.RefOf(workload))
	return slices.Concat(pod.Child("initContainers").Units(workload), pod.Child("containers").Units(workload))
}
