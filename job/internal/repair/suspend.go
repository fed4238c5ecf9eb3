package repair

import (
	"context"
	"fmt"
	"time"

	"github.com/rs/zerolog"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/flux"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// acknowledgement is how long helm-controller gets to show that it has seen a suspension. It may be down.
const acknowledgement = 10 * time.Second

// SuspendFlux suspends the HelmRelease, unless Flux is at work on it or somebody else has suspended it meanwhile.
// It writes with the reader's credentials, as the account that Flux impersonates has no say over HelmReleases.
// The write needs no journal: the HelmRelease itself shows whose suspension it is.
func (w *Writer) SuspendFlux(ctx context.Context, reader *flux.Reader, staleAfter time.Duration) error {
	written, err := w.editHelmRelease(ctx, reader, func(h *flux.HelmRelease) (cluster.Request, bool) {
		doing, since := h.Running(false)
		return h.Suspension(), h.MayAct() && (doing == "" || w.Client.Now().Sub(since) >= staleAfter)
	})
	if written == nil {
		return err
	}
	zerolog.Ctx(ctx).Info().Str("object", written.Ref.String()).Msg("suspended for the repairs")
	// Reconciliations of one object do not overlap, so once one has seen the suspension, none is under way.
	_, err = await(ctx, acknowledgement, "helm-controller has seen the suspension", func() (bool, error) {
		h, err := reader.Read(ctx)
		if err != nil {
			return false, err
		}
		doing, _ := h.Running(false)
		return h.Observed() || doing != "", nil
	})
	return err
}

// ResumeFlux lifts unsnag's suspension, even if ctx has ended, and resets a release that had failed. It reports whether there was one.
func (w *Writer) ResumeFlux(ctx context.Context, reader *flux.Reader) (bool, error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), grace)
	defer cancel()
	if stored, err := w.readLease(ctx); err == nil && w.holderOf(stored) != "" && w.holderOf(stored) != w.run.ID {
		return false, nil // the run that has the Lease now has taken the suspension over
	}
	written, err := w.editHelmRelease(ctx, reader, func(h *flux.HelmRelease) (cluster.Request, bool) {
		token := ""
		if h.Failed() && h.Applied() {
			token = time.Now().UTC().Format(time.RFC3339Nano)
		}
		return h.Resumption(token), h.SuspendedByUs()
	})
	if err != nil {
		return false, fmt.Errorf("the HelmRelease may still be suspended; run unsnag again, or `flux resume helmrelease`: %w", err)
	}
	if written != nil {
		zerolog.Ctx(ctx).Info().Str("object", written.Ref.String()).Msg("resumed")
	}
	return written != nil, nil
}

// editHelmRelease sends the write that edit wants for a fresh reading, and returns that reading if there was one.
func (w *Writer) editHelmRelease(ctx context.Context, reader *flux.Reader, edit func(*flux.HelmRelease) (cluster.Request, bool)) (*flux.HelmRelease, error) {
	for range writeAttempts {
		h, err := reader.Read(ctx)
		if err != nil {
			return nil, err
		}
		request, wanted := edit(h)
		if !wanted {
			return nil, nil //nolint:nilnil // there is nothing to write
		}
		if _, err := reader.Own.Write(ctx, request); err == nil {
			return h, nil
		} else if !cluster.Refused(err, cluster.Stale) {
			return nil, err
		}
	}
	return nil, snag.Busyf("the HelmRelease keeps changing")
}
