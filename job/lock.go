package job

import (
	"context"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/repair"
)

func (l *loop) awaitVacancy(ctx context.Context) error {
	return l.whenVacant(ctx, func() error { return l.seen.target.Vacant(ctx) })
}

func (l *loop) lock(ctx context.Context) error {
	if l.writer != nil {
		return nil
	}
	return l.whenVacant(ctx, func() (err error) {
		l.writer, err = l.seen.target.Lock(ctx, repair.Run{ID: l.report.Run, Command: l.report.Command})
		return err
	})
}

func (l *loop) unlock(ctx context.Context) {
	if l.writer != nil {
		l.writer.Unlock(ctx)
		l.writer = nil
	}
}

// requireRights returns an error unless the job may make every write of the last plan.
func (l *loop) requireRights(ctx context.Context) error {
	if len(l.last.Repairs) > 0 && l.guard.Due() {
		if err := l.guard.Require(ctx); err != nil {
			return err
		}
	}
	return l.seen.target.Require(ctx, l.seen.world, l.last.Repairs)
}

// lockForPlan takes the Lease, and carries the plan out unless another run may have overtaken it. It reports whether a
// plan with nothing to repair is known to stand.
func (l *loop) lockForPlan(ctx context.Context) (stands bool, err error) {
	if err := l.requireRights(ctx); err != nil {
		return false, err
	}
	waitedBefore := l.waited
	err = l.lock(ctx)
	if cluster.Refused(err, cluster.NotFound) && l.seen.Operation == Uninstall {
		return true, nil // without the namespace there is no release, and nothing to guard
	}
	if cluster.Refused(err, cluster.NotFound) {
		return false, l.lockInNewNamespace(ctx)
	}
	if err != nil {
		return false, err
	}
	// Whoever held the Lease while we waited may have changed the release.
	if l.waited != waitedBefore {
		return false, nil
	}
	hasRepairs := len(l.last.Repairs) > 0
	if hasRepairs && l.guard.Due() {
		return false, l.raiseGuard(ctx) // at once, before the deployer's next retry
	}
	if unchanged := l.seen.target.RecordsUnchanged(ctx, l.last.Records) == nil; !unchanged || !hasRepairs {
		return unchanged, nil
	}
	// The Lease keeps out only other runs. What anyone else changes, the preconditions of the writes catch.
	if quiet, err := l.seen.target.QuietSince(ctx, l.seen.journals); err != nil || !quiet {
		return false, err
	}
	return false, l.write(ctx)
}

// lockInNewNamespace creates the namespace that the Lease goes into, and takes the Lease.
func (l *loop) lockInNewNamespace(ctx context.Context) error {
	wasRepair, err := l.seen.target.CreateNamespace(ctx, l.last.Repairs)
	if err != nil {
		return err
	}
	waitedBefore := l.waited
	if err := l.lock(ctx); err != nil {
		return err
	}
	// A new plan would not know that the namespace was this run's repair.
	if wasRepair && l.waited == waitedBefore && !l.guard.Due() {
		return l.write(ctx)
	}
	return nil
}
