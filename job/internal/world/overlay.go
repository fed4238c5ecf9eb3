package world

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	k8sfields "k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// Simulate lays a step over the world. A step for a pod or another dependent is left out: its controller may
// replace that at any time, so nothing may build on it.
func (w *World) Simulate(ctx context.Context, step snag.Step) error {
	if step.Op == snag.OpAwaitOwner || step.Dependent {
		return nil
	}
	current, err := w.Object(ctx, step.Object)
	if err != nil {
		return err
	}
	next := Advance(current, step)
	w.mutex.Lock()
	w.planned[step.Object.Key()], w.plannedAs[step.Object.Key()] = next, step.Object
	w.edits++
	w.mutex.Unlock()
	if step.Object.Is(snag.CRD) && next != nil && !fields.At("spec").Same(current, next) {
		return w.Redefine(next)
	}
	return nil
}

// Redefine notes that a CRD will be as given by the time of the upgrade.
func (w *World) Redefine(crd fields.Object) error {
	w.mutex.Lock()
	w.redefined[snag.RefOf(crd).Key()] = true
	w.edits++
	w.mutex.Unlock()
	return w.Expect(crd)
}

// Redefines reports whether a CRD will change, so that the server's verdicts on its resources do not hold.
func (w *World) Redefines(crd snag.Key) bool {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	return w.redefined[crd]
}

// Edits counts the changes that have been laid over the world. A rehearsal is out of date once that rises.
func (w *World) Edits() int {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	return w.edits
}

// Planned returns what the plan makes of an object, and whether it touches it at all.
func (w *World) Planned(key snag.Key) (fields.Object, bool) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	obj, planned := w.planned[key]
	return obj, planned
}

// PlannedRef returns the reference by which the plan touches an object, which tells the version of a deleted one too.
func (w *World) PlannedRef(key snag.Key) snag.Ref {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	return w.plannedAs[key]
}

// Touched returns the keys of the objects that the plan changes, sorted.
func (w *World) Touched() []snag.Key {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	return slices.SortedFunc(maps.Keys(w.planned), snag.Key.Compare)
}

// overlay returns a stored list with the plan's objects in the place of their stored versions.
func (w *World) overlay(query cluster.Query, stored []fields.Object) ([]fields.Object, error) {
	touched := w.touchedBy(query)
	if len(touched) == 0 {
		return slices.Clone(stored), nil
	}
	items := slices.DeleteFunc(slices.Clone(stored), func(item fields.Object) bool {
		return slices.Contains(touched, snag.RefOf(item).Key())
	})
	for _, key := range touched {
		obj, _ := w.Planned(key)
		selected, err := selects(query, obj)
		if err != nil {
			return nil, err
		}
		if selected {
			items = append(items, obj)
		}
	}
	// This is the server's order.
	slices.SortStableFunc(items, func(a, b fields.Object) int {
		return cmp.Or(cmp.Compare(a.GetNamespace(), b.GetNamespace()), cmp.Compare(a.GetName(), b.GetName()))
	})
	return items, nil
}

// touchedBy returns the planned objects of the query's kind and namespace.
func (w *World) touchedBy(query cluster.Query) []snag.Key {
	everywhere := query.Namespace == "" || !query.Resource.Namespaced
	return slices.DeleteFunc(w.Touched(), func(key snag.Key) bool {
		return key.GroupKind != query.Resource.GroupKind() || !everywhere && key.Namespace != query.Namespace
	})
}

// selects reports whether the server would list the object for the query's selectors.
func selects(query cluster.Query, obj fields.Object) (bool, error) {
	if obj == nil {
		return false, nil
	}
	byLabel, err := labels.Parse(query.Labels)
	if err != nil {
		return false, err
	}
	byField, err := k8sfields.ParseSelector(query.Fields)
	if err != nil {
		return false, err
	}
	values := k8sfields.Set{}
	for _, wanted := range byField.Requirements() {
		values[wanted.Field] = fields.At(strings.Split(wanted.Field, ".")...).Text(obj)
	}
	return byLabel.Matches(labels.Set(obj.GetLabels())) && byField.Matches(values), nil
}
