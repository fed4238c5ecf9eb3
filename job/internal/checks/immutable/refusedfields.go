package immutable

import (
	"context"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/pick"
	"github.com/unsnag/unsnag/job/internal/rehearsal"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// mutableInStatefulSet are the fields of a StatefulSet's spec that may change. For the rest, the server names
// only "spec".
var mutableInStatefulSet = []string{
	"replicas", "ordinals", "template", "updateStrategy", "persistentVolumeClaimRetentionPolicy", "minReadySeconds",
}

var selector = fields.Spec.Child("selector")

// refusedFields returns the fields that the upgrade changes among those that the refusal names.
func refusedFields(c *rehearsal.Change) []fields.Path {
	dropped := pick.Where(fields.Absent(c.Base, c.Target), func(path fields.Path) bool { return path.Has(c.Live) })
	changed := fields.Outermost(slices.Concat(fields.Unmet(c.Target, c.Live), dropped))
	var refused []fields.Path
	for _, cause := range c.Refusal.Causes {
		refused = append(refused, fieldsBehind(c, cause.Field, changed)...)
	}
	return fields.Outermost(refused)
}

// fieldsBehind returns the changed fields that one cause is about.
func fieldsBehind(c *rehearsal.Change, cause string, changed []fields.Path) []fields.Path {
	names := fields.CauseNames(cause)
	// Labels and annotations can always change, so their refusal has another reason, such as their size.
	if len(names) == 0 || names[0] == "metadata" {
		return nil
	}
	if c.Ref.Is(snag.Service) && slices.Equal(names, []string{"spec", "clusterIPs"}) {
		names = clusterIP.Names()
	}
	named := fields.At(names...)
	within := pick.Where(changed, func(path fields.Path) bool { return path.Under(names...) })
	// These are replaced as a whole, so a part of one says too little.
	atomic := named.Last() == "selector" || names[0] == "roleRef"
	switch {
	case c.Ref.Is(snag.StatefulSet) && cause == "spec":
		fixed := pick.Where(within, func(path fields.Path) bool {
			return len(path) > 1 && !slices.Contains(mutableInStatefulSet, path.Names()[1])
		})
		if !selector.Same(c.Live, c.Target) {
			fixed = append(fixed, selector)
		}
		return fixed
	case len(within) > 0 && !atomic:
		return within
	case cause != "spec" && !named.Same(c.Live, c.Target):
		return []fields.Path{named}
	default:
		return nil
	}
}

// refusedAlone tries the chart's fields one at a time. It finds those that the server misnames, such as a CSIDriver's
// spec.attachedRequired, and those that are set to an empty value, which a comparison takes for a default.
func refusedAlone(ctx context.Context, p *diagnose.Pass, c *rehearsal.Change) ([]fields.Path, error) {
	var block fields.Path
	if fields.Spec.Has(c.Target) {
		block = fields.Spec
	}
	charted := fields.Content(c.Target)
	sameCause := func(cause metav1.StatusCause) bool { return c.Refusal.Names(cause.Field) }
	var refused []fields.Path
	for _, name := range slices.Sorted(maps.Keys(block.Map(charted))) {
		path := block.Child(name)
		if name == "metadata" || path.Same(c.Live, charted) {
			continue
		}
		alone := snag.Patch(c.Live, func(after fields.Object) { path.Copy(charted, after) })
		objection, err := p.Rehearser.CanWrite(ctx, alone)
		if err != nil {
			return nil, err
		}
		if objection.For(cluster.Invalid) && slices.ContainsFunc(objection.Causes, sameCause) {
			refused = append(refused, path)
		}
	}
	return refused, nil
}
