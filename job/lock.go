package job

import (
	"context"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/repair"
)

func (l *loop) awaitVacancy(ctx context.Context) error {
	return l.whenVacant(ctx, func() error { return l.target.Vacant(ctx) })
}

func (l *loop) lock(ctx context.Context) error {
	if l.writer != nil {
		return nil
	}
	return l.whenVacant(ctx, func() (err error) {
		l.writer, err = l.target.Lock(ctx, repair.Run{ID: l.report.Run, Command: l.report.Command})
		return err
	})
}

func (l *loop) unlock(ctx context.Context) {
	if l.writer != nil {
		l.writer.Unlock(ctx)
		l.writer = nil
	}
}

// lockForPlan takes the Lease. Another run may have had it since the plan was made, so as a rule that is made again.
// It reports whether a plan with nothing to repair is known to stand.
func (l *loop) lockForPlan(ctx context.Context) (settled bool, err error) {
	waited := l.waited
	if err = l.lock(ctx); !cluster.Refused(err, cluster.NotFound) {
		if err == nil && l.waited == waited {
			_, err = l.flux.impose(ctx) // at once, before Flux's next retry
		}
		return err == nil && len(l.last.Repairs) == 0 && l.waited == waited && l.target.RecordsUnchanged(ctx, l.last.Records) == nil, err
	}
	planned, err := l.target.CreateNamespace(ctx, l.last.Repairs)
	if err == nil {
		err = l.lock(ctx)
	}
	if err == nil && planned && l.waited == waited {
		err = l.write(ctx) // a new plan would not know that the namespace was this run's repair
	}
	return false, err
}
