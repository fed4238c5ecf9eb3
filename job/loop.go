package job

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/rs/zerolog"
	"golang.org/x/sync/errgroup"

	"github.com/unsnag/unsnag/job/internal/check"
	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/plan"
	"github.com/unsnag/unsnag/job/internal/repair"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// mostWriteRounds bounds how often a run plans and writes. A second round is for what only real writes could show,
// such as the resources of a new CRD, or for objects that changed under the plan.
const mostWriteRounds = 5

// loop brings one release to where a plan finds nothing to repair: plan, wait, lock, plan again, write, plan again.
type loop struct {
	task   *task
	report *Report
	// observe starts a pass, with a snapshot that holds nothing from the last one.
	observe func() (plan.Input, *cluster.Snapshot, error)
	plan    func(context.Context, *cluster.Snapshot, plan.Input) (*plan.Plan, error)

	readOnly bool
	// keepsLock asks to end with the Lease held even if there is nothing to write.
	keepsLock bool
	// flux is set if the upgrade comes from a HelmRelease.
	flux *fluxRun

	waiter
	target   repair.Target
	snapshot *cluster.Snapshot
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
			if err = l.target.Require(ctx, l.snapshot, l.last.Repairs); err != nil || l.readOnly {
				return err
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
	if err := l.whenVacant(ctx, func() error { return l.target.Vacant(ctx) }); err != nil {
		return err
	}
	open, err := l.target.Interrupted(ctx)
	if err != nil {
		return err
	}
	if open != nil {
		input.Gate = append([]check.Check{check.Reporting(check.Interrupted(open.Run, open.Journal, open.Rest))}, input.Gate...)
	}
	l.snapshot = l.snapshot.Fork()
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

func (l *loop) lock(ctx context.Context) error {
	if l.writer != nil {
		return nil
	}
	return l.whenVacant(ctx, func() (err error) {
		l.writer, err = l.target.Lock(ctx, repair.Run{ID: l.report.Run, Command: l.report.Command})
		return err
	})
}

func (l *loop) unlock(ctx context.Context) {
	if l.writer != nil {
		l.writer.Unlock(ctx)
		l.writer = nil
	}
}

// lockForPlan takes the Lease. Another run may have had it since the plan was made, so as a rule that is made again.
// It reports whether a plan with nothing to repair is known to stand.
func (l *loop) lockForPlan(ctx context.Context) (settled bool, err error) {
	waited := l.waited
	if err = l.lock(ctx); !cluster.Refused(err, cluster.NotFound) {
		return err == nil && len(l.last.Repairs) == 0 && l.waited == waited && l.target.RecordsUnchanged(ctx, l.last.Records) == nil, err
	}
	planned, err := l.target.CreateNamespace(ctx, l.last.Repairs)
	if err == nil {
		err = l.lock(ctx)
	}
	if err == nil && planned && l.waited == waited {
		err = l.write(ctx) // a new plan would not know that the namespace was this run's repair
	}
	return false, err
}

func (l *loop) resume(ctx context.Context) error {
	if err := l.lock(ctx); err != nil {
		return err
	}
	if again, err := l.flux.imposeForJournal(ctx); again || err != nil {
		return err
	}
	resumed, err := l.writer.Resume(ctx)
	for _, open := range resumed {
		finding := check.Interrupted(open.Run, open.Journal, open.Rest)
		finding.Status = snag.StatusRepaired
		l.past = append(l.past, finding)
	}
	l.last = &plan.Plan{}
	l.show()
	return err
}

func (l *loop) write(ctx context.Context) error {
	if again, err := l.flux.impose(ctx); again || err != nil {
		return err
	}
	if l.rounds++; l.rounds > mostWriteRounds {
		return fmt.Errorf("after %d rounds of repairs there is still a fault: something may be putting it back", mostWriteRounds)
	}
	if err := l.target.Require(ctx, l.snapshot, l.last.Repairs); err != nil {
		return err
	}
	made, err := l.writer.Execute(ctx, l.last.Repairs, l.last.Records)
	if l.writer.Journalled() {
		l.report.Undo = l.undoCommand()
	}
	var repaired, rest []Finding
	for _, finding := range l.last.Findings {
		switch {
		case finding.Status == snag.StatusRepairable && (made == len(l.last.Repairs) || slices.Contains(l.last.Repairs[:made], finding.Repair)):
			finding.Status = snag.StatusRepaired
			repaired = append(repaired, finding)
		case finding.Status == snag.StatusWarning && made > 0:
			l.past = append(slices.DeleteFunc(l.past, func(old Finding) bool { return old.Message == finding.Message && old.Object == finding.Object }), finding)
		default:
			rest = append(rest, finding)
		}
	}
	l.past, l.last.Findings = append(l.past, repaired...), rest
	l.show()
	l.writer.Announce(ctx, repaired)
	if changed, ok := errors.AsType[*repair.ChangedError](err); ok && ctx.Err() == nil {
		if l.rounds == mostWriteRounds {
			return snag.Busyf("%w", changed)
		}
		zerolog.Ctx(ctx).Info().Str("object", changed.Object.String()).Msg("it changed under the plan, which is made again")
		return nil
	}
	return err
}

func (l *loop) undoCommand() string {
	command := fmt.Sprintf("unsnag undo %s -n %s --run %s", l.target.Release.Name, l.target.Release.StorageNamespace, l.report.Run)
	if context := l.task.config.Cluster.Context; context != "" {
		command += fmt.Sprintf(" --kube-context %q", context)
	}
	return command
}
