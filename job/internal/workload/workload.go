// Package workload knows where the kinds that run pods keep their templates, selectors and claims.
package workload

import (
	"cmp"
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

// ScaledToZero reports whether a workload asks for no pods. One that gives no count gets the default.
func ScaledToZero(workload fields.Object) bool {
	return Replicas.Has(workload) && Replicas.Int(workload) == 0
}

// UpdatedByHand reports whether a StatefulSet or DaemonSet replaces a pod only once somebody has deleted it.
func UpdatedByHand(workload fields.Object) bool {
	return UpdateStrategy.Child("type").Text(workload) == OnDelete
}

// KeepsOldPods reports whether a change of the workload's template leaves some of its pods as they are.
func KeepsOldPods(workload fields.Object) bool {
	return UpdatedByHand(workload) || Partition.Int(workload) > 0 || fields.Spec.Child("paused").True(workload)
}

// Containers returns the paths of a workload's containers, init containers first.
func Containers(workload fields.Object) []fields.Path {
	pod := PodSpec(snag.RefOf(workload))
	return slices.Concat(pod.Child("initContainers").Units(workload), pod.Child("containers").Units(workload))
}

// ContainerItems returns those containers themselves.
func ContainerItems(workload fields.Object) []fields.Object {
	pod := PodSpec(snag.RefOf(workload))
	return slices.Concat(pod.Child("initContainers").Items(workload), pod.Child("containers").Items(workload))
}

// Protocol returns that of a port of a container or a Service.
func Protocol(port fields.Object) string { return cmp.Or(fields.At("protocol").Text(port), "TCP") }
