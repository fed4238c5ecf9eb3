package merge

import (
	"context"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/owners"
	"github.com/unsnag/unsnag/job/internal/rehearsal"
	"github.com/unsnag/unsnag/job/internal/remedy"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// FieldConflicts finds the fields that a server-side apply may not change because another manager owns them.
var FieldConflicts = &diagnose.Check{
	Name:    "field-conflicts",
	Codes:   []*snag.Explanation{codeConflict},
	Phase:   diagnose.Objects,
	After:   []string{"adopt", "retired-versions"},
	Run:     setupConflicts,
	Refused: fieldConflicts,
}

var codeConflict = &snag.Explanation{
	Code:     "field-conflict",
	Title:    "Another manager owns a field that the chart changes",
	Symptoms: []string{"conflict occurred while applying object", "Apply failed with 1 conflict: conflict with"},
	Cause: "Server-side apply refuses to change a field that someone else wrote last: kubectl, Helm before it " +
		"switched to server-side apply, an autoscaler or an operator.",
	Repair: "unsnag removes the conflicting fields from that manager's entry in managedFields. No value changes, " +
		"so no rollout starts. This needs --allow takeover unless the manager is Helm or a known manual tool such " +
		"as kubectl.",
	Risk: "The upgrade overwrites the value. A controller will write it again, so it is better to take the " +
		"field out of the chart.",
}

// setupConflicts deals with what Helm 4 applies over when it installs: the CRDs of crds/, and the namespace.
func setupConflicts(ctx context.Context, p *diagnose.Pass) error {
	for _, write := range p.Result.Timeline.Writes {
		if write.Stage != rehearsal.Setup || !p.Unexplained(write.Change) {
			continue
		}
		if err := fieldConflicts(ctx, p, write.Change); err != nil {
			return err
		}
	}
	return nil
}

func fieldConflicts(ctx context.Context, p *diagnose.Pass, c *rehearsal.Change) error {
	if !c.Refusal.For(cluster.FieldConflict) || c.Live == nil {
		return nil
	}
	others := fields.OwnersOf(c.Live).Besides(p.Deployer.Manager)
	var paths []fields.Path
	var names []string
	// The server lists the managers in no fixed order.
	byField := func(a, b metav1.StatusCause) int { return strings.Compare(a.Field, b.Field) }
	for _, cause := range slices.SortedFunc(slices.Values(c.Refusal.Causes), byField) {
		names = append(names, strings.TrimPrefix(cause.Field, "."))
		if path, owned := others.Find(cause.Field); owned {
			paths = append(paths, path)
		}
	}
	managers := others.Holding(paths...).Managers()
	if len(managers) == 0 {
		managers = []string{"before-first-apply"} // the server's name for the owner of an object without managed fields
	}
	release := func(live fields.Object) { fields.Release(live, p.Deployer.Manager, paths...) }
	released := remedy.Unchanged(c).Edited(release)

	finding := diagnose.Refusal(codeConflict, c)
	finding.Message = fmt.Sprintf("The chart changes %s, which %s wrote.", snag.List(names), snag.List(managers))
	finding.Fields = diagnose.Differences(c.Live, c.Target, paths...)
	finding.Repair = released.Repair(p, c, "release the conflicting fields; no value changes until the upgrade")
	controllers, err := activeControllers(ctx, p, c, paths)
	if err != nil {
		return err
	}
	if len(controllers) > 0 {
		finding.Needs.Grant = snag.Takeover
		finding.Repair.Risks = append(finding.Repair.Risks,
			"The upgrade then overwrites what "+snag.List(controllers)+" wrote.")
		finding.Remedy = "Better, take the field out of the chart: " + snag.List(controllers) +
			" will write it again, and every upgrade will meet this conflict."
	}
	p.Report(finding)
	if p.Withheld(c.Ref.Key()) {
		return nil // the next round shows what lies behind it
	}
	// The server validates only an apply without conflicts, and a skip must hide nothing from later checks.
	return p.Rehearser.LookPast(ctx, c, released.Live)
}

// activeControllers returns the controllers of the fields, without a GitOps tool whose own object is proven gone.
func activeControllers(
	ctx context.Context, p *diagnose.Pass, c *rehearsal.Change, paths []fields.Path,
) ([]string, error) {
	controllers := owners.Controllers(c.Live, p.Deployer.Manager, paths...)
	stored, err := p.World.Stored(ctx, c.Ref) // adoption removes the marks
	if err != nil {
		return nil, err
	}
	for _, tool := range owners.ToolsOf(stored) {
		at := slices.Index(controllers, tool.Manager)
		if at < 0 {
			continue
		}
		gone, err := tool.Gone(ctx, p.World, stored)
		if err != nil {
			return nil, err
		}
		if gone {
			controllers = slices.Delete(controllers, at, at+1)
		}
	}
	return controllers, nil
}
