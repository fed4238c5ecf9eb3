package merge

import (
	"context"
	"fmt"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// PrunedFields finds the fields of the chart that the server does not know.
var PrunedFields = &diagnose.Check{
	Name:   "pruned-fields",
	Codes:  []*snag.Explanation{codePruned},
	Phase:  diagnose.Objects,
	After:  []string{"drift"},
	Change: ofOutcome(prunedFields),
}

var codePruned = &snag.Explanation{
	Code:     "pruned-field",
	Title:    "The server drops a field of the chart",
	Symptoms: []string{"Warning: unknown field", "error validating data: ValidationError"},
	Cause:    "The field is misspelt, at the wrong level, or newer than the server or the CRD.",
	Repair: "None: change the chart, or update the CRD. It is a warning, except before Kubernetes 1.25, where " +
		"Helm's own validation fails on it.",
}

func prunedFields(_ context.Context, p *diagnose.Pass, o outcome) error {
	var names []string
	for _, warning := range o.Warnings {
		if name := cluster.UnknownField(warning); name != "" {
			names = append(names, name)
		}
	}
	// An old server gives no warning, and neither does one that was sent no patch.
	oldServer := p.World.Before(cluster.ValidatesFieldsFrom)
	// Without its answer, a field that is gone may just as well have been removed by hand.
	mayDropSilently := oldServer || !fields.BuiltIn(o.Ref.GVK())
	if len(names) == 0 && mayDropSilently && !p.World.ReadOnly() {
		names = vanished(o)
	}
	if len(names) == 0 {
		return nil
	}
	finding := diagnose.Finding{
		Code: codePruned, Object: o.Ref, Optional: true,
		Message: fmt.Sprintf("The server does not know %s, and drops it (%s).", snag.List(names), o.Source),
		Remedy:  "Correct the field in the chart, or update the CRD.",
	}
	if oldServer && p.Deployer.Apply.Validates && !p.Flags.DisableOpenAPIValidation {
		finding.Optional, finding.HelmError = false, "error validating data: ValidationError: unknown field"
	}
	p.Report(finding)
	return nil
}

// vanished names the chart's fields that the server's answer lacks.
func vanished(o outcome) []string {
	var names []string
	for _, path := range o.unmet {
		isListItem := path[len(path)-1].FieldName == nil
		if path.Has(o.After) || path.Under("metadata") || isListItem {
			continue
		}
		if !touchesTangle(o.Change, []fields.Path{path}) {
			names = append(names, path.String())
		}
	}
	return names
}
