package job

import (
	"context"
	"slices"

	"github.com/unsnag/unsnag/job/internal/checks"
	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/deployer/flux"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/world"
)

// FluxOptions name a HelmRelease, from which release, chart and values are then taken.
type FluxOptions = flux.Options

// helmRelease takes the upgrade from a HelmRelease, anew for each plan.
type helmRelease struct {
	task   *task
	reader *flux.Reader
	guard  *flux.Guard
}

// followHelmRelease sets the loop up for the upgrade that Flux will run. It reports whether there is anything to do.
func (l *loop) followHelmRelease(ctx context.Context) (proceed bool, err error) {
	j := l.task
	from, err := j.helmRelease()
	if err != nil {
		return false, err
	}
	l.observe, l.guard, j.report.Deployer = from.observe, from.guard, Flux

	var h *flux.HelmRelease
	if h, l.seen, err = from.read(ctx); err != nil {
		return false, err
	}
	if !l.readOnly && from.guard.Inherit() {
		return true, l.lock(ctx) // while the run that suspended it lives, that has the Lease
	}
	needsHelp := h.SuspendedByUs() || h.Failed() && !h.Suspended()
	if j.config.Flux.OnlyFailed && !needsHelp {
		j.log.Info().Stringer("object", h.Ref).Msg("it has not failed, or is suspended, so --only-failed leaves it alone")
		return false, nil
	}
	return true, nil
}

func (j *task) helmRelease() (*helmRelease, error) {
	if err := j.config.fitsFlux(); err != nil {
		return nil, err
	}
	reader, err := flux.NewReader(j.client, j.config.Namespace, j.config.Flux, j.config.Chart)
	if err != nil {
		return nil, err
	}
	if busy := flux.CodeBusy.Code; j.common.Skips.Covers(busy, reader.Ref) {
		return nil, snag.Invalidf("--skip %s: waiting for Flux cannot be skipped; --max-wait and --stale-after bound it", busy)
	}
	return &helmRelease{task: j, reader: reader, guard: flux.NewGuard(reader, j.common.Skips)}, nil
}

// fitsFlux refuses the inputs that Flux would not get.
func (c Config) fitsFlux() error {
	if !slices.Contains([]Deployer{"", Flux}, c.Deployer) {
		return snag.Invalidf("a HelmRelease is deployed by Flux: --deployer %s does not fit it", c.Deployer)
	}
	if c.Release != "" || c.describesChart() {
		return snag.Invalidf("the HelmRelease gives the release, the chart, the values and the post-renderers: " +
			"leave out the arguments and flags for those")
	}
	return nil
}

// read reads the HelmRelease. The observation has its release and its credentials, and no chart yet.
func (r *helmRelease) read(ctx context.Context) (*flux.HelmRelease, observation, error) {
	h, err := r.guard.Read(ctx)
	if err != nil {
		return nil, observation{}, err
	}
	input := r.task.common
	input.Release, input.Driver = h.Release(), cluster.Secrets
	r.task.name(input.Release.Name, input.Release.Namespace)
	client, err := r.reader.Client(h)
	return h, r.task.observation(input, client, nil), err
}

func (r *helmRelease) observe(ctx context.Context) (observation, error) {
	h, seen, err := r.read(ctx)
	if err != nil {
		return seen, err
	}
	input, client := seen.Input, seen.target.Client
	view := world.New(ctx, client.Reader)
	if input.Upgrade, err = r.reader.Upgrade(ctx, h, client); err != nil {
		return seen, err
	}
	input.Flags.EnableDNS = r.task.config.Helm.EnableDNS
	input.Checks = slices.Concat(checks.Upgrade, r.guard.Checks())
	return r.task.observation(input, client, view), nil
}
