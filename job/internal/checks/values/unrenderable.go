// Package values checks what the templates are given: the values, the cluster that they look at, and Helm's version.
package values

import (
	"context"
	"fmt"

	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/redact"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// Unrenderable says why the templates have failed, where the chart and its values are not the whole cause.
var Unrenderable = &diagnose.Check{
	Name:  "unrenderable",
	Codes: []*snag.Explanation{codeRenderFails},
	Phase: diagnose.Groundwork,
	// Creating a CRD may cure the failure.
	After:      []string{"missing-crds"},
	Unrendered: true,
	Run:        unrenderable,
}

var codeRenderFails = &snag.Explanation{
	Code:  "render-fails",
	Title: "The chart does not render on this cluster",
	Symptoms: []string{
		"execution error at",
		"nil pointer evaluating interface {}",
		"chart requires kubeVersion",
	},
	Cause: "A template looks up an object that is missing or not what it expects, or the chart needs another " +
		"Kubernetes version or other APIs. It might render on another cluster.",
	Repair: "None. The finding names the object, version or API. --skip does not lift it, since nothing else can be " +
		"checked without the chart's objects.",
}

func unrenderable(ctx context.Context, p *diagnose.Pass) error {
	if p.Result.Err == nil {
		return nil
	}
	blame, err := p.Rehearser.Blame(ctx)
	if err != nil {
		return err
	}
	finding := diagnose.Finding{
		Code: codeRenderFails, Unskippable: true, HelmError: redact.From(ctx).Text(p.Result.Err.Error()),
	}
	switch {
	case blame.OldDefaults:
		return fmt.Errorf("%w\n%s hides defaults that the chart needs. %s", p.Result.Err, reuse(p), useNewDefaults(p))
	case blame.OldValues:
		return fmt.Errorf("%w\nThe cause is a value that Helm takes over from the last release. "+
			"Use --reset-values, and give all the values that you need", p.Result.Err)
	case len(blame.Live) > 0:
		finding.Object = named(blame.Live[0])
		finding.Message = "A template looks up " + lookedUp(blame.Live) + ", and fails on what it finds."
		if blame.Item.Name != "" {
			finding.Object = blame.Item
			finding.Message = fmt.Sprintf("A template looks up %s, and fails on %s.", lookedUp(blame.Live), blame.Item)
		}
		finding.Remedy = "Change the live object to what the chart expects, or the chart to accept it."
	case len(blame.Absent) > 0:
		finding.Object = named(blame.Absent[0])
		finding.Message = "A template looks up " + lookedUp(blame.Absent) + ", and fails because that does not exist."
		finding.Remedy = "Create it first, or give the chart the values that it takes in its place."
	case blame.Server != "":
		finding.Message = "The chart does not render on Kubernetes " + blame.Server + ", as it would on another."
		finding.Remedy = "Take a version of the chart that supports this cluster."
	case len(blame.Lacking) > 0:
		finding.Message = "The chart does not render without " + snag.List(blame.Lacking) + ", which is not served."
		finding.Remedy = "Install what serves that API, or switch off the part of the chart that needs it."
	case len(blame.Served) > 0:
		finding.Message = "The chart does not render on a cluster that serves " + snag.List(blame.Served) + "."
		finding.Remedy = "Give the values that the chart needs on such a cluster."
	default:
		return nil
	}
	p.Report(finding)
	return nil
}

// named returns no object for a list.
func named(ref snag.Ref) snag.Ref {
	if ref.Name == "" {
		return snag.Ref{}
	}
	return ref
}

func lookedUp(refs []snag.Ref) string {
	var texts []string
	for _, ref := range refs {
		if ref.Name == "" {
			texts = append(texts, "every "+ref.Kind)
		} else {
			texts = append(texts, ref.String())
		}
	}
	return snag.List(texts)
}
