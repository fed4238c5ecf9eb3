package repair

import (
	"context"
	"encoding/json"
	"runtime"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/record"
)

const (
	windowAnnotation = "unsnag/helm-window"
	// clockGrain is how finely the server tells the time.
	clockGrain = time.Second
)

// window is the time in which `unsnag run` had Helm at work, as noted on the Lease. A record that Helm began within it
// and left pending has nobody working on it once the window has closed.
type window struct {
	Revision int       `json:"revision"`
	From     time.Time `json:"from"`
	Until    time.Time `json:"until,omitzero"`
}

func windowOf(stored *coordinationv1.Lease) window {
	var noted window
	_ = json.Unmarshal([]byte(stored.Annotations[windowAnnotation]), &noted) // without one, nothing is known
	return noted
}

func (w window) store(stored *coordinationv1.Lease) {
	if w.Revision != 0 {
		raw, _ := json.Marshal(w) // a plain struct always encodes
		metav1.SetMetaDataAnnotation(&stored.ObjectMeta, windowAnnotation, string(raw))
	}
}

func (w window) closedAt(until time.Time) window {
	if w.Until.IsZero() {
		w.Until = until
	}
	return w
}

// closed ends the window of a run that was killed: it died before the renewal that it missed.
func (w window) closed(expired *coordinationv1.Lease) window {
	if expired.Spec.RenewTime == nil {
		return w
	}
	return w.closedAt(expired.Spec.RenewTime.Add(renewEvery))
}

func (w window) covers(pending *record.Record) bool {
	isOurRollback := pending.Revision == w.Revision+1 && pending.Status() == record.PendingRollback
	ours := pending.Revision == w.Revision || isOurRollback
	if !ours || w.Until.IsZero() {
		return false
	}
	created := pending.Object.GetCreationTimestamp().Time
	earliest, latest := w.From.Add(-clockGrain), w.Until.Add(clockGrain)
	return !created.Before(earliest) && !created.After(latest)
}

// KnownDead reports whether the record was left pending by a Helm that `unsnag run` started and that has ended.
func (t Target) KnownDead(ctx context.Context, pending *record.Record) (bool, error) {
	stored, err := t.readLease(ctx)
	if cluster.Refused(err, cluster.Forbidden) {
		return false, nil
	}
	if err != nil || stored == nil {
		return false, err
	}
	noted := windowOf(stored)
	if t.holderOf(stored) == "" {
		noted = noted.closed(stored)
	}
	return noted.covers(pending), nil
}

// Deploying notes that Helm is about to start. The context that it returns ends only if the Lease is lost.
func (w *Writer) Deploying(ctx context.Context, records map[string]string) (context.Context, error) {
	opened := window{Revision: 1, From: w.Client.Now()}
	for name := range records {
		_, revision := record.ParseName(name)
		opened.Revision = max(opened.Revision, revision+1)
	}
	return w.lease.held, w.lease.update(ctx, func(stored *coordinationv1.Lease) {
		// Only on Linux does Helm die with a killed run. Elsewhere a closed window would not prove that Helm has ended.
		if runtime.GOOS == "linux" {
			opened.store(stored)
		}
	})
}
