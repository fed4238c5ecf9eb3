package rehearsal

import (
	"cmp"
	"slices"
)

// addWaves adds the writes of a deployer that goes by stage and then by wave.
func (t *Timeline) addWaves(result *Result) {
	staged := map[Stage][]*Change{}
	for _, change := range result.all() {
		stage := LateHooks
		if result.FiresEarly(change) {
			stage = EarlyHooks
		} else if change.Hook == nil || change.handling.AmongObjects {
			stage = Objects
		}
		staged[stage] = append(staged[stage], change)
	}
	t.addStage(EarlyHooks, staged[EarlyHooks])
	t.addStage(Objects, staged[Objects])
	t.addPrunes(result)
	t.addStage(LateHooks, staged[LateHooks])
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
