package admission

import (
	"context"
	"slices"
	"strings"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/pick"
	"github.com/unsnag/unsnag/job/internal/redact"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// Warnings passes on what the server says about the writes that it accepts.
var Warnings = &diagnose.Check{
	Name:  "server-warnings",
	Codes: []*snag.Explanation{CodeServerWarning},
	Phase: diagnose.Verdict,
	Run:   warnings,
}

// CodeServerWarning is for what the server says about a write that it accepts.
var CodeServerWarning = &snag.Explanation{
	Code:     "server-warning",
	Title:    "The API server accepts an object with a warning",
	Symptoms: []string{"Warning: would violate PodSecurity", "Warning: ... is deprecated"},
	Cause: "Validation, Pod Security, a policy or a webhook warns about an object that the upgrade creates or " +
		"changes. Warnings about unchanged objects are not shown.",
	Repair: "None: the finding quotes the server.",
}

func warnings(_ context.Context, p *diagnose.Pass) error {
	var byText grouped
	for _, write := range p.Result.Timeline.Distinct() {
		// An unknown field has a finding of its own.
		said := pick.Where(write.Warnings, func(warning string) bool { return cluster.UnknownField(warning) == "" })
		if len(said) == 0 || !alters(write) {
			continue
		}
		byText.add(redact.About(strings.Join(slices.Compact(said), "; "), write.Target, write.Live), write.Ref)
	}
	for _, text := range byText.texts {
		first, others := byText.objects[text][0], byText.objects[text][1:]
		message := "The server warns: " + text
		if len(others) > 0 {
			message = "The server warns of it and of " + snag.Names(others) + ": " + text
		}
		p.Report(diagnose.Finding{Code: CodeServerWarning, Object: first, Optional: true, Message: message})
	}
	return nil
}
