package workload

import (
	"fmt"
	"slices"
	"strings"

	"github.com/unsnag/unsnag/job/internal/fields"
)

// Stall says what, by its own status, keeps a pod from running, as what follows its name in a sentence. It returns ""
// if nothing does. The text quotes the cluster: mask it.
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
	for _, condition := range fields.At("status", "conditions").Items(pod) {
		if fields.At("type").Text(condition) == "PodScheduled" && fields.At("status").Text(condition) == "False" {
			return strings.TrimSuffix("cannot be scheduled: "+fields.At("message").Text(condition), ": ")
		}
	}
	return ""
}
