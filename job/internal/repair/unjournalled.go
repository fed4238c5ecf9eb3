package repair

import (
	"context"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// WriteUnjournalled makes a write whose object itself shows that it was made, such as a deployer's suspension.
// next returns it for a fresh reading, or false if none is wanted, and is asked again while its precondition fails.
// The result says whether anything was written.
func (w *Writer) WriteUnjournalled(
	ctx context.Context, client *cluster.Client, ref snag.Ref, next func() (cluster.Request, bool, error),
) (bool, error) {
	for range writeAttempts {
		request, wanted, err := next()
		if err != nil || !wanted {
			return false, err
		}
		if _, err := client.Write(ctx, request); !cluster.Refused(err, cluster.Stale) {
			return err == nil, err
		}
	}
	return false, snag.Busyf("the %s keeps changing", ref.Kind)
}

// Superseded reports whether another run is known to hold the Lease now.
func (w *Writer) Superseded(ctx context.Context) bool {
	stored, err := w.readLease(ctx)
	holder := w.holderOf(stored)
	return err == nil && holder != "" && holder != w.run.ID
}

// Afterwards returns a context for putting things back, which gets its own time even if ctx has ended.
func Afterwards(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), grace)
}
