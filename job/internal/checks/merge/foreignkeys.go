package merge

import (
	"context"
	"fmt"
	"slices"

	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/owners"
	"github.com/unsnag/unsnag/job/internal/pick"
	"github.com/unsnag/unsnag/job/internal/remedy"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// ForeignKeys finds the keys of a Secret or ConfigMap that others wrote and that the upgrade would erase.
var ForeignKeys = &diagnose.Check{
	Name:   "foreign-keys",
	Codes:  []*snag.Explanation{codeForeignKeys},
	Phase:  diagnose.Objects,
	After:  []string{"ignored-changes", "replicas-reset"},
	Change: ofOutcome(foreignKeys),
}

// ErasedByForce warns of what --force takes from an operator. A custom resource without its finalizer can be deleted
// before its operator has cleaned up.
var ErasedByForce = &diagnose.Check{
	Name:   "erased-by-force",
	Codes:  []*snag.Explanation{codeForeignKeys},
	Phase:  diagnose.Objects,
	Change: ofOutcome(erasedByForce),
}

var codeForeignKeys = &snag.Explanation{
	Code:  "foreign-keys",
	Title: "The upgrade would erase what others wrote",
	Symptoms: []string{
		"No error: a Secret or ConfigMap loses keys that were never in the chart.",
		"No error: --force erases an operator's finalizer or fields.",
	},
	Cause: "When a chart drops its whole data block, Helm's patch removes the whole block, with whatever an " +
		"operator or a person added to it. --force replaces the whole object.",
	Repair: "unsnag takes the block out of the stored manifest, and removes only the chart's own dropped keys " +
		"from the live object. For what --force erases, it warns.",
}

func foreignKeys(ctx context.Context, p *diagnose.Pass, o outcome) error {
	lost := pick.Where(o.lost, func(path fields.Path) bool { return path.Under("data") || path.Under("binaryData") })
	if !o.Ref.Is(snag.Secret, snag.ConfigMap) || len(lost) == 0 {
		return nil
	}
	dropped := pick.Where([]fields.Path{fields.At("data"), fields.At("binaryData")}, func(block fields.Path) bool {
		return len(block.Map(o.Target)) == 0
	})
	variant, _, err := o.improve(ctx, p, remedy.Retentions(p, o.Change, dropped...), func(left flaws) bool {
		return len(left.lost) < len(o.lost)
	})
	if err != nil {
		return err
	}
	finding := diagnose.Finding{
		Code: codeForeignKeys, Object: o.Ref,
		Message: "The upgrade would erase " + snag.Names(lost) + ", which the chart never had.",
	}
	if variant == nil {
		finding.Optional, finding.Remedy = true, "Keep a key in the chart's data block, and leave out --force."
	} else {
		finding.Repair = variant.Repair(p, o.Change, "have Helm leave the block in place")
	}
	p.Report(finding)
	return nil
}

func erasedByForce(_ context.Context, p *diagnose.Pass, o outcome) error {
	if !o.Replace || o.Live == nil || o.Ref.Is(snag.Secret, snag.ConfigMap) {
		return nil
	}
	operators := func(paths ...fields.Path) []string {
		return owners.BesidesKubernetes(owners.Controllers(o.Live, p.Deployer.Manager, fields.Wholes(paths)...))
	}
	lost := slices.Clone(o.lost)
	if len(o.After.GetFinalizers()) < len(o.Live.GetFinalizers()) {
		lost = append(lost, fields.At("metadata", "finalizers"))
	}
	lost = pick.Where(lost, func(path fields.Path) bool { return len(operators(path)) > 0 })
	if len(lost) > 0 {
		p.Report(diagnose.Finding{
			Code: codeForeignKeys, Object: o.Ref, Optional: true, Remedy: "Leave out --force.",
			Message: fmt.Sprintf("--force erases %s, which %s wrote.", snag.Names(lost), snag.List(operators(lost...))),
		})
	}
	return nil
}
