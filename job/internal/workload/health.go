package workload

import (
	"slices"

	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/pick"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// failing are the reasons for which a container waits after its start has failed.
var failing = []string{
	"CrashLoopBackOff", "ImagePullBackOff", "ErrImagePull", "ErrImageNeverPull", "InvalidImageName",
	"CreateContainerConfigError", "CreateContainerError", "RunContainerError",
}

func containerStatuses(pod fields.Object) []fields.Object {
	status := fields.At("status")
	return slices.Concat(status.Child("initContainerStatuses").Items(pod), status.Child("containerStatuses").Items(pod))
}

// Restarts returns how often the pod's most restarted container has been.
func Restarts(pod fields.Object) (most int64) {
	for _, container := range containerStatuses(pod) {
		most = max(most, fields.At("restartCount").Int(container))
	}
	return most
}

// Failure returns the reason for which one of the pod's containers does not start, or "".
func Failure(pod fields.Object) string {
	for _, container := range containerStatuses(pod) {
		if reason := fields.At("state", "waiting", "reason").Text(container); slices.Contains(failing, reason) {
			return reason
		}
	}
	return ""
}

// Trouble describes a pod that is not ready, as the end of a sentence.
func Trouble(pod fields.Object) string {
	switch {
	case Failure(pod) != "":
		return "it is in " + Failure(pod)
	case Restarts(pod) > 0:
		return "it keeps restarting"
	case !OnNode(pod):
		return "it has no node"
	default:
		return "it is not ready"
	}
}

// OnNode reports whether a kubelet has the pod in hand.
func OnNode(pod fields.Object) bool {
	placed := fields.Spec.Child("nodeName").Has(pod) || fields.At("status", "phase").Text(pod) == "Running"
	return placed && Running(pod)
}

// Running reports whether the object is a Job or Pod that has not finished.
func Running(obj fields.Object) bool {
	switch ref := snag.RefOf(obj); {
	case ref.Is(snag.Pod):
		phase := fields.At("status", "phase").Text(obj)
		return phase != "Succeeded" && phase != "Failed"
	case ref.Is(snag.Job):
		return !hasCondition(obj, "Complete", "True") && !hasCondition(obj, "Failed", "True")
	default:
		return false
	}
}

// Finished reports whether the object is a Job or Pod that will start nothing more.
func Finished(obj fields.Object) bool {
	return obj != nil && snag.RefOf(obj).Is(snag.Job, snag.Pod) && !Running(obj)
}

// Failed reports whether a Job or Pod has ended in failure.
func Failed(obj fields.Object) bool {
	return fields.At("status", "phase").Text(obj) == "Failed" || hasCondition(obj, "Failed", "True")
}

// Active reports whether a pod has not finished, and is not being deleted.
func Active(pod fields.Object) bool { return Running(pod) && pod.GetDeletionTimestamp() == nil }

// Ready reports whether a pod takes requests.
func Ready(pod fields.Object) bool {
	return pod.GetDeletionTimestamp() == nil && hasCondition(pod, "Ready", "True")
}

// Unschedulable reports whether the scheduler has found no node for a pod.
func Unschedulable(pod fields.Object) bool { return hasCondition(pod, "PodScheduled", "False") }

func hasCondition(obj fields.Object, kind, status string) bool {
	return condition(obj, kind, status) != nil
}

// condition returns the entry of status.conditions with that type and status, or nil.
func condition(obj fields.Object, kind, status string) fields.Object {
	return pick.First(fields.At("status", "conditions").Items(obj), func(entry fields.Object) bool {
		return fields.At("type").Text(entry) == kind && fields.At("status").Text(entry) == status
	})
}
