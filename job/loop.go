package job

import (
	"context"
	"errors"
	"fmt"

	"github.com/unsnag/unsnag/job/internal/plan"
	"github.com/unsnag/unsnag/job/internal/repair"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/world"
)

// state is where a release stands after a look at it. Each has one action in loop.act.
type state int

const (
	// interrupted: another run has left a repair half made.
	interrupted state = iota
	// blocked: a fault has no repair, or one lacks consent.
	blocked
	// waiting: something else is at work on the release.
	waiting
	// ready: the deployer can go ahead.
	ready
	// foreseen: there are repairs, and the run may only plan.
	foreseen
	// unlocked: the run needs the Lease and does not hold it.
	unlocked
	// unguarded: there are repairs, and the deployer could interfere with them.
	unguarded
	// repairable: there are repairs, and nothing is in their way.
	repairable
)

// loop brings one release to where a plan finds nothing to repair.
type loop struct {
	task   *task
	report *Report
	// observe starts a look, with a world that holds nothing from the last one.
	observe func(context.Context) (observation, error)
	plan    func(context.Context, *world.World, plan.Input) (*plan.Plan, error)
	guard   guard

	readOnly bool
	// keepsLock asks to end with the Lease held even if there is nothing to write.
	keepsLock bool

	waiter
	seen   observation
	last   *plan.Plan
	writer *repair.Writer
	// past holds the findings of earlier plans that the report keeps: what was repaired, and what came with it.
	past   []Finding
	rounds int
}

// observation is what a plan starts from.
type observation struct {
	plan.Input

	// target is where repairs are written, with the deployer's rights.
	target repair.Target
	world  *world.World
	// journals is how those stood before anything else was read.
	journals repair.Glance
}

func newLoop(j *task, report *Report) *loop {
	return &loop{task: j, report: report, guard: noGuard{}, waiter: waiter{limit: j.config.MaxWait}, last: &plan.Plan{}}
}

// converge returns nil when the report has the verdict. Whatever an action changes, the next look plans anew.
func (l *loop) converge(ctx context.Context) (err error) {
	defer func() { err = errors.Join(err, l.lowerGuard(ctx)) }()
	for {
		now, err := l.look(ctx)
		if err != nil {
			return err
		}
		if done, err := l.act(ctx, now); done || err != nil {
			return err
		}
	}
}

// look makes a plan, and says what that means.
func (l *loop) look(ctx context.Context) (state, error) {
	journalOpen, err := l.replan(ctx)
	if journalOpen {
		return interrupted, nil // even a failed plan must not keep a deleted workload from coming back
	}
	if err != nil {
		return 0, err
	}
	hasRepairs := len(l.last.Repairs) > 0
	needsLock := l.writer == nil && (hasRepairs || l.keepsLock)
	switch {
	case l.last.First(snag.StatusBlocked) != nil:
		return blocked, nil
	case l.last.First(snag.StatusWaiting) != nil:
		return waiting, nil
	case hasRepairs && l.readOnly:
		return foreseen, nil
	case needsLock:
		return unlocked, nil
	case !hasRepairs:
		return ready, nil
	case l.guard.Due():
		return unguarded, nil
	default:
		return repairable, nil
	}
}

// act takes the state's action, and reports whether the run is over.
func (l *loop) act(ctx context.Context, now state) (done bool, err error) {
	switch now {
	case interrupted:
		return false, l.finishInterrupted(ctx)
	case blocked:
		return true, l.explainLateBlock()
	case waiting:
		return false, l.standBack(ctx)
	case foreseen:
		return true, l.proveWritable(ctx)
	case unlocked:
		return l.lockForPlan(ctx)
	case unguarded:
		return false, l.raiseGuard(ctx)
	case repairable:
		return false, l.writeIfAllowed(ctx)
	default:
		return true, nil
	}
}

// explainLateBlock makes an error of a block that follows writes, since exit code 3 promises that there were none.
func (l *loop) explainLateBlock() error {
	if l.report.Undo != "" && l.last.First(snag.StatusBlocked).Code == snag.CodeNotReviewed {
		return errLateDifference
	}
	if l.report.Undo != "" {
		return fmt.Errorf("the repairs are made, and the rehearsal after them shows that the %s would still fail",
			l.seen.Operation.Name())
	}
	return nil
}

// standBack lets go of the release, so that whatever is at work on it can finish, and pauses.
func (l *loop) standBack(ctx context.Context) error {
	if err := l.lowerGuard(ctx); err != nil {
		return err
	}
	l.unlock(ctx)
	return l.waitFor(ctx, *l.last.First(snag.StatusWaiting))
}

// proveWritable makes a plan end as fix would, short of writing.
func (l *loop) proveWritable(ctx context.Context) error {
	if err := l.requireRights(ctx); err != nil {
		return err
	}
	if err := l.seen.target.TryJournal(ctx); err != nil {
		return err
	}
	return l.awaitVacancy(ctx)
}
