package immutable

import (
	"context"

	"github.com/unsnag/unsnag/job/internal/checks/admission"
	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/pick"
	"github.com/unsnag/unsnag/job/internal/pin"
	"github.com/unsnag/unsnag/job/internal/rehearsal"
	"github.com/unsnag/unsnag/job/internal/remedy"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// AssignedFields finds a write that the server refuses because it would blank what the server itself assigned.
var AssignedFields = &diagnose.Check{
	Name:    "assigned-fields",
	Codes:   []*snag.Explanation{codeAssigned, admission.CodeForce},
	Phase:   diagnose.Objects,
	After:   []string{"field-conflicts"},
	Refused: assignedFields,
}

var codeAssigned = &snag.Explanation{
	Code:  "assigned-field",
	Title: "Helm would blank a field that the server assigned",
	Symptoms: []string{
		`spec.clusterIP: Invalid value: "": field is immutable`,
		"primary clusterIP can not be unset",
		"spec is immutable after creation",
	},
	Cause: "The stored manifest has the field and the new chart does not, so Helm removes it. This hits a " +
		"claim's volume or class, and a Service's clusterIP before Kubernetes 1.22.",
	Repair: "unsnag takes the field out of the stored manifest, or gives it a second manager, so that it keeps " +
		"its value. On such a server, a chart that still says clusterIP: \"\" blocks. Remove that line, or use " +
		"`unsnag post-render`.",
}

func assignedFields(ctx context.Context, p *diagnose.Pass, c *rehearsal.Change) error {
	if c.Live == nil || !c.Refusal.For(cluster.Invalid) {
		return nil
	}
	assigned := pin.Assigned(c.Target, c.Live)
	if len(assigned) == 0 {
		return nil
	}
	finding := diagnose.Refusal(codeAssigned, c)
	if blanked := pick.Where(assigned, func(path fields.Path) bool { return path.Has(c.Base) }); len(blanked) > 0 {
		variant, err := remedy.First(ctx, p, c, remedy.Retentions(p, c, blanked...), (*rehearsal.Change).Accepted)
		if err != nil {
			return err
		}
		if variant != nil {
			finding.Message = "The chart stops setting " + snag.Names(blanked) +
				", so Helm would blank what the server assigned."
			finding.Repair = variant.Repair(p, c, "have Helm leave the assigned value alone")
			p.Report(finding)
			return nil
		}
	}

	// No change to the cluster helps. The advice below is given only if it would.
	pinned := *c
	pinned.Target = pin.Onto(c.Target, c.Live)
	trial, err := p.Rehearser.Try(ctx, &pinned, c.Base, c.Live)
	if err != nil || !trial.Accepted() {
		return err
	}
	finding.Message = "Helm would blank " + snag.Names(assigned) + ", which the server assigned."
	finding.Remedy = "Remove the empty value from the chart, or " + postRenderAdvice(p)
	if c.Replace {
		finding.Code, finding.Remedy = admission.CodeForce, "Leave out --force, or "+postRenderAdvice(p)
	}
	p.Report(finding)
	return nil
}

// postRenderAdvice completes a sentence that ends in "or".
func postRenderAdvice(p *diagnose.Pass) string {
	namespace := " --post-renderer-args --namespace=" + p.Release.Namespace
	switch {
	case !p.Deployer.KeepsRecords(): // it runs no command of Helm's that could take a post-renderer
		return "put the live value in the chart."
	case p.Operation == snag.RollingBack:
		return "upgrade to that revision's chart with `unsnag run`, since a rollback takes no post-renderer."
	case p.Deployer.Render.PostRendersByPlugin():
		return "run Helm through `unsnag run`, or install the plugin for `unsnag post-render` " +
			"and give both unsnag and Helm: --post-renderer unsnag-post-render" + namespace
	default:
		return "give both unsnag and Helm: --post-renderer unsnag --post-renderer-args post-render" + namespace
	}
}
