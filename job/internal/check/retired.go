package check

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/snag"
)

var codeRetiredVersion = explain(snag.Explanation{
	Code:     "retired-version",
	Title:    "An object's managed fields name a version that its CRD has dropped",
	Symptoms: []string{"request to convert CR to an invalid group/version"},
	Cause:    "Each entry of managedFields keeps the API version that it was written in, and server-side apply converts the object to every one of them.",
	Repair:   "Moves those entries to the chart's version. No value changes, and each manager keeps its fields.",
})

func retiredVersions(ctx context.Context, s *Scope) error {
	return each(ctx, s.changes(), func(ctx context.Context, c change) error {
		if !c.Refusal.For(cluster.RetiredVersion) {
			return nil
		}
		retired := []string{c.Refusal.Subject}
		for _, owner := range fields.OwnersOf(c.Live) {
			if _, served, err := s.Cluster.Resolve(ctx, schema.FromAPIVersionAndKind(owner.APIVersion, c.Ref.Kind)); err != nil {
				return err
			} else if !served {
				retired = append(retired, owner.APIVersion)
			}
		}
		repair := repairBy("move its managed fields to "+c.Ref.APIVersion, snag.Step{Op: snag.OpRewrite, Object: c.Ref, Retired: retired, Final: true})
		repair.Irreversible = "its managed fields stay in the served version"
		return s.add(ctx, snag.Finding{
			Code: codeRetiredVersion, Object: c.Ref, HelmError: helmError(c, c.Refusal), Repair: repair,
			Message: fmt.Sprintf("Its managed fields were written in %s, which the CRD has dropped, so every apply fails.", c.Refusal.Subject),
		})
	})
}
