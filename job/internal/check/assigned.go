package check

import (
	"context"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/pin"
	"github.com/unsnag/unsnag/job/internal/snag"
)

var codeAssigned = explain(snag.Explanation{
	Code:     "assigned-field",
	Title:    "Helm would blank a field that the server assigned",
	Symptoms: []string{`spec.clusterIP: Invalid value: "": field is immutable`, "primary clusterIP can not be unset", "spec is immutable after creation"},
	Cause: "The stored manifest names the field and the chart does not, so Helm removes it: a Service's clusterIP before Kubernetes 1.22, " +
		"or a claim's volume or class.",
	Repair: "Takes the field out of the baseline, or shares its ownership, so that the object keeps its value. " +
		"A chart that goes on saying clusterIP: \"\" on such a server blocks: remove that, or use `unsnag post-render`.",
})

var codeForce = explain(snag.Explanation{
	Code:  "force-replace",
	Title: "--force would overwrite what the server assigned",
	Symptoms: []string{
		`failed to replace object: ... spec.clusterIP: Invalid value: "": field is immutable`, "failed to replace object: ... spec is immutable after creation",
		"cannot use server-side apply and force replace together",
	},
	Cause:  "--force sends the chart's object as a whole, without the cluster IP, the bound volume or the Job's selector.",
	Repair: "No change to the cluster cures this safely. Drop --force, or give both unsnag and Helm the post-renderer `unsnag post-render`, which pins those values. `unsnag run` attaches it by itself.",
})

func assignedFields(ctx context.Context, s *Scope) error {
	return each(ctx, s.changes(), func(ctx context.Context, c change) error {
		if c.Live == nil || !c.Refusal.For(cluster.Invalid) {
			return nil
		}
		assigned := pin.Assigned(c.Target, c.Live)
		if len(assigned) == 0 {
			return nil
		}
		finding := snag.Finding{Code: codeAssigned, Object: c.Ref, HelmError: helmError(c, c.Refusal)}
		blanked := where(assigned, func(path fields.Path) bool { return path.Has(c.Base) })
		if len(blanked) > 0 {
			v, found, err := s.firstThat(ctx, c, s.retentions(c, blanked), accepted)
			if err != nil {
				return err
			}
			if found {
				finding.Message = "The chart stops setting " + pathList(blanked) + ", so Helm would blank what the server assigned."
				finding.Repair = s.realise(c, v, "have Helm leave the assigned value alone")
				return s.add(ctx, finding)
			}
		}
		pinned := *c
		pinned.Target = pin.Onto(c.Target, c.Live)
		if _, helps, err := s.firstThat(ctx, &pinned, []variant{unchanged(c)}, accepted); err != nil || !helps {
			return err
		}
		finding.Message = "Helm would blank " + pathList(assigned) + ", which the server assigned."
		finding.Remedy = "Remove the empty value from the chart, or " + s.postRenderAdvice()
		if c.Replace {
			finding.Code, finding.Remedy = codeForce, "Leave out --force, or "+s.postRenderAdvice()
		}
		return s.add(ctx, finding)
	})
}

func (s *Scope) postRenderAdvice() string {
	if s.Deployer == snag.Helm3 {
		return "give both unsnag and Helm: --post-renderer unsnag --post-renderer-args post-render --post-renderer-args --namespace=" + s.Release.Namespace
	}
	return "run Helm through `unsnag run`, or install the plugin for `unsnag post-render` and give both unsnag and Helm: --post-renderer unsnag-post-render --post-renderer-args --namespace=" + s.Release.Namespace
}
