package harm

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/pick"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/workload"
	"github.com/unsnag/unsnag/job/internal/world"
)

// move is a workload before and after. A nil side stands for none.
type move struct {
	ref           snag.Ref
	before, after fields.Object
	// attempted is when a failed revision created the workload, if one did. It is then still a newcomer.
	attempted time.Time
	reinstall bool
}

func (m move) isNewcomer() bool { return m.after != nil && (m.before == nil || !m.attempted.IsZero()) }

func (m move) claim(name string) snag.Ref { return snag.ClaimRef(m.ref.Namespace, name) }

// abandonedClaims finds the bound claims that a workload uses now and that none will use afterwards.
func (f *future) abandonedClaims(ctx context.Context) error {
	if f.Operation == snag.Uninstalling {
		return nil // nothing goes on without them
	}
	moves, err := f.moves(ctx)
	if err != nil {
		return err
	}
	usedAfter := map[snag.Ref]bool{}
	for _, m := range moves {
		for _, name := range workload.AllStorage(m.after) {
			usedAfter[m.claim(name)] = true
		}
	}
	// What a Job mounts is no state of its own.
	moves = pick.Without(moves, func(m move) bool { return m.ref.Is(snag.Job, snag.CronJob) })
	for _, m := range moves {
		for _, name := range workload.AllStorage(m.before) {
			if usedAfter[m.claim(name)] || workload.MakesClaim(m.after, name) {
				continue
			}
			if err := f.abandon(ctx, m, m.claim(name), moves); err != nil && !world.Unseen(err) {
				return err
			}
		}
	}
	return nil
}

func (f *future) moves(ctx context.Context) ([]move, error) {
	var moves []move
	for _, w := range f.writes {
		if w.Hook == nil && workload.PodSpec(w.Ref) != nil {
			moves = append(moves, move{ref: w.Ref, before: w.now, after: w.Outcome()})
		}
	}
	for _, deleted := range f.deletions {
		if workload.PodSpec(deleted.ref) != nil && !f.returns(deleted.ref.Key()) {
			moves = append(moves, move{ref: deleted.ref, before: deleted.live, reinstall: deleted.reinstall})
		}
	}
	attempts, err := f.failedAttempts(ctx)
	for at, m := range moves {
		moves[at].attempted = attempts[m.ref.Key()]
	}
	return moves, err
}

// failedAttempts returns the objects that only the revisions after the last good one hold, each with when the first
// of those began.
func (f *future) failedAttempts(ctx context.Context) (map[snag.Key]time.Time, error) {
	attempts := map[snag.Key]time.Time{}
	applied := f.History.Applied()
	if len(applied) < 2 || !applied[0].Sound() || !applied[0].Payload.Succeeded() {
		return attempts, nil
	}
	for at, stored := range slices.Backward(applied) {
		docs, err := f.Documents(ctx, stored)
		if err != nil {
			return nil, err
		}
		for key := range snag.KeysOf(docs) {
			// A planned revision has no time yet.
			attempts[key] = cmp.Or(stored.Object.GetCreationTimestamp().Time, f.World.Now())
			if at == 0 {
				delete(attempts, key)
			}
		}
	}
	return attempts, nil
}

func (f *future) abandon(ctx context.Context, m move, claim snag.Ref, moves []move) error {
	live, err := f.now(ctx, claim, claimsQuestion)
	// Under a new name or namespace a StatefulSet makes new claims. So its old and new documents show the loss even if
	// the job may not read the claim.
	leavesIt := m.after == nil && workload.MakesClaim(m.before, claim.Name)
	evident := world.Unseen(err) && leavesIt && hasHeirLike(m, moves)
	if !evident && !workload.Bound(live) {
		return err
	}
	fate, err := f.fateOf(ctx, m, moves)
	if err != nil {
		return err
	}
	lost := loss{
		object: claim, cause: m.ref,
		message: fmt.Sprintf("It holds the data of %s, and %s.", m.ref, fate),
		remedy:  "Point the chart at the existing claim, or keep the old names.",
	}
	if fate == "" {
		lost.warning, lost.remedy = CodeDataLoss, ""
		lost.message = fmt.Sprintf("%s stops using it, and nothing else will.", m.ref)
	}
	f.lose(lost)
	return nil
}

// hasHeirLike reports whether a new StatefulSet has a claim template of the same name as a dropped one's.
func hasHeirLike(dropped move, moves []move) bool {
	for _, heir := range pick.Where(moves, move.isNewcomer) {
		for _, template := range workload.ClaimTemplates.Items(heir.after) {
			if workload.MakesClaim(dropped.before, workload.ClaimName(template, dropped.before, 0)) {
				return true
			}
		}
	}
	return false
}

// fateOf says how a workload goes on without its data, or returns "" if it does not. It goes on under its own name or,
// if it is dropped, perhaps as one that is new, in any namespace.
func (f *future) fateOf(ctx context.Context, m move, moves []move) (string, error) {
	heirs := []move{m}
	if m.after == nil {
		heirs = pick.Where(moves, move.isNewcomer)
	}
	for _, heir := range heirs {
		for _, name := range workload.Storage(heir.after) {
			if fate, err := f.startsAnew(ctx, heir, name, moves); err != nil || fate != "" {
				return fate, err
			}
		}
	}
	switch {
	case m.reinstall:
		return "nothing in the new release uses it", nil
	case m.after != nil && len(workload.Storage(m.after)) < len(workload.Storage(m.before)):
		return m.ref.String() + " would go on without it", nil
	default:
		return "", nil
	}
}

// startsAnew says how the heir's claim of that name lacks the old data, or returns "".
func (f *future) startsAnew(ctx context.Context, heir move, name string, moves []move) (string, error) {
	claim := heir.claim(name)
	usedBefore := slices.ContainsFunc(moves, func(m move) bool {
		mounted := m.ref.Namespace == claim.Namespace && slices.Contains(workload.AllStorage(m.before), name)
		return mounted && !m.isNewcomer()
	})
	if usedBefore {
		return "", nil
	}
	existing, err := f.now(ctx, claim, claimsQuestion)
	switch {
	case err != nil && !world.Unseen(err):
		return "", err
	case !workload.Bound(existing):
		return fmt.Sprintf("%s would start on the new, empty claim %s", heir.ref, name), nil
	case !heir.attempted.IsZero() && !existing.GetCreationTimestamp().Time.Before(heir.attempted):
		return fmt.Sprintf("%s would go on with the claim %s, which a failed upgrade created", heir.ref, name), nil
	default:
		return "", nil
	}
}
