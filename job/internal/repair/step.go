package repair

import (
	"reflect"
	"slices"

	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/owners"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/world"
)

// progress is what the live object says about a step. Reading it there, and not in the journal, makes every step safe
// to repeat after a kill or a lost reply.
type progress int

const (
	pending progress = iota
	done
	changed // the object is neither as the step expects it nor as it leaves it
)

func progressOf(step snag.Step, live fields.Object) progress {
	state := strictProgressOf(step, live)
	if state == changed && step.Dependent {
		return done // its controller has replaced or removed it
	}
	if state == pending && step.Exact && !asJudged(step.Before, live) {
		return changed
	}
	return state
}

// asJudged reports whether an object is still the one that a plan has seen. A journal may hold only its metadata, and
// then any write since counts as a change.
func asJudged(before, live fields.Object) bool {
	if before.GetUID() == "" {
		return true // the same run has created it
	}
	if before.GetResourceVersion() == live.GetResourceVersion() {
		return true
	}
	return sameSubstance(before, live) && reflect.DeepEqual(before.GetOwnerReferences(), live.GetOwnerReferences())
}

func strictProgressOf(step snag.Step, live fields.Object) progress {
	switch {
	case creates(step):
		return progressOfCreate(step, live)
	case step.Op == snag.OpDelete:
		return progressOfDelete(step, live)
	case step.Op == snag.OpEvict:
		return doneIf(isGoing(step.Before, live))
	case step.Op == snag.OpOwn && step.Before == nil:
		return doneIf(!slices.Contains(fields.OwnersOf(live).Managers(), snag.CreatingManager))
	case live == nil || replaced(step.Before, live):
		return changed
	case step.Op == snag.OpOwn:
		return doneIf(fields.SameOwners(fields.OwnersOf(live), fields.OwnersOf(world.Advance(live, step))))
	case step.Op == snag.OpPatch:
		return progressOfPatch(step, live)
	default:
		return pending // repeating it changes nothing
	}
}

func doneIf(condition bool) progress {
	if condition {
		return done
	}
	return pending
}

func creates(step snag.Step) bool {
	return step.Op == snag.OpCreate || step.Op == snag.OpApply && step.Before == nil
}

// replaced reports whether the live object is another one of the same name. A planned object has no UID to tell by.
func replaced(before, live fields.Object) bool {
	return before != nil && before.GetUID() != "" && before.GetUID() != live.GetUID()
}

func progressOfCreate(step snag.Step, live fields.Object) progress {
	switch {
	case live == nil || live.GetDeletionTimestamp() != nil:
		return pending
	case slices.Contains(fields.OwnersOf(live).Managers(), snag.CreatingManager):
		return done
	case len(fields.Unmet(owners.WithoutNotes(step.After), live)) == 0:
		return done
	default:
		return changed
	}
}

// isGoing reports whether an object has been deleted, whether or not it is gone yet.
func isGoing(before, live fields.Object) bool {
	return live == nil || replaced(before, live) || live.GetDeletionTimestamp() != nil
}

func progressOfDelete(step snag.Step, live fields.Object) progress {
	switch {
	case isGoing(step.Before, live):
		return done
	case !step.Loose && !sameSubstance(step.Before, live):
		return changed // the journal would not hold what is deleted
	default:
		return pending
	}
}

func progressOfPatch(step snag.Step, live fields.Object) progress {
	state := done
	for _, path := range fields.Differing(step.Before, step.After) {
		switch {
		case path.Same(live, step.After):
		case path.Same(live, step.Before) || step.Subresource != "":
			state = pending
		default:
			return changed
		}
	}
	return state
}
