package check

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/snag"
)

var codeConflict = explain(snag.Explanation{
	Code:     "field-conflict",
	Title:    "Another manager owns a field that the chart changes",
	Symptoms: []string{"conflict occurred while applying object", "Apply failed with 1 conflict: conflict with"},
	Cause:    "Server-side apply refuses to change a field that someone else wrote last: kubectl, Helm before it switched to server-side apply, an autoscaler or an operator.",
	Repair: "Removes only the conflicting paths from that manager's entry in managedFields. No value changes, so no rollout starts. " +
		"A manager that is not Helm or a known tool of people's needs --allow takeover.",
	Risk: "The upgrade overwrites the value. A controller will write its own again: better take the field out of the chart.",
})

func fieldConflicts(ctx context.Context, s *Scope) error {
	return each(ctx, s.changes(), func(ctx context.Context, c change) error {
		if !c.Refusal.For(cluster.FieldConflict) || c.Live == nil {
			return nil
		}
		others := fields.OwnersOf(c.Live).Besides(s.manager())
		var paths []fields.Path
		var names []string
		for _, cause := range c.Refusal.Causes {
			names = append(names, strings.TrimPrefix(cause.Field, "."))
			if path, owned := others.Find(cause.Field); owned {
				paths = append(paths, path)
			}
		}
		managers := others.Holding(paths...).Managers()
		if len(managers) == 0 {
			managers = []string{"before-first-apply"}
		}
		finding := snag.Finding{
			Code: codeConflict, Object: c.Ref, HelmError: helmError(c, c.Refusal), Fields: differences(c.Live, c.Target, paths),
			Message: fmt.Sprintf("The chart changes %s, which %s wrote.", list(names), list(managers)),
			Repair:  s.realise(c, unchanged(c).edited(func(live object) { fields.Release(live, s.manager(), paths...) }), "release the conflicting fields; no value changes until the upgrade"),
		}
		controllers, err := s.activeControllers(ctx, c, paths)
		if err != nil {
			return err
		}
		if len(controllers) > 0 {
			finding.Repair.Risks = append(finding.Repair.Risks, "The upgrade then overwrites what "+list(controllers)+" wrote.")
			finding.Remedy = "Better, take the field out of the chart: " + list(controllers) + " will write it again, and every upgrade will meet this conflict."
			finding = s.given(snag.Takeover, finding, true)
		}
		return s.add(ctx, finding)
	})
}

// activeControllers returns the controllers of the fields, without a GitOps tool whose own object is proven gone.
func (s *Scope) activeControllers(ctx context.Context, c change, paths []fields.Path) ([]string, error) {
	controllers := s.controllers(c.Live, paths)
	stored, err := s.Cluster.Stored(ctx, c.Ref) // adoption removes the marks
	if err != nil {
		return nil, err
	}
	for _, tool := range toolsFor(stored) {
		if at := slices.Index(controllers, tool.manager); at >= 0 {
			gone, err := s.gone(ctx, tool, stored)
			if err != nil {
				return nil, err
			}
			if gone {
				controllers = slices.Delete(controllers, at, at+1)
			}
		}
	}
	return controllers, nil
}
