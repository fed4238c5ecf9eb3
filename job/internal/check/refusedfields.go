package check

import (
	"context"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// mutableInStatefulSet are the fields of a StatefulSet's spec that may change. The server names only "spec" for the rest.
var mutableInStatefulSet = []string{"replicas", "ordinals", "template", "updateStrategy", "persistentVolumeClaimRetentionPolicy", "minReadySeconds"}

// changedFields returns the live fields that the chart sets otherwise or drops.
func changedFields(c change) []fields.Path {
	dropped := where(fields.Absent(c.Base, c.Target), func(path fields.Path) bool { return path.Has(c.Live) })
	return fields.Outermost(slices.Concat(fields.Unmet(c.Target, c.Live), dropped))
}

// misnamedFields finds, by trying each change alone, the fields that the server names by a path that no object has,
// such as a CSIDriver's spec.attachedRequired.
func (s *Scope) misnamedFields(ctx context.Context, c change) (refused []fields.Path, err error) {
	var misnomers []string
	for _, cause := range c.Refusal.Causes {
		if named := fields.At(fields.CauseNames(cause.Field)...); !strings.Contains(cause.Field, "[") && !named.Has(c.Live) && !named.Has(c.Target) {
			misnomers = append(misnomers, cause.Field)
		}
	}
	if len(misnomers) == 0 {
		return nil, nil
	}
	for _, path := range wholes(changedFields(c)) {
		objection, err := s.Rehearser.CanWrite(ctx, patch(c.Live, func(after object) { path.Copy(c.Target, after) }))
		if err != nil {
			return nil, err
		}
		if objection.For(cluster.Invalid) && slices.ContainsFunc(objection.Causes, func(cause metav1.StatusCause) bool { return slices.Contains(misnomers, cause.Field) }) {
			refused = append(refused, path)
		}
	}
	return refused, nil
}

// refusedFields returns the fields that the upgrade changes among those that the refusal names.
func refusedFields(c change) []fields.Path {
	changed := changedFields(c)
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
			if claimTemplates.Has(c.Target) && len(claimTemplates.Items(c.Target)) != len(claimTemplates.Items(c.Live)) {
				refused = append(refused, claimTemplates) // an empty list differs in no field
			}
		case len(within) > 0 && names[len(names)-1] != "selector" && names[0] != "roleRef":
			refused = append(refused, within...)
		case cause.Field != "spec" && !named.Same(c.Live, c.Target):
			refused = append(refused, named)
		}
	}
	return fields.Outermost(refused)
}
