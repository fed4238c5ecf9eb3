package job

import (
	"cmp"
	"context"

	"github.com/unsnag/unsnag/job/internal/plan"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// Plan gives the report and the outcome of Fix, and writes nothing.
func Plan(ctx context.Context, config Config) *Report {
	return perform(ctx, "plan", config, func(ctx context.Context, j *task) error {
		l := newLoop(j, j.report)
		l.readOnly = true
		return l.prepareUpgrade(ctx)
	})
}

// Fix repairs what would make the upgrade fail or go wrong. If one fault blocks, it writes nothing.
// When ctx ends, it finishes the repair in hand.
func Fix(ctx context.Context, config Config) *Report {
	return perform(ctx, "fix", config, func(ctx context.Context, j *task) error {
		l := newLoop(j, j.report)
		defer l.unlock(ctx)
		return l.prepareUpgrade(ctx)
	})
}

// Run is Fix followed by deploy, which is called with the release's Lease held if the upgrade may go ahead.
// Its context ends only if the Lease is lost: neither ctx nor the deadline stops a deployment. Its error is logged,
// and leaves the report alone.
func Run(ctx context.Context, config Config, deploy func(held context.Context) error) *Report {
	return perform(ctx, "run", config, func(ctx context.Context, j *task) error {
		l := newLoop(j, j.report)
		l.keepsLock = true
		defer l.unlock(ctx)
		if err := l.prepareUpgrade(ctx); err != nil || j.report.Count(snag.StatusBlocked) > 0 {
			return err
		}
		held, err := l.writer.Deploying(ctx, l.last.Records)
		if err != nil {
			return err
		}
		j.log.Info().Msg("starting Helm")
		if err := deploy(held); err != nil {
			j.log.Error().Err(err).AnErr("cause", context.Cause(held)).Msg("Helm failed")
		}
		return nil
	})
}

// prepareUpgrade brings the release to where its deployer can go ahead.
func (l *loop) prepareUpgrade(ctx context.Context) error {
	c := l.task.config
	if err := cmp.Or(c.Flux.Validate(), c.ArgoCD.Validate()); err != nil {
		return err
	}
	l.plan = plan.Make
	switch {
	case c.ArgoCD.Given() || c.Deployer == ArgoCD && !c.Flux.Given():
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
