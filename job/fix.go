package job

import (
	"cmp"
	"context"

	"github.com/unsnag/unsnag/job/internal/plan"
)

// Plan gives the report and the outcome of Fix, and writes nothing.
func Plan(ctx context.Context, config Config) *Report {
	return perform(ctx, "plan", config, func(ctx context.Context, j *task) error {
		l := newLoop(j, j.report)
		l.readOnly = true
		return l.prepareAndAdvise(ctx)
	})
}

// Fix repairs what would make the operation fail or go wrong. If one fault blocks, it writes nothing.
// When ctx ends, it finishes the repair in hand.
func Fix(ctx context.Context, config Config) *Report {
	return perform(ctx, "fix", config, func(ctx context.Context, j *task) error {
		l := newLoop(j, j.report)
		defer l.unlock(ctx)
		return l.prepareAndAdvise(ctx)
	})
}

// prepareAndAdvise is for a command that leaves it to somebody else to run the deployer.
func (l *loop) prepareAndAdvise(ctx context.Context) error {
	if err := l.prepareUpgrade(ctx); err != nil {
		return err
	}
	if l.report.Revision != 0 && l.report.Count(StatusBlocked) == 0 {
		l.report.Next = []Advice{l.task.config.rollBack(l.report.Revision)}
	}
	return nil
}

// prepareUpgrade brings the release to where its deployer can go ahead.
func (l *loop) prepareUpgrade(ctx context.Context) error {
	c := l.task.config
	if err := cmp.Or(c.checkOperation(), c.Flux.Validate(), c.ArgoCD.Validate()); err != nil {
		return err
	}
	l.plan = plan.Make
	syncs := profileOf(c.Deployer, c, l.task.findHelm).Tracker != nil
	switch {
	case c.ArgoCD.Given(), syncs && !c.Flux.Given():
		l.follow(l.task.fromSync)
	case c.Flux.Given():
		if proceed, err := l.followHelmRelease(ctx); err != nil || !proceed {
			return err
		}
	default:
		l.follow(l.task.fromFlags)
	}
	return l.converge(ctx)
}
