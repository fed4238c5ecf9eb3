package plan

import (
	"slices"

	"github.com/unsnag/unsnag/job/internal/record"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// deletesLast moves to the end the repairs that delete a live object, and the later ones that build on them.
func deletesLast(repairs []*snag.Repair) []*snag.Repair {
	var early, late []*snag.Repair
	postponed := map[snag.Key]bool{}
	mustWait := func(step snag.Step) bool {
		removes := step.Op == snag.OpDelete || step.Op == snag.OpEvict
		return removes && !record.IsObjectOf(step) || postponed[step.Object.Key()]
	}
	// The first object to leave a release takes the others out of its records.
	leftLate := map[snag.Storage]bool{}
	for _, made := range repairs {
		followsLate := made.Leaves != nil && leftLate[made.Leaves.From]
		if !followsLate && !slices.ContainsFunc(made.Steps, mustWait) {
			early = append(early, made)
			continue
		}
		if made.Leaves != nil {
			leftLate[made.Leaves.From] = true
		}
		late = append(late, made)
		for _, step := range made.Steps {
			postponed[step.Object.Key()] = true
		}
	}
	return append(early, late...)
}

// protectionsFirst moves to the start the repairs that guard against others, so that a run which is killed between
// the two leaves no danger behind. One that builds on an earlier repair stays where it is.
func protectionsFirst(repairs []*snag.Repair) []*snag.Repair {
	var first, rest []*snag.Repair
	written := map[snag.Key]bool{}
	for _, made := range repairs {
		buildsOn := slices.ContainsFunc(made.Steps, func(step snag.Step) bool { return written[step.Object.Key()] })
		if made.Protects && !buildsOn {
			first = append(first, made)
			continue
		}
		rest = append(rest, made)
		for _, step := range made.Steps {
			written[step.Object.Key()] = true
		}
	}
	return append(first, rest...)
}
