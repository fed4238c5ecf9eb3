package guards

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/workload"
)

// Breach is a field that a guard does not admit.
type Breach struct {
	Field fields.Path
	// Reason is a sentence without its full stop.
	Reason string

	// bound is the nearest amount that a LimitRange admits.
	bound resource.Quantity
}

// Fit brings the amounts of a claim or pod within a LimitRange, which may be nil. It reports whether any were outside.
func Fit(limitRange, obj fields.Object) bool {
	var fitted []string
	for {
		breach := OutOfRange(limitRange, obj)
		// Bounds may contradict each other.
		if breach == nil || slices.Contains(fitted, breach.Field.String()) {
			return fitted != nil
		}
		breach.Field.Set(obj, breach.bound.String())
		fitted = append(fitted, breach.Field.String())
	}
}

// OutOfRange returns what a LimitRange, which may be nil, has against a claim or against the containers of a pod or
// workload, or nil. It leaves out ratios and the limits on whole pods.
func OutOfRange(limitRange, obj fields.Object) *Breach {
	ref := snag.RefOf(obj)
	for _, item := range decode[corev1.LimitRangeSpec](fields.Spec.Map(limitRange)).Limits {
		var holders []fields.Path
		switch {
		case item.Type == corev1.LimitTypePersistentVolumeClaim && ref.Is(snag.Claim):
			holders = []fields.Path{fields.Spec}
		case item.Type == corev1.LimitTypeContainer && workload.PodSpec(ref) != nil:
			holders = workload.Containers(obj)
		}
		for _, holder := range holders {
			if breach := outOfRange(item, obj, holder.Child("resources")); breach != nil {
				return breach
			}
		}
	}
	return nil
}

func outOfRange(item corev1.LimitRangeItem, obj fields.Object, at fields.Path) *Breach {
	asked := decode[corev1.ResourceRequirements](at.Map(obj))
	sides := []struct {
		field  string
		values corev1.ResourceList
	}{{"limits", asked.Limits}, {"requests", asked.Requests}} // a request that is left out copies the limit
	for _, side := range sides {
		for _, name := range slices.Sorted(maps.Keys(side.values)) {
			value, field := side.values[name], at.Child(side.field, string(name))
			if least, set := item.Min[name]; set && value.Cmp(least) < 0 {
				return breachOf(field, value, "below the minimum", least)
			}
			if most, set := item.Max[name]; set && value.Cmp(most) > 0 {
				return breachOf(field, value, "above the maximum", most)
			}
			_, ownLimit := asked.Limits[name]
			if usual, set := item.Default[name]; set && !ownLimit && value.Cmp(usual) > 0 {
				return breachOf(field, value, "above the default limit", usual)
			}
		}
	}
	return nil
}

func breachOf(field fields.Path, value resource.Quantity, relation string, bound resource.Quantity) *Breach {
	reason := fmt.Sprintf("%s is %s, %s of %s", field, value.String(), relation, bound.String())
	return &Breach{Field: field, Reason: reason, bound: bound}
}
