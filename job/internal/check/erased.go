package check

import (
	"context"
	"fmt"
	"slices"

	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/snag"
)

var codeForeignKeys = explain(snag.Explanation{
	Code:     "foreign-keys",
	Title:    "The upgrade would erase what others wrote",
	Symptoms: []string{"No error: a Secret or ConfigMap loses keys that were never in the chart.", "No error: --force erases an operator's finalizer or fields."},
	Cause: "When a chart drops its whole data block, Helm's patch removes the whole block, with whatever an operator or a person added to it. " +
		"--force replaces the whole object.",
	Repair: "Takes the block out of the baseline. The chart's own dropped keys are then removed from the live object. What --force erases is a warning.",
})

func (o verdict) keepForeignKeys(ctx context.Context) error {
	s, c := o.scope, o.change
	lost := where(o.lost, func(path fields.Path) bool { return path.Under("data") || path.Under("binaryData") })
	if !c.Ref.Is(snag.Secret, snag.ConfigMap) || len(lost) == 0 {
		return nil
	}
	finding := snag.Finding{Code: codeForeignKeys, Object: c.Ref, Message: "The upgrade would erase " + pathList(lost) + ", which the chart never had."}
	blocks := where([]fields.Path{fields.At("data"), fields.At("binaryData")}, func(block fields.Path) bool { return len(block.Map(c.Target)) == 0 })
	v, _, found, err := o.best(ctx, s.retentions(c, blocks), func(left flaws) bool { return len(left.lost) < len(o.lost) })
	if found {
		finding.Repair = s.realise(c, v, "have Helm leave the block in place")
	} else {
		finding.Status, finding.Remedy = snag.StatusWarning, "Keep a key in the chart's data block, and leave out --force."
	}
	if err != nil {
		return err
	}
	return s.add(ctx, finding)
}

// reportErased warns of what --force takes from a controller. A custom resource without its finalizer can be deleted
// before its operator has cleaned up.
func (o verdict) reportErased(ctx context.Context) error {
	s, c := o.scope, o.change
	if !c.Replace || c.Ref.Is(snag.Secret, snag.ConfigMap) {
		return nil
	}
	// Kubernetes' own controllers put their marks back at once.
	operators := func(paths ...fields.Path) []string {
		return where(s.controllers(c.Live, wholes(paths)), func(manager string) bool { return manager != "kube-controller-manager" })
	}
	lost := o.lost
	if finalizers := fields.At("metadata", "finalizers"); c.Live != nil && len(c.After.GetFinalizers()) < len(c.Live.GetFinalizers()) {
		lost = append(slices.Clone(lost), finalizers)
	}
	if lost = where(lost, func(path fields.Path) bool { return len(operators(path)) > 0 }); len(lost) == 0 {
		return nil
	}
	return s.add(ctx, snag.Finding{
		Code: codeForeignKeys, Status: snag.StatusWarning, Object: c.Ref, Remedy: "Leave out --force.",
		Message: fmt.Sprintf("--force erases %s, which %s wrote.", pathList(lost), list(operators(lost...))),
	})
}
