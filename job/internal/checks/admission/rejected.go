// Package admission reports what the API server refuses and no repair can mend, and what it could not be asked.
package admission

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/rehearsal"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// Rejected reports every refusal that no other check has explained.
var Rejected = &diagnose.Check{
	Name:  "rejected",
	Codes: append(slices.Clip(RejectionCodes), CodeForce),
	Phase: diagnose.Verdict,
	Run:   rejected,
}

// RejectionCodes are the codes that Rejection may give.
var RejectionCodes = []*snag.Explanation{codeRejected, codeHookRejected, codeWebhookDown, codeQuota, codeTerminating}

var codeRejected = &snag.Explanation{
	Code:  "rejected",
	Title: "The API server refuses an object of the chart",
	Symptoms: []string{
		"is invalid:",
		"failed to create typed patch object",
		"denied the request",
		"failed to create resource",
		"error validating data: ValidationError",
	},
	Cause: "The object is not valid, does not fit its schema, or an admission policy denies it. `helm upgrade " +
		"--dry-run=server` does not notice, and the real upgrade stops half applied. Before Kubernetes 1.25, Helm " +
		"itself refuses a custom resource that does not fit the schema from before the upgrade.",
	Repair: "None: change the chart or its values. Every refusal is reported in one run, with its object and field.",
}

var codeHookRejected = &snag.Explanation{
	Code:     "hook-rejected",
	Title:    "The API server refuses a hook of the chart",
	Symptoms: []string{"pre-upgrade hooks failed", "post-upgrade hooks failed", "failed post-install"},
	Cause: "The hook object is not valid. Helm finds that out only when the hook fires, which for a post hook is " +
		"after everything has changed.",
	Repair: "None: change the chart or its values.",
}

var codeWebhookDown = &snag.Explanation{
	Code:     "webhook-down",
	Title:    "An admission or conversion webhook does not answer",
	Symptoms: []string{"failed calling webhook", "no endpoints available for service"},
	Cause:    "A webhook that must be asked about the object has no running server, and its failure policy is Fail.",
	Repair: "None: unsnag does not switch policies off. Bring the webhook back, or delete its configuration if it " +
		"is a leftover.",
}

// CodeForce is for a force flag that makes the upgrade fail.
var CodeForce = &snag.Explanation{
	Code:  "force-replace",
	Title: "--force would overwrite what the server assigned",
	Symptoms: []string{
		`failed to replace object: ... spec.clusterIP: Invalid value: "": field is immutable`,
		"failed to replace object: ... spec is immutable after creation",
		"cannot use server-side apply and force replace together",
	},
	Cause: "--force sends the chart's object as a whole, without the cluster IP, the bound volume or the Job's " +
		"selector.",
	Repair: "None is safe in the cluster. Drop --force, or give both unsnag and Helm the post-renderer `unsnag " +
		"post-render`, which copies those values into the manifest. `unsnag run` adds it for you.",
}

const (
	changeTheChart = "Change the chart or its values."
	bringItBack    = "Bring the webhook back, or delete its configuration if it is a leftover."
)

func rejected(_ context.Context, p *diagnose.Pass) error {
	if p.Result.FlagError != "" {
		p.Report(diagnose.Finding{
			Code: CodeForce, HelmError: p.Result.FlagError,
			Message: "Helm rejects this combination of flags and apply method.",
			Remedy: "Leave out the force flag, or choose the apply method with --server-side. " +
				"--force-replace needs --server-side=false, and usually `unsnag post-render`.",
		})
	}
	// Several hooks may share a name, so all are picked before the first is reported.
	var refused []*rehearsal.Write
	for _, write := range p.Result.Timeline.Distinct() {
		isCopy := func(earlier *rehearsal.Write) bool { return earlier.Hook == nil && earlier.Ref == write.Ref }
		if p.Unexplained(write.Change) && !slices.ContainsFunc(refused, isCopy) {
			refused = append(refused, write)
		}
	}
	for _, write := range refused {
		finding := Rejection(write.Change, write.Refusal)
		if overlooked(p, write) {
			finding.Optional, finding.HelmError = true, ""
			finding.Message += " Helm overlooks that, and leaves the object behind: " + write.HelmError(write.Refusal)
		}
		p.Report(finding)
	}
	return nil
}

// Rejection returns the finding for a refusal that no repair can cure.
func Rejection(c *rehearsal.Change, refusal *cluster.Refusal) diagnose.Finding {
	finding := diagnose.Finding{
		Code: codeRejected, Object: c.Ref, HelmError: c.HelmError(refusal), Explains: c.Refusal,
		Message: "The API server refuses it", Remedy: changeTheChart,
	}
	if c.Hook != nil {
		finding.Code = codeHookRejected
	}
	if c.Deletes {
		finding.Message = "The API server refuses to delete it"
		finding.Remedy = "Have its deletion allowed, or keep it."
	}
	for _, cause := range refusal.Causes {
		if cause.Field != "" && cause.Field != "patch" {
			finding.Fields = append(finding.Fields, snag.FieldChange{Path: strings.TrimPrefix(cause.Field, ".")})
		}
	}
	finding.Fields = slices.Compact(finding.Fields)
	nameTheCause(&finding, c, refusal)
	if c.Source != "" {
		finding.Message += " (" + c.Source + ")"
	}
	finding.Message += "."
	return finding
}

// nameTheCause makes the finding more exact, for the refusals whose cause lies outside the object.
func nameTheCause(finding *diagnose.Finding, c *rehearsal.Change, refusal *cluster.Refusal) {
	switch {
	case refusal.For(cluster.WebhookDown):
		finding.Code = codeWebhookDown
		finding.Message = "The webhook " + refusal.Subject + " must be asked about it and does not answer"
		finding.Remedy = bringItBack
	case refusal.For(cluster.Quota):
		finding.Code = codeQuota
		finding.Message = "The quota " + refusal.Subject + " does not admit it"
		finding.Remedy = raiseTheQuota
	case refusal.For(cluster.NamespaceTerminating):
		finding.Code = codeTerminating
		finding.Message = "Its namespace " + c.Ref.Namespace + " is being deleted"
		finding.Remedy = "Let the deletion end, and create the namespace again."
	case refusal.Missing == snag.Namespace:
		finding.Message = "Its namespace " + c.Ref.Namespace + " does not exist"
		finding.Remedy = "Create the namespace; for the release's own, add --create-namespace."
	case c.Lacked(refusal).Name != "":
		finding.Message = fmt.Sprintf("It needs %s, which does not exist by then", c.Lacked(refusal).V1())
	case refusal.For(cluster.Escalation):
		finding.Message = "It grants permissions that this job does not hold"
		finding.Remedy = "Run with the deployer's rights, which must include all that the chart grants."
	case outgrowsBaseline(c, refusal):
		finding.Message = "It is too large for the annotation in which a client-side apply keeps a copy of it"
		finding.Remedy = "Apply it server-side."
	case refusal.For(cluster.Unpatchable) && c.Ref.Name == "":
		finding.Message = "It has no name"
	case refusal.For(cluster.Unpatchable):
		finding.Message = "Helm cannot compute a patch for it"
	case refusal.For(cluster.Schema) && c.ServerSide && len(fields.Tangled(c.Target)) > 0:
		finding.Remedy = "Remove the duplicate list entries from the chart, or upgrade with --server-side=false."
	}
}

// outgrowsBaseline reports whether the annotations are too long only with what the deployer adds to them.
func outgrowsBaseline(c *rehearsal.Change, refusal *cluster.Refusal) bool {
	tooLong := slices.ContainsFunc(refusal.Causes, func(cause metav1.StatusCause) bool {
		return cause.Type == metav1.CauseTypeTooLong && cause.Field == "metadata.annotations"
	})
	return tooLong && !c.ServerSide && validation.ValidateAnnotationsSize(c.Target.GetAnnotations()) == nil
}
