package rehearsal

import (
	"cmp"
	"slices"

	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/pick"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// addWaves adds the writes of a deployer that goes by stage and then by wave.
func (t *Timeline) addWaves(result *Result) {
	// Of the copies of one object, only the last is written.
	changes := slices.Concat(result.Changes, pick.Where(result.Hooks, func(hook *Change) bool { return hook.Fires }))
	staged := map[Stage][]*Change{}
	for _, change := range changes {
		first := firstUser(result, change, changes)
		stage := stageOf(result, first)
		change.handling.Wave = first.handling.Wave
		staged[stage] = append(staged[stage], change)
	}
	t.addStage(EarlyHooks, staged[EarlyHooks])
	t.addStage(Objects, staged[Objects])
	t.addPrunes(result)
	t.addStage(LateHooks, staged[LateHooks])
}

func stageOf(result *Result, change *Change) Stage {
	switch {
	case result.FiresEarly(change):
		return EarlyHooks
	case change.Hook == nil || change.handling.AmongObjects:
		return Objects
	default:
		return LateHooks
	}
}

// firstUser returns the change whose stage and wave a change gets. A Namespace or a CRD moves up to the first object
// that needs it. Any other keeps its own place.
func firstUser(result *Result, change *Change, changes []*Change) *Change {
	first := change
	if !change.Ref.Is(snag.Namespace, snag.CRD) {
		return first
	}
	for _, user := range changes {
		needed := user.Ref.Namespace
		if change.Ref.Is(snag.CRD) {
			needed = user.Resource.CRD().Name
		}
		order := cmp.Or(cmp.Compare(stageOf(result, user), stageOf(result, first)),
			cmp.Compare(user.handling.Wave, first.handling.Wave))
		if needed == change.Ref.Name && order < 0 {
			first = user
		}
	}
	return first
}

func (t *Timeline) addStage(stage Stage, changes []*Change) {
	slices.SortStableFunc(changes, func(a, b *Change) int { return cmp.Compare(a.handling.Wave, b.handling.Wave) })
	for _, change := range changes {
		if change.Displaced != nil {
			t.add(stage, &Change{
				Ref: change.Ref, Resource: change.Resource, Source: change.Source, Live: change.Displaced,
				Deletes: true, handling: change.handling,
			})
		}
		t.add(stage, change)
	}
}

// PrunesBefore reports whether a deployer with waves has deleted an object by the time of a change. Within one wave it
// does not wait for finalizers.
func (r *Rehearser) PrunesBefore(result *Result, live fields.Object, change *Change) bool {
	goes := func(prune *Prune) bool { return prune.Ref.Key() == snag.RefOf(live).Key() && !prune.Kept }
	if r.Deployer.Tracker == nil || !slices.ContainsFunc(result.Prunes, goes) {
		return false
	}
	var dropped []fields.Object
	for _, prune := range result.Prunes {
		dropped = append(dropped, prune.Live)
	}
	wave := r.Deployer.Tracker.PruneWave(live, dropped)
	return wave < change.handling.Wave || wave == change.handling.Wave && len(live.GetFinalizers()) == 0
}

// mayPrecede reports whether the waves let one write come before another. Pruning has no wave here, since it depends
// on those of all that is pruned, so it may come before or after any object.
func (w *Write) mayPrecede(other *Write) bool {
	switch {
	case w.Stage == Pruning && other.Stage == Objects:
		return true
	case w.Stage != other.Stage:
		return w.Stage < other.Stage
	default:
		return w.handling.Wave <= other.handling.Wave
	}
}
