package check

import (
	"context"

	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/record"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// mark says that unsnag, not Helm, made an object part of the release.
var mark = fields.At("metadata", "annotations", "unsnag/origin")

const (
	markAdopted = "adopted" // and the keep annotation is ours
	markCreated = "created"
)

var codeAdoptedKeep = explain(snag.Explanation{
	Code:     "adopted-keep",
	Title:    "An adopted object needs protecting, or releasing",
	Symptoms: []string{"No error: a failed install with --atomic deletes an object that was there before it.", "No error: an object stays although the chart has dropped it."},
	Cause: "A failed first install with --atomic or --rollback-on-failure uninstalls, and that ignores a live keep annotation. " +
		"Later, the keep annotation that unsnag set on adoption would stop Helm from removing the object.",
	Repair: "Before such an install, writes a baseline that holds the object, which makes the install an upgrade. When a chart that had the object drops it, " +
		"lifts unsnag's own keep annotation; on a claim, volume, Namespace or CRD only with --allow data-loss.",
	Risk: "With the baseline, install hooks do not run.",
})

func protectAdopted(ctx context.Context, s *Scope) error {
	if !s.Result.Install || !s.Flags.Atomic || s.sparesRecords() || s.Deployer == snag.ArgoCD {
		return nil
	}
	return each(ctx, s.changes(), func(ctx context.Context, c change) error {
		if c.Live == nil || record.Kept(c.Target) || mark.Text(c.Live) == markCreated {
			return nil
		}
		return s.add(ctx, snag.Finding{
			Code: codeAdoptedKeep, Object: c.Ref, Message: "It exists already, and an install that fails with --atomic would delete it.",
			Repair: &snag.Repair{
				Summary:  "write a baseline that holds it, so that Helm upgrades",
				Risks:    []string{"Helm will upgrade and not install, so install hooks are skipped."},
				Baseline: []snag.BaselineEdit{{Object: c.Ref, Doc: c.Target}},
			},
		})
	})
}

func liftKeep(ctx context.Context, s *Scope) error {
	for prune := range s.prunes() {
		if !prune.Kept || mark.Text(prune.Live) != markAdopted {
			continue
		}
		// Only a chart that was deployed with the object, and without a keep of its own, may take it away.
		deployed, err := s.documents(ctx, s.History.LastGood())
		if err != nil {
			return err
		}
		if !keysOf(where(deployed, func(doc object) bool { return !record.Kept(doc) }))[prune.Ref.Key()] || s.inCRDsFolder(prune.Ref) {
			continue
		}
		finding := snag.Finding{
			Code: codeAdoptedKeep, Object: prune.Ref, Message: "The chart drops it, and the keep annotation from its adoption would make Helm leave it behind.",
			Repair: repairBy("lift the keep annotation that unsnag set", patch(prune.Live, func(after object) {
				record.ResourcePolicy.Remove(after)
				mark.Remove(after)
			})),
		}
		if prune.Ref.HoldsData() {
			finding = s.given(snag.DataLoss, finding, false)
		}
		if err := s.add(ctx, finding); err != nil {
			return err
		}
	}
	return nil
}
