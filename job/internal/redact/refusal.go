package redact

import (
	"regexp"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unsnag/unsnag/job/internal/fields"
)

const longestRefusal = 700

// About masks and shortens what the server says about these objects. It goes further than the exit can: in a message
// about one ConfigMap, a quoted "on" is that ConfigMap's value. It also comes before the text is cut short.
func About(message string, objects ...fields.Object) string {
	r := New()
	r.LearnObjects(objects...)
	return Shorten(r.mask(message, verdict), longestRefusal)
}

// quotedStructure matches a validation error's dump of a whole list or object, which may spell secrets in any way.
var quotedStructure = regexp.MustCompile(`(?s)(value: )[^"\s:]*[\[{].*`)

// Refusal is About for a verdict that is not taken apart into its causes.
func Refusal(message string, objects ...fields.Object) string {
	return About(quotedStructure.ReplaceAllString(message, "$1"+Hidden), objects...)
}

// quotedValue matches the value that a validation error quotes, if that is a plain one.
var quotedValue = regexp.MustCompile(
	`^((?:Invalid|Unsupported|Duplicate) value|Not found): ("(?:[^"\\]|\\.){0,120}"|[-\w.]+)(: |$)`)

// Cause returns the message of one cause of a refusal, without a quoted value that is sensitive or structured: a
// Job's error, for one, dumps its whole pod template.
func Cause(objectKind string, cause metav1.StatusCause) string {
	message, _, _ := strings.Cut(cause.Message, "\n") // a diff may follow
	quoted := quotedValue.FindStringSubmatch(message)
	kind, rest, _ := strings.Cut(message, ": ")
	switch {
	case quoted != nil && (sensitive(objectKind, fields.CauseNames(cause.Field)) || cause.Field == "patch"):
		return quoted[1] + ": " + Hidden + quoted[3] + message[len(quoted[0]):]
	case quoted == nil && strings.HasSuffix(kind, " value") && kind != "Required value":
		end := -1
		for _, closing := range []string{"}: ", "]: ", `": `, "): "} {
			end = max(end, strings.LastIndex(rest, closing))
		}
		if end < 0 {
			return kind
		}
		return kind + rest[end+1:]
	default:
		return message
	}
}
