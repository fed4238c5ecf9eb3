package flux

import (
	"context"
	"fmt"
	"time"

	"github.com/rs/zerolog"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/repair"
	"github.com/unsnag/unsnag/job/internal/snag"
)

var codeRetry = &snag.Explanation{
	Code:  "flux-retry",
	Title: "Flux must be suspended during the repairs, and resumed afterwards",
	Symptoms: []string{
		"Stalled: Failed to upgrade after 1 attempt(s)",
		"exceeded maximum retries: cannot remediate failed release",
	},
	Cause: "A retry or a drift correction can start at any time and undo a repair. And once Flux is out of " +
		"retries, it does not try again by itself.",
	Repair: "unsnag suspends the HelmRelease before the first repair, and resumes it at the end, even after an " +
		"error. If it had failed, unsnag also resets its retries, but only after a repair. If someone else " +
		"suspended it, it stays suspended.",
	Risk: "If unsnag is killed, the HelmRelease stays suspended until the next run, or `flux resume`. undo does " +
		"not suspend it.",
}

const (
	// mostSuspensions bounds the attempts to get Flux to stand still.
	mostSuspensions = 5
	// acknowledgement is how long helm-controller gets to show that it has seen a suspension. It may be down.
	acknowledgement = 10 * time.Second
)

// Guard keeps a HelmRelease suspended from before the first repair until after the last rehearsal, so that Flux
// neither undoes a repair nor starts on a half-repaired release.
type Guard struct {
	reader *Reader
	skips  snag.Skips
	// release is the latest reading.
	release *HelmRelease
	// raised is the finding for the suspension that this run has to lift, if there is one.
	raised *snag.Finding
	// inherited says that an earlier run left the HelmRelease suspended, or a repair unfinished.
	inherited bool
	// attempts counts the suspensions since the last time that one was lifted.
	attempts int
}

// NewGuard returns the guard of the reader's HelmRelease.
func NewGuard(reader *Reader, skips snag.Skips) *Guard { return &Guard{reader: reader, skips: skips} }

// Read reads the HelmRelease again. The guard and its checks go by the latest reading.
func (g *Guard) Read(ctx context.Context) (*HelmRelease, error) {
	release, err := g.reader.Read(ctx)
	if err == nil {
		g.release = release
	}
	return release, err
}

// standing reports whether this run's suspension is in force. One that did not come about, or that somebody has
// lifted, is not.
func (g *Guard) standing() bool { return g.raised != nil && g.release.SuspendedByUs() }

// retry reports the suspension that goes with any repair. It is the one repair without steps: Raise and Lower make it.
func (g *Guard) retry(_ context.Context, p *diagnose.Pass) error {
	h := g.release
	needed := len(p.Planned) > 0 || h.SuspendedByUs()
	switch {
	case g.standing(): // Lower reports it
	case needed && h.MayAct():
		message, summary := h.whySuspend()
		p.Report(diagnose.Finding{Code: codeRetry, Object: h.Ref, Message: message, Repair: snag.RepairBy(summary)})
	case !needed && h.Stalled() && h.Applied():
		command := fmt.Sprintf("flux reconcile helmrelease %s --namespace %s --reset", h.Ref.Name, h.Ref.Namespace)
		p.Report(diagnose.Finding{
			Code: codeRetry, Object: h.Ref, Optional: true,
			Message: "Flux has given up on it, and unsnag finds nothing to repair: " +
				"the cause is gone, or lies in a hook or in readiness.",
			Remedy: "To try again: " + command,
		})
	}
	return nil
}

func (h *HelmRelease) whySuspend() (message, summary string) {
	switch {
	case h.SuspendedByUs():
		return "An earlier run suspended it, and has not resumed it.", "resume it"
	case h.Failed() && h.Applied():
		return "It has failed, and Flux has to try again.", "suspend it during the repairs, then reset it"
	default:
		return "Flux could start an upgrade or correct drift during the repairs.", "suspend it during the repairs"
	}
}

// noteRaised makes the suspension this run's to lift.
func (g *Guard) noteRaised(inherited bool) {
	message, summary := g.release.whySuspend()
	g.inherited = g.inherited || inherited || g.release.SuspendedByUs()
	g.raised = &snag.Finding{
		Code: codeRetry.Code, Status: snag.StatusRepaired, Object: g.release.Ref,
		Message: message, Repair: snag.RepairBy(summary),
	}
}

// Inherit takes over the suspension of a run that was killed, and reports whether there is one.
func (g *Guard) Inherit() bool {
	if !g.release.SuspendedByUs() {
		return false
	}
	g.noteRaised(true)
	return true
}

// Due reports whether the HelmRelease has to be suspended before anything is written.
func (g *Guard) Due() bool {
	return !g.standing() && g.release.MayAct() && !g.skips.Covers(codeRetry.Code, g.release.Ref)
}

// Require returns an error if the job could not suspend the HelmRelease.
func (g *Guard) Require(ctx context.Context) error {
	// A dry run tests the right, because an access review would miss an RBAC rule that names only this HelmRelease.
	if _, err := g.reader.Own.DryRun(ctx, g.release.Suspension()); !cluster.Refused(err, cluster.Stale) {
		return err
	}
	return nil
}

// Raise suspends the HelmRelease, unless Flux is at work on it or somebody else has suspended it meanwhile. With
// inherited, that is for the repair of an earlier run.
func (g *Guard) Raise(ctx context.Context, writer *repair.Writer, staleAfter time.Duration, inherited bool) error {
	g.attempts++
	if g.attempts > mostSuspensions {
		return snag.Busyf("%s does not stay suspended: Flux keeps starting work on it, or something keeps resuming it",
			g.release.Ref)
	}
	g.noteRaised(inherited)
	written, err := g.edit(ctx, writer, func(h *HelmRelease) (cluster.Request, bool) {
		doing, since := h.Running(false)
		idle := doing == "" || writer.Client.Now().Sub(since) >= staleAfter
		return h.Suspension(), idle && h.MayAct()
	})
	if !written {
		return err
	}
	zerolog.Ctx(ctx).Info().Stringer("object", g.reader.Ref).Msg("suspended for the repairs")

	// Reconciliations of one object do not overlap, so once one has seen the suspension, none is under way.
	_, err = repair.Await(ctx, acknowledgement, "helm-controller has seen the suspension", func() (bool, error) {
		h, err := g.reader.Read(ctx)
		if err != nil {
			return false, err
		}
		doing, _ := h.Running(false)
		return h.Observed() || doing != "", nil
	})
	return err
}

// Lower lifts this run's suspension, even if ctx has ended, and resets a release that had failed. It returns the
// finding for the report, unless the suspension came to nothing.
func (g *Guard) Lower(ctx context.Context, writer *repair.Writer, wrote bool) (*snag.Finding, error) {
	raised := g.raised
	if raised == nil {
		return nil, nil // there is nothing to lift
	}
	g.raised, g.attempts = nil, 0
	ctx, cancel := repair.Afterwards(ctx)
	defer cancel()
	if writer.Superseded(ctx) {
		return nil, nil // the run that has the Lease now has taken the suspension over
	}
	written, err := g.edit(ctx, writer, func(h *HelmRelease) (cluster.Request, bool) {
		token := ""
		if h.Failed() && h.Applied() {
			token = time.Now().UTC().Format(time.RFC3339Nano)
		}
		return h.Resumption(token), h.SuspendedByUs()
	})
	if err != nil {
		return nil, fmt.Errorf("the HelmRelease may still be suspended; "+
			"run unsnag again, or `flux resume helmrelease`: %w", err)
	}
	if written {
		zerolog.Ctx(ctx).Info().Stringer("object", g.reader.Ref).Msg("resumed")
	}
	// A suspension under which nothing was repaired, by this run or an earlier one, is not worth a finding.
	repaired := wrote || g.inherited
	if !written || !repaired {
		return nil, nil
	}
	return raised, nil
}

// edit makes the write that want returns for a fresh reading. It has the job's own credentials, as the account that
// Flux impersonates has no say over HelmReleases. It needs no journal: the HelmRelease shows whose suspension it is.
func (g *Guard) edit(
	ctx context.Context, writer *repair.Writer, want func(*HelmRelease) (cluster.Request, bool),
) (bool, error) {
	return writer.WriteUnjournalled(ctx, g.reader.Own, g.reader.Ref, func() (cluster.Request, bool, error) {
		h, err := g.reader.Read(ctx)
		if err != nil {
			return cluster.Request{}, false, err
		}
		request, wanted := want(h)
		return request, wanted, nil
	})
}
