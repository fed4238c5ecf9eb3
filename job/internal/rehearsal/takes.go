package rehearsal

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/pick"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// take is the objects and hooks of another rendering, to compare with. It is nil if the chart failed.
type take map[snag.Key]fields.Object

func (r *Result) take() take {
	targets := take{}
	for _, change := range slices.Concat(r.Hooks, r.Changes) {
		targets[change.Ref.Key()] = change.Target
	}
	return targets
}

// takeOf renders what the deployer may never ask for, so that no failure of it ends the plan.
func (r *Rehearser) takeOf(ctx context.Context, request renderRequest) (take, error) {
	result, err := r.renderOnly(ctx, request)
	if err != nil {
		return nil, context.Cause(ctx)
	}
	return result.take(), nil
}

// Volatile returns the fields of the object that differ between two renderings, because a template is random or reads
// the clock.
func (r *Rehearser) Volatile(change *Change) ([]fields.Path, error) {
	again, err := r.secondTake()
	return take(again).differences(change), err
}

func (t take) differences(change *Change) []fields.Path {
	other := t[change.Ref.Key()]
	if other == nil {
		return []fields.Path{nil} // the whole object
	}
	return fields.Changed(cmp.Or(change.rendered, change.Target), other)
}

func (r *Rehearser) renderAgain(ctx context.Context, first *Rendering, finished time.Time) (take, error) {
	if first.usesClock {
		if err := cluster.Sleep(ctx, time.Until(finished.Add(time.Second))); err != nil {
			return nil, err
		}
	}
	result, err := r.renderOnly(ctx, first.request)
	if err != nil {
		return nil, err
	}
	return result.take(), nil
}

// steadyDifferences leaves out what differs between any two renderings.
func (r *Rehearser) steadyDifferences(change *Change, other take) ([]fields.Path, error) {
	differing := other.differences(change)
	if len(differing) == 0 {
		return nil, nil
	}
	volatile, err := r.Volatile(change)
	steady := func(path fields.Path) bool { return !slices.ContainsFunc(volatile, path.Within) }
	return pick.Where(differing, steady), err
}

// differingObjects returns the objects that the other rendering changes, lacks or adds.
func (r *Rehearser) differingObjects(result *Result, other take) ([]snag.Ref, error) {
	var refs []snag.Ref
	added := maps.Clone(other)
	// Of several hooks with one name, a take has only the last.
	own := result.take()
	for _, change := range slices.Concat(result.Changes, result.Hooks) {
		delete(added, change.Ref.Key())
		if own[change.Ref.Key()] != change.Target || change.Hook != nil && !change.Fires {
			continue
		}
		differing, err := r.steadyDifferences(change, other)
		if err != nil {
			return nil, err
		}
		if len(differing) > 0 {
			refs = append(refs, change.Ref)
		}
	}
	// With as many objects as before, and none that differs, the added ones only have random names.
	if len(refs) > 0 || len(other) > len(own) {
		for _, key := range slices.SortedFunc(maps.Keys(added), snag.Key.Compare) {
			refs = append(refs, snag.RefOf(added[key]))
		}
	}
	return refs, nil
}

// OtherTarget is an object as another Helm renders it, where it is not known which one the deployer has.
type OtherTarget struct {
	// Target is nil if that Helm does not render the object.
	Target fields.Object
	Fields []fields.Path
}

// OtherTargets returns how the other Helms that may be the deployer's render the object differently.
func (r *Rehearser) OtherTargets(change *Change) ([]OtherTarget, error) {
	others, err := r.rendering.others()
	if err != nil {
		return nil, err
	}
	var targets []OtherTarget
	for _, other := range pick.Where(others, func(other take) bool { return other != nil }) {
		differing, err := r.steadyDifferences(change, other)
		if err != nil {
			return nil, err
		}
		if len(differing) > 0 {
			targets = append(targets, OtherTarget{Target: other[change.Ref.Key()], Fields: differing})
		}
	}
	return targets, nil
}

// HelmDependent returns the fields of the object that depend on the deployer's exact Helm, if that is not known.
func (r *Rehearser) HelmDependent(change *Change) ([]fields.Path, error) {
	others, err := r.OtherTargets(change)
	var paths []fields.Path
	for _, other := range others {
		paths = append(paths, other.Fields...)
	}
	return fields.Outermost(paths), err
}

// UnderOtherHelms returns the objects that depend on the deployer's exact Helm, if that is not known, and whether the
// chart fails under some.
func (r *Rehearser) UnderOtherHelms(result *Result) (differing []snag.Ref, fails bool, err error) {
	others, err := r.rendering.others()
	if err != nil {
		return nil, false, err
	}
	for _, other := range others {
		if other == nil {
			fails = true
			continue
		}
		refs, err := r.differingObjects(result, other)
		if err != nil {
			return nil, false, err
		}
		differing = append(differing, refs...)
	}
	return distinct(differing), fails, nil
}

// UnderNewDefaults returns the objects that would be different if --reuse-values did not hide the chart's defaults.
func (r *Rehearser) UnderNewDefaults(ctx context.Context, result *Result) ([]snag.Ref, error) {
	request := r.rendering.request
	request.oldDefaults = false
	if request == r.rendering.request || !r.valuesDiffer(r.rendering, request) {
		return nil, nil
	}
	other, err := r.takeOf(ctx, request)
	if other == nil {
		return nil, err
	}
	return r.differingObjects(result, other)
}
