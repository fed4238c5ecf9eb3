package job

import (
	"context"
	"time"

	"github.com/unsnag/unsnag/job/internal/repair"
)

// guard keeps a deployer that acts by itself away from the release while that is repaired.
type guard interface {
	// Due reports whether it must be raised before anything is written.
	Due() bool
	// Require returns an error if the job could not raise it.
	Require(ctx context.Context) error
	// Raise stops the deployer, unless that has been at work within staleAfter. With inherited, it is for the repair
	// of an earlier run.
	Raise(ctx context.Context, writer *repair.Writer, staleAfter time.Duration, inherited bool) error
	// Lower lets the deployer go on. It returns a finding if there is something to report.
	Lower(ctx context.Context, writer *repair.Writer, wrote bool) (*Finding, error)
}

// noGuard is for a deployer that acts only after unsnag has ended.
type noGuard struct{}

func (noGuard) Due() bool { return false }

func (noGuard) Require(context.Context) error { return nil }

func (noGuard) Raise(context.Context, *repair.Writer, time.Duration, bool) error { return nil }

func (noGuard) Lower(context.Context, *repair.Writer, bool) (*Finding, error) {
	return nil, nil //nolint:nilnil // there is nothing to report
}

func (l *loop) raiseGuard(ctx context.Context) error {
	return l.guard.Raise(ctx, l.writer, l.seen.StaleAfter, false)
}

// lowerGuard does nothing without the Lease, whose holder the guard belongs to.
func (l *loop) lowerGuard(ctx context.Context) error {
	if l.writer == nil {
		return nil
	}
	finding, err := l.guard.Lower(ctx, l.writer, l.rounds > 0)
	if finding != nil {
		l.past = append(l.past, *finding)
		l.report.Findings = append(l.report.Findings, *finding)
	}
	return err
}
