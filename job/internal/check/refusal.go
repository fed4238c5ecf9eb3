package check

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/mask"
	"github.com/unsnag/unsnag/job/internal/snag"
)

var codeRejected = explain(snag.Explanation{
	Code:     "rejected",
	Title:    "The API server refuses an object of the chart",
	Symptoms: []string{"is invalid:", "failed to create typed patch object", "denied the request", "failed to create resource"},
	Cause:    "The object is not valid, does not fit its schema, or an admission policy denies it. `helm upgrade --dry-run=server` does not notice, and the real upgrade stops half applied.",
	Repair:   "None: change the chart or its values. Every refusal is reported in one run, with its object and field.",
})

var codeHookRejected = explain(snag.Explanation{
	Code:     "hook-rejected",
	Title:    "The API server refuses a hook of the chart",
	Symptoms: []string{"pre-upgrade hooks failed", "post-upgrade hooks failed", "failed post-install"},
	Cause:    "The hook object is not valid. Helm finds that out only when the hook fires, which for a post hook is after everything has changed.",
	Repair:   "None: change the chart or its values.",
})

var codeWebhookDown = explain(snag.Explanation{
	Code:     "webhook-down",
	Title:    "An admission or conversion webhook does not answer",
	Symptoms: []string{"failed calling webhook", "no endpoints available for service"},
	Cause:    "A webhook that must be asked about the object has no running server, and its failure policy is Fail.",
	Repair:   "None: switching a policy off is not for a job to decide. Bring the webhook back, or delete its configuration if it is a leftover.",
})

const longestError = 700

func rejected(ctx context.Context, s *Scope) error {
	if s.Result.FlagError != "" {
		if err := s.add(ctx, snag.Finding{
			Code: codeForce, HelmError: s.Result.FlagError, Message: "Helm rejects this combination of flags and apply method.",
			Remedy: "Leave out the force flag, or choose the apply method with --server-side. --force-replace needs --server-side=false, and usually `unsnag post-render`.",
		}); err != nil {
			return err
		}
	}
	all := append(slices.Collect(s.changes()), where(s.Result.Hooks, func(hook change) bool { return !s.withheld[hook.Ref.Key()] })...)
	if s.Result.Record != nil {
		all = append(all, s.Result.Record)
	}
	for _, c := range all {
		for _, doc := range append([]change{c}, c.Copies...) {
			if doc.Refusal == nil {
				continue
			}
			if err := s.add(ctx, s.rejection(doc, doc.Refusal)); err != nil {
				return err
			}
			break
		}
	}
	return nil
}

func (s *Scope) rejection(c change, refusal *cluster.Refusal) snag.Finding {
	finding := snag.Finding{Code: codeRejected, Object: c.Ref, HelmError: helmError(c, refusal), Message: "The API server refuses it", Remedy: "Change the chart or its values."}
	if c.Hook != nil {
		finding.Code = codeHookRejected
	}
	for _, cause := range refusal.Causes {
		if cause.Field != "" && cause.Field != "patch" {
			finding.Fields = append(finding.Fields, snag.FieldChange{Path: strings.TrimPrefix(cause.Field, ".")})
		}
	}
	finding.Fields = slices.Compact(finding.Fields)
	switch {
	case refusal.For(cluster.WebhookDown):
		finding.Code, finding.Message = codeWebhookDown, "The webhook "+refusal.Subject+" must be asked about it and does not answer"
		finding.Remedy = "Bring the webhook back, or delete its configuration if it is a leftover."
	case refusal.For(cluster.Quota):
		finding.Code, finding.Message, finding.Remedy = codeQuota, "The quota "+refusal.Subject+" does not admit it", "Raise the quota, or free some of it."
	case refusal.For(cluster.NamespaceTerminating):
		finding.Code, finding.Message = codeTerminating, "Its namespace "+c.Ref.Namespace+" is being deleted"
		finding.Remedy = "Let the deletion end, and create the namespace again."
	case refusal.For(cluster.NotFound) && refusal.Subject == c.Ref.Namespace:
		finding.Message, finding.Remedy = "Its namespace "+c.Ref.Namespace+" does not exist", "Create the namespace; for the release's own, add --create-namespace."
	case refusal.For(cluster.Escalation):
		finding.Message, finding.Remedy = "It grants permissions that this job does not hold", "Run with the deployer's rights, which must include all that the chart grants."
	case refusal.For(cluster.Unpatchable):
		finding.Message = "Helm cannot compute a patch for it"
	case refusal.For(cluster.Schema) && c.ServerSide && len(fields.Tangled(c.Target)) > 0:
		finding.Remedy = "Remove the duplicate list entries from the chart, or upgrade with --server-side=false."
	}
	if c.Source != "" {
		finding.Message += " (" + c.Source + ")"
	}
	finding.Message += "."
	return finding
}

// helmError returns the refusal as the deployer would print it, masked.
func helmError(c change, refusal *cluster.Refusal) string {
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
	text = subject + mask.Shorten(mask.Text(text, c.Target, c.Live, c.Base), longestError)
	object := fmt.Sprintf("%s/%s %s", c.Ref.Namespace, c.Ref.Name, c.Ref.GVK())
	switch {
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

// quotedValue matches the value that a validation error quotes, if that is a plain one.
var quotedValue = regexp.MustCompile(`^((?:Invalid|Unsupported|Duplicate) value|Not found): ("(?:[^"\\]|\\.){0,120}"|[-\w.]+)(: |$)`)

// causeText leaves out a quoted value that is secret or structured: a Job's error, for one, dumps its whole pod template.
func causeText(c change, cause metav1.StatusCause) string {
	if cause.Type == metav1.CauseTypeFieldManagerConflict {
		return cause.Message + ": " + cause.Field
	}
	message, _, _ := strings.Cut(cause.Message, "\n") // a diff may follow
	match := quotedValue.FindStringSubmatch(message)
	kind, rest, _ := strings.Cut(message, ": ")
	switch {
	case match != nil && (mask.Sensitive(c.Ref.Kind, fields.CauseNames(cause.Field)) || cause.Field == "patch"):
		message = match[1] + ": " + mask.Hidden + match[3] + message[len(match[0]):]
	case match == nil && strings.HasSuffix(kind, " value") && kind != "Required value":
		end := max(strings.LastIndex(rest, "}: "), strings.LastIndex(rest, "]: "), strings.LastIndex(rest, `": `), strings.LastIndex(rest, "): "))
		if message = kind; end >= 0 {
			message += rest[end+1:]
		}
	}
	return cause.Field + ": " + message
}
