package check

import (
	"context"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// mutableInStatefulSet are the fields of a StatefulSet's spec that may change. The server names only "spec" for the rest.
var mutableInStatefulSet = []string{"replicas", "ordinals", "template", "updateStrategy", "persistentVolumeClaimRetentionPolicy", "minReadySeconds"}

// refusedFields returns the fields that the upgrade changes among those that the refusal names.
func refusedFields(c change) []fields.Path {
	dropped := where(fields.Absent(c.Base, c.Target), func(path fields.Path) bool { return path.Has(c.Live) })
	changed := fields.Outermost(slices.Concat(fields.Unmet(c.Target, c.Live), dropped))
	var refused []fields.Path
	for _, cause := range c.Refusal.Causes {
		names := fields.CauseNames(cause.Field)
		if c.Ref.Is(snag.Service) && slices.Equal(names, []string{"spec", "clusterIPs"}) {
			names = []string{"spec", "clusterIP"}
		}
		named := fields.At(names...)
		within := where(changed, func(path fields.Path) bool { return path.Under(names...) })
		switch {
		case len(names) == 0:
		case c.Ref.Is(snag.StatefulSet) && cause.Field == "spec":
			refused = append(refused, where(within, func(path fields.Path) bool {
				return len(path) > 1 && !slices.Contains(mutableInStatefulSet, path.Names()[1])
			})...)
			if selector := spec.Child("selector"); !selector.Same(c.Live, c.Target) {
				refused = append(refused, selector)
			}
		case len(within) > 0 && names[len(names)-1] != "selector" && names[0] != "roleRef":
			refused = append(refused, within...)
		case cause.Field != "spec" && !named.Same(c.Live, c.Target):
			refused = append(refused, named)
		}
	}
	return fields.Outermost(refused)
}

// refusedAlone tries the chart's fields one at a time. It finds those that the server misnames, such as a CSIDriver's
// spec.attachedRequired, and those that are set to an empty value, which a comparison takes for a default.
func (s *Scope) refusedAlone(ctx context.Context, c change) (refused []fields.Path, err error) {
	block := spec
	if !spec.Has(c.Target) {
		block = nil
	}
	named := func(cause metav1.StatusCause) bool {
		return slices.ContainsFunc(c.Refusal.Causes, func(own metav1.StatusCause) bool { return own.Field == cause.Field })
	}
	for _, name := range slices.Sorted(maps.Keys(block.Map(fields.Content(c.Target)))) {
		path := block.Child(name)
		if name == "metadata" || path.Same(c.Live, fields.Content(c.Target)) {
			continue
		}
		objection, err := s.Rehearser.CanWrite(ctx, patch(c.Live, func(after object) { path.Copy(fields.Content(c.Target), after) }))
		if err != nil {
			return nil, err
		}
		if objection.For(cluster.Invalid) && slices.ContainsFunc(objection.Causes, named) {
			refused = append(refused, path)
		}
	}
	return refused, nil
}
