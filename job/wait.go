package job

import (
	"context"
	"errors"
	"time"

	"github.com/rs/zerolog"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/repair"
	"github.com/unsnag/unsnag/job/internal/snag"
)

const (
	shortestPause = 250 * time.Millisecond
	longestPause  = 5 * time.Second
	progressEvery = 15 * time.Second
)

// waiter keeps all of a run's waits within --max-wait.
type waiter struct {
	limit, waited time.Duration
	// since is when the last pause ended, and logged when the wait was last mentioned.
	since, logged time.Time
	pauses        int
}

// waitFor pauses before the next look at what the finding describes, or returns a busy error if the time is up.
func (w *waiter) waitFor(ctx context.Context, finding Finding) error {
	what := finding.Message
	if finding.Object.Kind != "" {
		what = finding.Object.String() + ": " + what
	}
	if finding.Kubectl != "" {
		what += " To end it: `" + finding.Kubectl + "`"
	}
	if w.pauses > 0 && time.Since(w.since) < longestPause {
		w.waited += time.Since(w.since) // looking takes time too
	}
	if w.waited >= w.limit {
		return snag.Busyf("%s (--max-wait is %s)", what, w.limit)
	}
	if time.Since(w.logged) >= progressEvery {
		w.logged = time.Now()
		event := zerolog.Ctx(ctx).Info().Float64("secondsLeft", (w.limit - w.waited).Round(time.Second).Seconds())
		if finding.Code != "" {
			event = event.Str("code", string(finding.Code)).Str("object", finding.Object.String())
		}
		event.Msg("waiting: " + what)
	}
	// The pause grows with the wait, so a short one ends promptly and a long one costs the server little.
	pause := min(wait.Jitter(min(max(w.waited/8, shortestPause), longestPause), 0.2), w.limit-w.waited)
	if err := cluster.Sleep(ctx, pause); errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return snag.Busyf("%s (%w)", what, err)
	} else if err != nil {
		return err
	}
	w.waited, w.since, w.pauses = w.waited+pause, time.Now(), w.pauses+1
	return nil
}

// whenVacant repeats an attempt for as long as it finds the Lease held.
func (w *waiter) whenVacant(ctx context.Context, attempt func() error) error {
	for {
		err := attempt()
		if _, held := errors.AsType[*repair.HeldError](err); !held {
			return err
		}
		if err := w.waitFor(ctx, Finding{Message: err.Error()}); err != nil {
			return err
		}
	}
}
