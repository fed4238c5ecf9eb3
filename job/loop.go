package job

import (
	"context"
	"errors"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/unsnag/unsnag/job/internal/check"
	"github.com/unsnag/unsnag/job/internal/plan"
	"github.com/unsnag/unsnag/job/internal/repair"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/world"
)

// loop brings one release to where a plan finds nothing to repair: plan, wait, lock, plan again, write, plan again.
type loop struct {
	task   *task
	report *Report
	// observe starts a pass, with a snapshot that holds nothing from the last one.
	observe func() (plan.Input, *world.World, error)
	plan    func(context.Context, *world.World, plan.Input) (*plan.Plan, error)

	readOnly bool
	// keepsLock asks to end with the Lease held even if there is nothing to write.
	keepsLock bool
	// flux is set if the upgrade comes from a HelmRelease.
	flux *fluxRun

	waiter
	target   repair.Target
	snapshot *world.World
	last     *plan.Plan
	writer   *repair.Writer
	// past holds the findings of earlier passes that the report keeps: what was repaired, and the warnings that came with it.
	past   []Finding
	rounds int
}

// converge returns nil when the report has the verdict.
func (l *loop) converge(ctx context.Context) error {
	l.limit = l.task.config.MaxWait
	for {
		interrupted, err := l.pass(ctx)
		switch {
		case interrupted:
			err = l.resume(ctx)
		case err != nil:
		case l.last.First(snag.StatusBlocked) != nil:
			return l.blocked()
		case l.last.First(snag.StatusWaiting) != nil:
			if err = l.flux.lift(ctx); err == nil {
				l.unlock(ctx)
				err = l.waitFor(ctx, *l.last.First(snag.StatusWaiting))
			}
		case len(l.last.Repairs) == 0 && (l.writer != nil || !l.keepsLock):
			return nil
		case l.writer != nil:
			err = l.write(ctx)
		default:
			if err = l.target.Require(ctx, l.snapshot, l.last.Repairs); err != nil {
				return err
			}
			if l.readOnly {
				return l.awaitVacancy(ctx) // as fix would
			}
			var settled bool
			if settled, err = l.lockForPlan(ctx); settled {
				return nil
			}
		}
		if err != nil {
			return err
		}
	}
}

// pass makes a plan. It reports instead whether another run's open journal must be dealt with first.
func (l *loop) pass(ctx context.Context) (interrupted bool, err error) {
	input, snapshot, err := l.observe()
	l.target, l.snapshot = l.task.target(input), snapshot
	if err != nil {
		// A chart that cannot be fetched must not keep a deleted workload from coming back.
		if !l.readOnly && input.Client != nil && input.Release.Name != "" {
			interrupted, _ = l.target.HasOpenJournal(ctx) // the first error is the one to report
		}
		return interrupted, err
	}
	var journal errgroup.Group
	journal.Go(func() (err error) {
		interrupted, err = l.target.HasOpenJournal(ctx)
		return err
	})
	l.last, err = l.plan(ctx, snapshot, input)
	if failed := journal.Wait(); failed != nil && err == nil {
		err = failed
	}
	if interrupted && l.readOnly {
		interrupted, err = false, l.planAfterInterruption(ctx, input)
	}
	if !interrupted {
		if err == nil {
			err = l.flux.amend(ctx)
		}
		l.show()
	}
	return interrupted, err
}

// planAfterInterruption plans as fix will, once that has finished the interrupted repair.
func (l *loop) planAfterInterruption(ctx context.Context, input plan.Input) error {
	l.last = &plan.Plan{}
	if err := l.awaitVacancy(ctx); err != nil {
		return err
	}
	open, err := l.target.Interrupted(ctx)
	if err != nil {
		return err
	}
	if open != nil {
		input.Gate = append([]check.Check{check.Reporting(check.Interrupted(open.Run, open.Journal, open.Rest))}, input.Gate...)
	}
	l.snapshot = l.snapshot.Unread()
	l.last, err = l.plan(ctx, l.snapshot, input)
	return err
}

// show puts the last plan into the report, after what earlier passes did.
func (l *loop) show() {
	findings := slices.DeleteFunc(slices.Clone(l.past), func(old Finding) bool {
		return old.Status != snag.StatusRepaired &&
			slices.ContainsFunc(l.last.Findings, func(found Finding) bool { return found.Code == old.Code && found.Object == old.Object })
	})
	l.report.Findings = append(append([]Finding{}, findings...), l.last.Findings...)
	l.report.Chart, l.report.Upgrade = l.last.Chart, l.last.Upgrade
}

func (l *loop) blocked() error {
	if l.report.Undo != "" {
		return errors.New("the repairs are made, and the rehearsal after them shows that the upgrade would still fail")
	}
	return nil
}
