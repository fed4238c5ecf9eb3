package immutable

import (
	"maps"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/rehearsal"
	"github.com/unsnag/unsnag/job/internal/workload"
)

// relabelling gives labels their new values. Nil removes the label.
type relabelling map[string]*string

func podLabelsOf(obj fields.Object) labels.Set { return workload.PodLabels.Strings(obj) }

// labelsForSelector returns the changes that make the live pod template match the chart's selector.
func labelsForSelector(c *rehearsal.Change) relabelling {
	relabel := relabelling{}
	requirements, _ := workload.Selector(c.Target).Requirements()
	for _, requirement := range requirements {
		if requirement.Matches(podLabelsOf(c.Live)) {
			continue
		}
		relabel[requirement.Key()] = nil
		if value, set := podLabelsOf(c.Target)[requirement.Key()]; set {
			relabel[requirement.Key()] = &value
		}
	}
	return relabel
}

func (r relabelling) apply(obj fields.Object, at fields.Path) {
	for key, value := range r {
		if value == nil {
			at.Child(key).Remove(obj)
		} else {
			at.Child(key).Set(obj, *value)
		}
	}
}

// additions returns the part that leaves the labels in a workload's pod template as they are.
func (r relabelling) additions(obj fields.Object) relabelling {
	added := maps.Clone(r)
	maps.DeleteFunc(added, func(key string, _ *string) bool { return workload.PodLabels.Child(key).Has(obj) })
	return added
}

// onlyAdds reports whether the workload's pods keep every label that they have.
func (r relabelling) onlyAdds(obj fields.Object) bool { return len(r.additions(obj)) == len(r) }
