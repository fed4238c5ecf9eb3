package job

import (
	"context"
	"fmt"

	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/plan"
	"github.com/unsnag/unsnag/job/internal/repair"
	"github.com/unsnag/unsnag/job/internal/snag"
)

var codeInterrupted = &snag.Explanation{
	Code:     "interrupted-run",
	Title:    "An earlier run stopped in the middle of a repair",
	Symptoms: []string{"No error: an object is missing, or its pods have no owner, after unsnag was killed."},
	Cause: "The run's journal is still open. Its process was killed or lost the API server, or it still holds the " +
		"release's Lease.",
	Repair: "unsnag waits for the Lease, and finishes that repair before it plans anything, even if the chart has " +
		"changed. To go back instead, run `unsnag undo`.",
}

// finishInterrupted finishes the repairs that other runs left in hand.
func (l *loop) finishInterrupted(ctx context.Context) error {
	if err := l.lock(ctx); err != nil {
		return err
	}
	if l.guard.Due() {
		return l.guardInterrupted(ctx)
	}
	resumed, err := l.writer.Resume(ctx)
	for _, open := range resumed {
		found := interruption(open)
		l.past = append(l.past, Finding{
			Code: found.Code.Code, Status: snag.StatusRepaired, Object: found.Object, Message: found.Message, Repair: found.Repair,
		})
	}
	l.last = &plan.Plan{}
	l.show()
	return err
}

// guardInterrupted raises the guard for the repair of another run, once the deployer is idle.
func (l *loop) guardInterrupted(ctx context.Context) error {
	// The journal may have been that of the run whose Lease this one has waited for.
	if open, err := l.seen.target.HasOpenJournal(ctx); err != nil || !open {
		return err
	}
	if l.last.Gated {
		l.show()
		return l.standBack(ctx)
	}
	return l.guard.Raise(ctx, l.writer, l.seen.StaleAfter, true)
}

// planAfterInterruption plans as fix will, once that has finished the interrupted repair.
func (l *loop) planAfterInterruption(ctx context.Context) error {
	l.last = &plan.Plan{}
	if err := l.awaitVacancy(ctx); err != nil {
		return err
	}
	open, err := l.seen.target.Interrupted(ctx)
	if err != nil {
		return err
	}
	if open != nil {
		l.seen.Checks = append([]*diagnose.Check{interruptedRun(open)}, l.seen.Checks...)
	}
	l.seen.world = l.seen.world.Unread()
	l.last, err = l.plan(ctx, l.seen.world, l.seen.Input)
	return err
}

// interruptedRun returns the check that lays the rest of an interrupted repair over the world.
func interruptedRun(open *repair.Interruption) *diagnose.Check {
	return &diagnose.Check{
		Name: "interrupted-run", Codes: []*snag.Explanation{codeInterrupted}, Phase: diagnose.Gate,
		Run: func(_ context.Context, p *diagnose.Pass) error {
			p.Report(interruption(open))
			return nil
		},
	}
}

func interruption(open *repair.Interruption) diagnose.Finding {
	return diagnose.Finding{
		Code: codeInterrupted, Object: open.Journal, Repair: open.Rest,
		Message: fmt.Sprintf("Run %s stopped before it had finished.", open.Run),
	}
}
