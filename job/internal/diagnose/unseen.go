package diagnose

import (
	"context"
	"maps"
	"slices"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// CodeUnverified is for what could not be checked.
var CodeUnverified = &snag.Explanation{
	Code:     "unverified",
	Title:    "Something could not be checked",
	Symptoms: []string{"No error: the upgrade may still fail on this."},
	Cause: "A dry run stores nothing, so the server cannot check an object whose namespace, role, CRD or webhook " +
		"does not exist yet. Only the real upgrade shows whether hooks succeed and pods become ready. Or unsnag " +
		"may not read something that Helm itself does not need.",
	Repair: "None. Where a right is missing, the finding names it.",
}

// Unverified returns the finding for something that could not be checked. The reference may be empty.
func Unverified(ref snag.Ref, message string) Finding {
	return Finding{Code: CodeUnverified, Status: snag.StatusUnverified, Object: ref, Message: message}
}

// ReportBlindSpots reports every read that the job was refused, whatever the check that met it made of that.
func (d *Driver) ReportBlindSpots(ctx context.Context) error {
	rules := map[string][]snag.Rule{}
	for _, spot := range d.facts.World.BlindSpots() {
		rules[spot.Question] = append(rules[spot.Question], spot.Rule)
	}
	for _, question := range slices.Sorted(maps.Keys(rules)) {
		missing := cluster.MergeRules(rules[question])
		found := Unverified(snag.Ref{}, "This job may not read enough to tell "+question+".")
		found.Remedy = "Give it the right to " + snag.Names(missing) + "."
		finding := d.reword(d.settle(found))
		finding.MissingPermissions = missing
		if err := d.planner.Add(ctx, finding); err != nil {
			return err
		}
	}
	return nil
}
