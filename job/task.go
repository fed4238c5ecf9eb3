package job

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/rs/zerolog"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/deployer/helm"
	"github.com/unsnag/unsnag/job/internal/plan"
	"github.com/unsnag/unsnag/job/internal/record"
	"github.com/unsnag/unsnag/job/internal/repair"
	"github.com/unsnag/unsnag/job/internal/report"
	"github.com/unsnag/unsnag/job/internal/review"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/world"
)

// task is one call of a command.
type task struct {
	config Config
	client *cluster.Client
	report *Report
	// common is the part of every plan's input that comes from the config alone.
	common   plan.Input
	findHelm helm.Finder
	expected *review.File

	// log has the fields that name the release, which a HelmRelease gives only later. base lacks them.
	log     *zerolog.Logger
	base    zerolog.Logger
	started time.Time
}

// perform does a command's work within the deadline, and logs and returns its report.
func perform(ctx context.Context, command string, config Config, work func(context.Context, *task) error) *Report {
	ctx = masking(ctx, config)
	j := &task{config: config, started: time.Now()}
	run := strings.ToLower(rand.Text()[:10])
	j.report = &Report{Version: snag.ReportVersion, Command: command, Run: run, Findings: []Finding{}}
	j.report.Operation = config.Operation
	j.base = zerolog.Ctx(ctx).With().Str("run", j.report.Run).Logger()
	ctx = j.base.WithContext(ctx)
	j.log = zerolog.Ctx(ctx)
	if j.log.GetLevel() == zerolog.Disabled {
		j.log = new(zerolog.Nop()) // zerolog shares its disabled logger
	}
	j.name(config.Release, config.Namespace)
	var cancel context.CancelFunc
	if config.Deadline > 0 {
		ctx, cancel = context.WithTimeoutCause(ctx, config.Deadline, fmt.Errorf("--deadline %s has passed", config.Deadline))
	} else {
		ctx, cancel = context.WithCancel(ctx)
	}
	defer cancel()
	j.findHelm = config.helmFinder(ctx)
	err := j.prepare()
	if err == nil {
		j.client.LearnCredentials(ctx)
		err = work(ctx, j)
	}
	j.conclude(ctx, err)
	return masked(ctx, j.report)
}

func (j *task) prepare() (err error) {
	c, in := &j.config, &j.common
	if in.Consent, err = snag.ParseConsent(c.Allow); err != nil {
		return err
	}
	if in.Skips, err = snag.ParseSkips(c.Skip, knownCodes()); err != nil {
		return err
	}
	if err := cmp.Or(c.checkHelmVersion(), j.prepareReview()); err != nil {
		return err
	}
	if in.Driver, err = record.Driver(c.Driver); err != nil {
		return err
	}
	if err := chartutil.ValidateReleaseName(c.Release); err != nil && c.Release != "" {
		return snag.Invalidf("release %q: %w", c.Release, err)
	}
	if j.client, err = cluster.Connect(c.Cluster); err != nil {
		return err
	}
	c.Namespace = cmp.Or(c.Namespace, j.client.Namespace)
	if problems := validation.IsDNS1123Label(c.Namespace); len(problems) > 0 {
		return snag.Invalidf("namespace %q: %s", c.Namespace, problems[0])
	}
	in.Flags, in.Operation, in.Revision, in.Along = c.Helm.For(c.Operation), c.Operation, c.Revision, c.Along
	in.Release = snag.Release{Name: c.Release, Namespace: c.Namespace, StorageNamespace: c.Namespace}
	j.name(c.Release, c.Namespace)
	return nil
}

// name says in the report and in every later log line which release this is about.
func (j *task) name(release, namespace string) {
	j.report.Release, j.report.Namespace = release, namespace
	named := j.base.With()
	if release != "" {
		named = named.Str("release", release)
	}
	if namespace != "" {
		named = named.Str("namespace", namespace)
	}
	*j.log = named.Logger()
}

// observation completes an input with what follows from it. The client has the deployer's rights.
func (j *task) observation(input plan.Input, client *cluster.Client, view *world.World) observation {
	target := repair.Target{Client: client, Release: input.Release, Driver: input.Driver, Patience: j.config.MaxWait}
	input.StaleAfter = cmp.Or(j.config.StaleAfter, 2*input.Flags.Timeout+time.Minute)
	input.KnownDead = target.KnownDead
	input.Consent = input.Consent.For(input.Release)
	input.Deployer.Render.Helm = j.rendererOf(input.Deployer)
	return observation{Input: input, target: target, world: view}
}

func (j *task) conclude(ctx context.Context, err error) {
	r := j.report
	if refusal := cluster.RefusalOf(err); refusal.For(cluster.Forbidden) {
		err = &snag.PermissionError{Rules: []snag.Rule{refusal.Rule}}
	}
	if missing, ok := errors.AsType[*snag.PermissionError](err); ok {
		r.MissingPermissions = missing.Rules
	}
	switch {
	case err != nil:
		r.Outcome, r.Error = snag.OutcomeOf(err), err.Error()
		cause := context.Cause(ctx)
		if cause != nil && r.Outcome == snag.Failed && !strings.Contains(r.Error, cause.Error()) {
			r.Error = cause.Error() + ": " + r.Error
		}
	case r.Outcome != "":
	case r.Count(snag.StatusBlocked) > 0:
		r.Outcome = snag.Blocked
	case r.Count(snag.StatusRepairable) > 0:
		r.Outcome = snag.Repairable
	case r.Count(snag.StatusRepaired) > 0:
		r.Outcome = snag.Repaired
	default:
		r.Outcome = snag.Healthy
	}
	j.applyGate()
	if j.client != nil {
		r.Requests = j.client.Requests()
	}
	r.Seconds = float64(time.Since(j.started).Milliseconds()) / 1000
	report.Log(j.log, r)
}
