package crds

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/rehearsal"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// RetiredVersions finds the resources that no apply can reach, because of an old entry in their managed fields.
var RetiredVersions = &diagnose.Check{
	Name:    "retired-versions",
	Codes:   []*snag.Explanation{codeRetiredVersion},
	Phase:   diagnose.Objects,
	After:   []string{"adopt"},
	Refused: retiredVersions,
}

var codeRetiredVersion = &snag.Explanation{
	Code:     "retired-version",
	Title:    "An object's managed fields name a version that its CRD has dropped",
	Symptoms: []string{"request to convert CR to an invalid group/version"},
	Cause: "Each entry of managedFields keeps the API version that it was written in, and server-side apply " +
		"converts the object to every one of them.",
	Repair: "unsnag moves those entries to the chart's version. No value changes, and each manager keeps its " +
		"fields.",
}

func retiredVersions(ctx context.Context, p *diagnose.Pass, c *rehearsal.Change) error {
	if !c.Refusal.For(cluster.RetiredVersion) {
		return nil
	}
	// The server names only the first.
	retired := []string{c.Refusal.Subject}
	for _, owner := range fields.OwnersOf(c.Live) {
		_, served, err := p.World.Resolve(ctx, schema.FromAPIVersionAndKind(owner.APIVersion, c.Ref.Kind))
		if err != nil {
			return err
		}
		if !served {
			retired = append(retired, owner.APIVersion)
		}
	}
	rewrite := snag.Step{Op: snag.OpRewrite, Object: c.Ref, Retired: retired, Final: true}
	finding := diagnose.Refusal(codeRetiredVersion, c)
	finding.Message = fmt.Sprintf(
		"Its managed fields were written in %s, which the CRD has dropped, so every apply fails.",
		c.Refusal.Subject)
	finding.Repair = snag.RepairBy("move its managed fields to "+c.Ref.APIVersion, rewrite)
	finding.Repair.Irreversible = "its managed fields stay in the served version"
	p.Report(finding)
	return nil
}
