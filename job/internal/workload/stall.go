package workload

import (
	"fmt"
	"slices"
	"strings"

	"github.com/unsnag/unsnag/job/internal/fields"
)

// Stall says what keeps a pod from running, going by its status, or returns "". The text follows the pod's name in a
// sentence. It quotes the cluster, so the caller must mask it.
func Stall(pod fields.Object) string {
	waiting := fields.At("state", "waiting")
	for _, container := range containerStatuses(pod) {
		switch reason := waiting.Child("reason").Text(container); {
		case !slices.Contains(failing, reason):
		case strings.Contains(reason, "Image"):
			return fmt.Sprintf("cannot get the image %s (%s)", fields.At("image").Text(container), reason)
		default:
			return strings.TrimSuffix("is in "+reason+": "+waiting.Child("message").Text(container), ": ")
		}
	}
	if refusal := condition(pod, "PodScheduled", "False"); refusal != nil {
		return strings.TrimSuffix("cannot be scheduled: "+fields.At("message").Text(refusal), ": ")
	}
	return ""
}
