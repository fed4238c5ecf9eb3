package job

import (
	"context"
	"errors"
	"time"

	"github.com/unsnag/unsnag/job/internal/checks/uninstall"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// aftermathLimit bounds what a run does once Helm has ended, which may be long after its deadline.
const aftermathLimit = time.Minute

// Run is Fix followed by deploy, which is called with the release's Lease held if the operation may go ahead.
// Its context ends only if the Lease is lost: neither ctx nor the deadline stops a deployment.
//
// If deploy fails, the outcome is HelmFailed, and the report says what has become of the release. An error with a
// method ExitCode() int gives the exit code, which is otherwise 1. After an uninstall, Run removes all that unsnag has
// stored for the release.
func Run(ctx context.Context, config Config, deploy func(held context.Context) error) *Report {
	return perform(ctx, "run", config, func(ctx context.Context, j *task) error {
		l := newLoop(j, j.report)
		l.keepsLock = true
		defer l.unlock(ctx)
		if err := l.prepareUpgrade(ctx); err != nil || j.report.Count(snag.StatusBlocked) > 0 {
			return err
		}
		held, err := l.whileDeploying(ctx)
		if err != nil {
			return err
		}
		passed := j.startHelm(held, deploy)

		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), aftermathLimit)
		defer cancel()
		if !passed {
			l.describeFailure(ctx)
		} else if config.Operation == Uninstall {
			l.forget(ctx)
		}
		return nil
	})
}

// DryRun is Plan followed by deploy, for a Helm that writes nothing. It takes no Lease.
func DryRun(ctx context.Context, config Config, deploy func(context.Context) error) *Report {
	return perform(ctx, "plan", config, func(ctx context.Context, j *task) error {
		l := newLoop(j, j.report)
		l.readOnly = true
		if err := l.prepareUpgrade(ctx); err != nil || j.report.Count(snag.StatusBlocked) > 0 {
			return err
		}
		if !j.startHelm(context.WithoutCancel(ctx), deploy) {
			j.report.Helm.Message = "It was a dry run, so nothing has changed and no repair is made."
		}
		return nil
	})
}

type revisionKey struct{}

// RollbackRevision returns, in the context that Run gives to deploy, the revision that Helm must be told to roll back
// to. Left to itself, Helm would count a revision that a repair has appended.
func RollbackRevision(held context.Context) int {
	revision, _ := held.Value(revisionKey{}).(int)
	return revision
}

// whileDeploying returns the context for Helm.
func (l *loop) whileDeploying(ctx context.Context) (context.Context, error) {
	if l.task.config.Operation == Uninstall {
		return context.WithoutCancel(ctx), nil // it may delete the Lease, along with its namespace
	}
	return l.writer.Deploying(ctx, l.last.Records)
}

// startHelm calls deploy, and notes in the report how that has ended.
func (j *task) startHelm(held context.Context, deploy func(context.Context) error) (passed bool) {
	j.log.Info().Msg("starting Helm")
	r := j.report
	r.Helm = &HelmRun{}
	err := deploy(context.WithValue(held, revisionKey{}, r.Revision))
	if err == nil {
		return true
	}
	cause := context.Cause(held)
	j.log.Error().Err(err).AnErr("cause", cause).Msg("Helm failed")
	r.Outcome, r.Helm.ExitCode = HelmFailed, 1
	if exited, ok := errors.AsType[exitError](err); ok {
		r.Helm.ExitCode, err = max(exited.ExitCode(), 1), nil // Helm has said why
	}
	if err := errors.Join(err, cause); err != nil {
		r.Error = err.Error()
	}
	return false
}

type exitError interface {
	error
	ExitCode() int
}

// forget removes what unsnag has stored for a release that is now uninstalled.
func (l *loop) forget(ctx context.Context) {
	if l.writer == nil {
		return // its namespace does not exist
	}
	l.report.Undo = ""
	if err := l.writer.Forget(ctx, l.last.Marked); err != nil {
		l.report.Findings = append(l.report.Findings, Finding{
			Code: uninstall.CodeLeftBehind.Code, Status: StatusWarning,
			Message: "Not all of unsnag's journals and marks could be removed: " + err.Error(),
			Remedy:  "Journals hold copies of Secrets. Delete those with the label " + l.seen.target.Label() + ".",
		})
	}
}
