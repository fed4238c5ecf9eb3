package job

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/unsnag/unsnag/job/internal/check"
	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/flux"
	"github.com/unsnag/unsnag/job/internal/plan"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/world"
)

// FluxOptions name a HelmRelease, from which release, chart and values are then taken.
type FluxOptions = flux.Options

// fluxRun is a loop's dealings with a HelmRelease. That is suspended from before the first repair until after the last
// rehearsal, so that Flux neither undoes a repair nor starts on a half-repaired release. For any other deployer it is nil.
type fluxRun struct {
	*loop

	reader *flux.Reader
	// release is the latest reading.
	release *flux.HelmRelease
	// inherited says that an earlier run left the HelmRelease suspended, or a repair unfinished.
	inherited bool
	// suspension is the finding for the suspension that this run has to lift, if there is one.
	suspension *Finding
	// attempts counts the suspensions since the last wait.
	attempts   int
	staleAfter time.Duration
}

// prepareUpgrade brings the release to where its deployer can go ahead.
func (l *loop) prepareUpgrade(ctx context.Context) (err error) {
	j := l.task
	if err := j.config.Flux.Validate(); err != nil {
		return err
	}
	if !j.config.Flux.Given() {
		return l.converge(ctx)
	}
	if err := j.config.fitsFlux(); err != nil {
		return err
	}
	f := &fluxRun{loop: l}
	if f.reader, err = flux.NewReader(j.client, j.config.Namespace, j.config.Flux, j.config.Chart); err != nil {
		return err
	}
	if j.common.Skips.Covers(check.CodeFluxBusy, f.reader.Ref) {
		return snag.Invalidf("--skip %s: waiting for Flux cannot be skipped; --max-wait and --stale-after bound it", check.CodeFluxBusy)
	}
	l.flux, l.limit, j.report.Deployer = f, j.config.MaxWait, Flux
	l.observe = func() (plan.Input, *world.World, error) { return f.observeUpgrade(ctx) }
	if proceed, err := f.begin(ctx); err != nil || !proceed {
		return err
	}
	defer func() { err = errors.Join(err, f.lift(ctx)) }()
	return l.converge(ctx)
}

// fitsFlux refuses the inputs that Flux would not get.
func (c Config) fitsFlux() error {
	if c.Deployer != "" && c.Deployer != Flux {
		return snag.Invalidf("a HelmRelease is deployed by Flux: --deployer %s does not fit it", c.Deployer)
	}
	given := len(c.Values.Files) + len(c.Values.Set) + len(c.Values.SetString) + len(c.Values.SetFile) + len(c.Values.SetJSON) + len(c.Values.SetLiteral)
	if given > 0 || c.Release+c.Chart.Ref+c.Chart.Repo+c.Chart.Version+c.PostRender.Name != "" {
		return snag.Invalidf("the HelmRelease gives the release, the chart, the values and the post-renderers: leave out the arguments and flags for those")
	}
	return nil
}

// begin takes over the suspension of a run that was killed, and reports whether there is anything to do.
func (f *fluxRun) begin(ctx context.Context) (proceed bool, err error) {
	input, err := f.read(ctx)
	if err != nil {
		return false, err
	}
	if f.release.SuspendedByUs() && !f.readOnly {
		// While its run lives, that has the Lease.
		f.target, f.suspension, f.inherited = f.task.target(input), new(check.FluxRetry(f.release)), true
		return true, f.lock(ctx)
	}
	if f.task.config.Flux.OnlyFailed && !f.release.SuspendedByUs() && (!f.release.Failed() || f.release.Suspended()) {
		f.task.log.Info().Str("object", f.release.Ref.String()).Msg("it has not failed, or is suspended, so --only-failed leaves it alone")
		return false, nil
	}
	return true, nil
}

// read reads the HelmRelease, and returns an input that has its release and its credentials.
func (f *fluxRun) read(ctx context.Context) (input plan.Input, err error) {
	input = f.task.common
	if f.release, err = f.reader.Read(ctx); err != nil {
		return input, err
	}
	input.Release, input.Driver = f.release.Release(), cluster.Secrets
	f.task.name(input.Release.Name, input.Release.Namespace)
	input.Client, err = f.reader.Client(f.release)
	return input, err
}

func (f *fluxRun) observeUpgrade(ctx context.Context) (plan.Input, *world.World, error) {
	input, err := f.read(ctx)
	if err != nil {
		return input, nil, err
	}
	snapshot := world.New(ctx, input.Client.Reader)
	if input.Upgrade, err = f.reader.Upgrade(ctx, f.release, input.Client); err != nil {
		return input, nil, err
	}
	input.Flags.EnableDNS = f.task.config.Helm.EnableDNS
	input.Gate, input.Extra = check.Flux(f.release)
	input = f.task.complete(input)
	f.staleAfter = input.StaleAfter
	return input, snapshot, nil
}

// amend adds to the last plan what is to be done to the HelmRelease itself.
func (f *fluxRun) amend(ctx context.Context) error {
	if f == nil {
		return nil
	}
	h, last := f.release, f.last
	// A suspension that did not come about, or that somebody has lifted, is planned again.
	if f.suspension != nil && h.SuspendedByUs() || last.First(snag.StatusBlocked) != nil || last.First(snag.StatusWaiting) != nil {
		return nil
	}
	finding := check.FluxRetry(h)
	switch {
	case len(last.Repairs) == 0 && !h.SuspendedByUs():
		if !h.Stalled() || !h.Applied() {
			return nil
		}
		finding = check.FluxStalled(h)
	case !h.MayAct():
		return nil
	case f.task.common.Skips.Covers(finding.Code, h.Ref):
		finding.Status, finding.Repair = snag.StatusSkipped, nil
	default:
		// An access review would miss a rule for this one name.
		if _, err := f.reader.Own.DryRun(ctx, h.Suspension()); err != nil && !cluster.Refused(err, cluster.Stale) {
			return err
		}
		last.Repairs = append(last.Repairs, finding.Repair)
	}
	last.Findings = append(last.Findings, finding)
	return nil
}

// impose suspends the HelmRelease if the last plan says so. It reports whether that plan must then be made again.
func (f *fluxRun) impose(ctx context.Context) (bool, error) {
	if f == nil {
		return false, nil
	}
	at := slices.IndexFunc(f.last.Findings, func(finding Finding) bool { return finding.Code == check.CodeFluxRetry && finding.Repair != nil })
	if at < 0 {
		return false, nil
	}
	f.inherited = f.inherited || f.release.SuspendedByUs()
	return true, f.suspend(ctx, f.last.Findings[at])
}

// imposeForJournal suspends the HelmRelease before the repair of a run that failed is finished, once Flux is idle.
// It reports whether the plan must then be made again.
func (f *fluxRun) imposeForJournal(ctx context.Context) (bool, error) {
	if f == nil || f.suspension != nil && f.release.SuspendedByUs() || !f.release.MayAct() || f.task.common.Skips.Covers(check.CodeFluxRetry, f.release.Ref) {
		return false, nil
	}
	// The journal may have been that of the run whose Lease this one has waited for.
	if open, err := f.target.HasOpenJournal(ctx); err != nil || !open {
		return true, err
	}
	// There is no plan if the chart could not be fetched.
	if waiting := cmp.Or(f.last, &plan.Plan{}).First(snag.StatusWaiting); waiting != nil && waiting.Code == check.CodeFluxBusy {
		f.show()
		f.unlock(ctx)
		return true, f.waitFor(ctx, *waiting)
	}
	f.inherited = true
	return true, f.suspend(ctx, check.FluxRetry(f.release))
}

func (f *fluxRun) suspend(ctx context.Context, finding Finding) error {
	if f.attempts++; f.attempts > mostWriteRounds {
		return snag.Busyf("%s does not stay suspended: Flux keeps starting work on it, or something keeps resuming it", f.release.Ref)
	}
	f.suspension = &finding
	return f.writer.SuspendFlux(ctx, f.reader, f.staleAfter)
}

// lift resumes the HelmRelease, if this run has it suspended.
func (f *fluxRun) lift(ctx context.Context) error {
	if f == nil || f.suspension == nil || f.writer == nil {
		return nil
	}
	suspension := f.suspension
	f.suspension, f.attempts = nil, 0
	lifted, err := f.writer.ResumeFlux(ctx, f.reader)
	if lifted && (f.rounds > 0 || f.inherited) {
		suspension.Status = snag.StatusRepaired
		f.past, f.report.Findings = append(f.past, *suspension), append(f.report.Findings, *suspension)
	}
	return err
}
