package rehearsal

import (
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/redact"
)

// HelmError returns the refusal as the deployer would print it, masked.
func (c *Change) HelmError(refusal *cluster.Refusal) string {
	text, subject := refusal.Message, "" // the subject stays unmasked: an env value may be part of the object's name
	if refusal.For(cluster.Invalid, cluster.FieldConflict) {
		var causes []string
		for _, cause := range refusal.Causes {
			causes = append(causes, causeText(c, cause))
		}
		text, subject = strings.Join(causes, ", "), fmt.Sprintf("%s %q is invalid: ", c.Ref.Kind, c.Ref.Name)
		if refusal.For(cluster.FieldConflict) {
			subject = "Apply failed: "
		}
	}
	text = subject + redact.About(text, c.Target, c.Live, c.Base)
	object := fmt.Sprintf("%s/%s %s", c.Ref.Namespace, c.Ref.Name, c.Ref.GVK())
	switch {
	case c.Deletes:
		return fmt.Sprintf("failed to delete %s: %s", object, text)
	case refusal.For(cluster.Unpatchable) || c.Source == "":
		return text
	case c.Hook != nil:
		return fmt.Sprintf("Hook %s failed: %s", c.Source, text)
	case refusal.For(cluster.FieldConflict):
		return fmt.Sprintf("conflict occurred while applying object %s: %s", object, text)
	case c.ServerSide:
		return fmt.Sprintf("server-side apply failed for object %s: %s", object, text)
	case c.Live == nil:
		return "failed to create resource: " + text
	case c.Replace:
		return "failed to replace object: " + text
	default:
		return fmt.Sprintf("cannot patch %q with kind %s: %s", c.Ref.Name, c.Ref.Kind, text)
	}
}

// AlreadyExists returns the error with which Helm fails to create a hook whose name is taken.
func (c *Change) AlreadyExists() string {
	return fmt.Sprintf("Hook %s failed: %s %q already exists", c.Source, c.Resource.Plural, c.Ref.Name)
}

func causeText(c *Change, cause metav1.StatusCause) string {
	if cause.Type == metav1.CauseTypeFieldManagerConflict {
		return cause.Message + ": " + cause.Field
	}
	return cause.Field + ": " + redact.Cause(c.Ref.Kind, cause)
}
