package repair

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/rs/zerolog"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/snag"
)

const (
	leaseDuration = 30 * time.Second
	renewEvery    = 3 * time.Second
	// giveUpAfter leaves time to stop Helm before anyone else can take the Lease.
	giveUpAfter = 18 * time.Second
)

var errLeaseLost = snag.Busyf("the release's Lease was lost, so nothing more is written")

// HeldError says that another run has the Lease.
type HeldError struct {
	Holder string
}

func (e *HeldError) Error() string { return fmt.Sprintf("run %s holds the release's Lease", e.Holder) }

// lease is a Lease that this run holds.
type lease struct {
	Target

	holder string
	// held ends when the Lease is lost or given back.
	held  context.Context
	lose  context.CancelCauseFunc
	mutex sync.Mutex
}

func (t Target) leaseName() string { return "unsnag." + t.Release.Name }

func (t Target) leasePath() string {
	return cluster.Leases.Path(t.Release.StorageNamespace, t.leaseName())
}

func (t Target) readLease(ctx context.Context) (*coordinationv1.Lease, error) {
	return fetch[coordinationv1.Lease](ctx, t.Client, t.leasePath())
}

// holderOf returns who holds the Lease by the server's clock, or "".
func (t Target) holderOf(stored *coordinationv1.Lease) string {
	if stored == nil || stored.Spec.RenewTime == nil {
		return ""
	}
	duration := time.Duration(ptr.Deref(stored.Spec.LeaseDurationSeconds, 0)) * time.Second
	if t.Client.Now().After(stored.Spec.RenewTime.Add(duration)) {
		return ""
	}
	return ptr.Deref(stored.Spec.HolderIdentity, "")
}

// Vacant returns a *HeldError if a run holds the Lease.
func (t Target) Vacant(ctx context.Context) error {
	stored, err := t.readLease(ctx)
	if holder := t.holderOf(stored); holder != "" {
		return &HeldError{holder}
	}
	return err
}

func (t Target) acquire(ctx context.Context, holder string) (*lease, error) {
	for tried := false; ; tried = true {
		stored, err := t.readLease(ctx)
		if err != nil {
			return nil, err
		}
		if current := t.holderOf(stored); current == holder && tried {
			break // the write was made, and its reply lost
		} else if current != "" && current != holder {
			return nil, &HeldError{current}
		}
		method, path := http.MethodPut, t.leasePath()
		if stored == nil {
			method, path = http.MethodPost, cluster.Leases.Path(t.Release.StorageNamespace, "")
			labels := map[string]string{labelRelease: t.Release.Name}
			stored = &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: t.leaseName(), Labels: labels}}
		}
		windowOf(stored).closed(stored).store(stored)
		now := metav1.NewMicroTime(t.Client.Now())
		seconds := int32(leaseDuration.Seconds())
		stored.Spec = coordinationv1.LeaseSpec{
			HolderIdentity: &holder, AcquireTime: &now, RenewTime: &now, LeaseDurationSeconds: &seconds,
		}
		if _, err := send(ctx, t.Client, method, path, stored); err == nil {
			break
		} else if !cluster.Refused(err, cluster.Stale, cluster.AlreadyExists) {
			return nil, err
		}
	}
	taken := &lease{Target: t, holder: holder}
	taken.held, taken.lose = context.WithCancelCause(context.WithoutCancel(ctx))
	go taken.keepRenewed()
	return taken, nil
}

func (l *lease) keepRenewed() {
	for renewed := time.Now(); cluster.Sleep(l.held, renewEvery) == nil; {
		started := time.Now()
		ctx, cancel := context.WithDeadline(l.held, renewed.Add(giveUpAfter))
		err := l.update(ctx, func(*coordinationv1.Lease) {})
		cancel()
		if err == nil {
			renewed = started
		} else if time.Since(renewed) >= giveUpAfter {
			l.lose(errLeaseLost)
		}
	}
}

// confirm returns the Lease if the server still has it in this run's name.
func (l *lease) confirm(ctx context.Context) (*coordinationv1.Lease, error) {
	if l.held.Err() != nil {
		return nil, errLeaseLost
	}
	stored, err := l.readLease(ctx)
	if err == nil && (stored == nil || ptr.Deref(stored.Spec.HolderIdentity, "") != l.holder) {
		l.lose(errLeaseLost)
		return nil, errLeaseLost
	}
	return stored, err
}

// update renews the Lease, with an edit.
func (l *lease) update(ctx context.Context, edit func(*coordinationv1.Lease)) error {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	now := metav1.NewMicroTime(l.Client.Now().Truncate(time.Microsecond))
	for tried := false; ; tried = true {
		stored, err := l.confirm(ctx)
		if err != nil {
			return err
		}
		// The server's clock has whole seconds, so an earlier write can bear this very time.
		if tried && now.Equal(stored.Spec.RenewTime) {
			return nil // the write was made, and its reply lost
		}
		stored.Spec.RenewTime = &now
		edit(stored)
		if _, err := send(ctx, l.Client, http.MethodPut, l.leasePath(), stored); !cluster.Refused(err, cluster.Stale) {
			return err
		}
	}
}

// release gives the Lease back. If that fails, it expires.
func (l *lease) release(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 4*time.Second)
	defer cancel()
	err := l.update(ctx, func(stored *coordinationv1.Lease) {
		windowOf(stored).closedAt(l.Client.Now()).store(stored)
		stored.Spec.HolderIdentity = nil
	})
	l.lose(nil)
	if err != nil && !errors.Is(err, errLeaseLost) {
		zerolog.Ctx(ctx).Warn().Err(err).Msg("the Lease could not be given back, and will expire")
	}
}
