package workload

import (
	"slices"

	"github.com/unsnag/unsnag/job/internal/fields"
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
