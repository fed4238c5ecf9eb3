package job

import (
	"context"

	"github.com/unsnag/unsnag/job/internal/plan"
	"github.com/unsnag/unsnag/job/internal/record"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/source"
	"github.com/unsnag/unsnag/job/internal/world"
)

// Plan gives the report and the outcome of Fix, and writes nothing.
func Plan(ctx context.Context, config Config) *Report {
	return perform(ctx, "plan", config, func(ctx context.Context, j *task) error {
		l := j.upgradeLoop(ctx)
		l.readOnly = true
		return l.prepareUpgrade(ctx)
	})
}

// Fix repairs what would make the upgrade fail or go wrong. If one fault blocks, it writes nothing.
// When ctx ends, it finishes the repair in hand.
func Fix(ctx context.Context, config Config) *Report {
	return perform(ctx, "fix", config, func(ctx context.Context, j *task) error {
		l := j.upgradeLoop(ctx)
		defer l.unlock(ctx)
		return l.prepareUpgrade(ctx)
	})
}

// Run is Fix followed by deploy, which is called with the release's Lease held if the upgrade may go ahead.
// Its context ends only if the Lease is lost: neither ctx nor the deadline stops a deployment. Its error is logged,
// and leaves the report alone.
func Run(ctx context.Context, config Config, deploy func(held context.Context) error) *Report {
	return perform(ctx, "run", config, func(ctx context.Context, j *task) error {
		l := j.upgradeLoop(ctx)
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

// upgradeLoop returns the loop for the upgrade that the config describes.
func (j *task) upgradeLoop(ctx context.Context) *loop {
	input := j.common // the chart is fetched once, for all passes
	return &loop{task: j, report: j.report, plan: plan.Make, observe: func() (_ plan.Input, _ *world.World, err error) {
		snapshot := world.New(ctx, input.Client.Reader)
		if input.Incoming == nil {
			input, err = j.fromFlags(ctx, snapshot)
		}
		j.report.Deployer = input.Deployer
		return j.complete(input), snapshot, err
	}}
}

// fromFlags settles the deployer, and fetches the chart and the values.
func (j *task) fromFlags(ctx context.Context, snapshot *world.World) (input plan.Input, err error) {
	c := j.config
	if input = j.common; c.Release == "" || c.Chart.Ref == "" {
		return input, snag.Invalidf("a release and a chart are needed")
	}
	if input.Deployer == "" {
		if input.Deployer, err = likelyDeployer(ctx, record.NewStore(snapshot, input.Driver, input.Release)); err != nil {
			return input, err
		}
	}
	if input.Deployer == ArgoCD && !c.ArgoCD.NoPrune {
		if input.App = c.ArgoCD.App; input.App == "" {
			input.App = c.Release
		}
	}
	input.Incoming, err = source.Load(ctx, input.Deployer, c.Chart, c.Values, c.PostRender)
	return input, err
}
