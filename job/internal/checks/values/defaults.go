package values

import (
	"context"

	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// HiddenDefaults finds the objects that miss a new default of the chart because of --reuse-values.
var HiddenDefaults = &diagnose.Check{
	Name:  "hidden-defaults",
	Codes: []*snag.Explanation{codeHiddenDefault},
	Phase: diagnose.Verdict,
	Run:   hiddenDefaults,
}

var codeHiddenDefault = &snag.Explanation{
	Code:     "hidden-default",
	Title:    "--reuse-values hides a new default of the chart",
	Symptoms: []string{"No error: the new chart runs the old image, or lacks a new setting."},
	Cause: "--reuse-values reuses the last chart's defaults as well as your values, and ignores the new chart's " +
		"values.yaml. unsnag reports this only if it changes an object.",
	Repair: "None: upgrade with --reset-then-reuse-values, which Helm has since 3.14.",
}

func hiddenDefaults(ctx context.Context, p *diagnose.Pass) error {
	differing, err := p.Rehearser.UnderNewDefaults(ctx, p.Result)
	if len(differing) > 0 {
		p.Report(diagnose.Finding{
			Code: codeHiddenDefault, Optional: true, Remedy: useNewDefaults(p),
			Message: reuse(p) + " keeps the last chart's defaults. This chart's own would change " +
				snag.Names(differing) + ".",
		})
	}
	return err
}

func reuse(p *diagnose.Pass) string {
	if p.Deployer.Render.ByCommand {
		return "--reuse-values"
	}
	return "Preserving the values, as --reuse-values does,"
}

func useNewDefaults(p *diagnose.Pass) string {
	if p.Deployer.Render.ByCommand {
		return "Use --reset-then-reuse-values in its place."
	}
	return "Stop preserving them, and list all of your own."
}
