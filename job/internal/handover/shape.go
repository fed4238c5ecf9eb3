package handover

import (
	"maps"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/rehearsal"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/workload"
)

var selector = fields.Spec.Child("selector")

// Shape holds the labels that the chart selects a workload's pods by. Nil stands for one that they must lack.
// The old pods keep their other labels, so what finds them today goes on finding them.
type Shape map[string]*string

func templateLabels(obj fields.Object) labels.Set { return workload.PodLabels.Strings(obj) }

func valueIn(set labels.Set, key string) *string {
	if value, has := set[key]; has {
		return &value
	}
	return nil
}

// ShapeOf returns what the chart's selector and its Services ask of the pods. It is empty if the selector stays.
func ShapeOf(p *diagnose.Pass, c *rehearsal.Change) Shape {
	shape := Shape{}
	if workload.Selector(c.Live).String() == workload.Selector(c.Target).String() {
		return shape
	}
	old, charted := templateLabels(c.Live), templateLabels(c.Target)
	requirements, _ := workload.Selector(c.Target).Requirements()
	for _, requirement := range requirements {
		key := requirement.Key()
		if !requirement.Matches(old) {
			shape[key] = valueIn(charted, key)
		} else if _, decided := shape[key]; !decided {
			shape[key] = valueIn(old, key)
		}
	}
	for _, service := range p.Result.Changes {
		if !service.Ref.Is(snag.Service) || service.Ref.Namespace != c.Ref.Namespace {
			continue
		}
		for key := range selectedIn(selector.Strings(service.Target), old, charted) {
			shape[key] = valueIn(charted, key)
		}
	}
	return shape
}

// selectedIn returns the labels by which a selector finds the chart's pods, or nil if it does not. A label that neither
// template has is taken to come from a controller, as the name of a StatefulSet's pod does.
func selectedIn(wanted, old, charted labels.Set) labels.Set {
	found := labels.Set{}
	for key, value := range wanted {
		switch {
		case charted.Has(key) && charted[key] == value:
			found[key] = value
		case charted.Has(key) || old.Has(key):
			return nil
		}
	}
	return found
}

// On returns the labels in the new shape.
func (s Shape) On(set labels.Set) labels.Set {
	shaped := labels.Set{}
	maps.Copy(shaped, set)
	for key, value := range s {
		if value == nil {
			delete(shaped, key)
		} else {
			shaped[key] = *value
		}
	}
	return shaped
}

// Changes reports whether the labels are not in the new shape yet.
func (s Shape) Changes(set labels.Set) bool { return !maps.Equal(set, s.On(set)) }

// Apply brings the labels at a path of an object into the new shape.
func (s Shape) Apply(obj fields.Object, at fields.Path) {
	for key, value := range s {
		if value == nil {
			at.Child(key).Remove(obj)
		} else {
			at.Child(key).Set(obj, *value)
		}
	}
}

// difference returns the labels that the shape changes, as they are and as they are to be.
func (s Shape) difference(set labels.Set) (from, to labels.Set) {
	from, to = maps.Clone(set), s.On(set)
	for key, value := range set {
		if to.Has(key) && to[key] == value {
			delete(from, key)
			delete(to, key)
		}
	}
	return from, to
}

func matches(wanted, set labels.Set) bool {
	return len(wanted) > 0 && labels.SelectorFromValidatedSet(wanted).Matches(set)
}
