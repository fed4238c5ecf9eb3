package check

import (
	"context"
	"fmt"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/flux"
	"github.com/unsnag/unsnag/job/internal/record"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// CodeFluxBusy cannot be skipped, since there may be no chart to rehearse.
var CodeFluxBusy = explain(snag.Explanation{
	Code:     "flux-busy",
	Title:    "Flux is at work, or the upgrade to rehearse has not arrived",
	Symptoms: []string{"Running 'upgrade' action with timeout of 5m0s"},
	Cause: "helm-controller is installing, upgrading, testing, rolling back or removing the release; the HelmRelease does not yet match --helmrelease-match; " +
		"or its chart can come only from an artifact that is yet to be built.",
	Repair: "Waits, for at most --max-wait. An operation counts as dead once Flux's status has been silent for --stale-after, and is then left to Flux to unlock.",
})

var codeFluxSpec = explain(snag.Explanation{
	Code:     "flux-spec",
	Title:    "The HelmRelease has a field that unsnag does not know, or lacks one that Flux needs",
	Symptoms: []string{"Helm install failed ... cannot reuse a name that is still in use"},
	Cause: "A field that is misspelt, or from a newer Flux, may change the upgrade in a way that the rehearsal would miss. " +
		"And Flux installs over the records of an uninstalled release only with spec.install.replace.",
	Repair: "None. Correct the HelmRelease, or pass --skip flux-spec if the field has no bearing on the upgrade.",
})

// CodeFluxRetry is the one repair that has no steps: the loop makes it around all others.
var CodeFluxRetry = explain(snag.Explanation{
	Code:     "flux-retry",
	Title:    "Flux has to stand still during the repairs, and go on after them",
	Symptoms: []string{"Stalled: Failed to upgrade after 1 attempt(s)", "exceeded maximum retries: cannot remediate failed release"},
	Cause:    "A retry or a drift correction can start at any time and undo a repair. And once Flux is out of retries, it does not try again by itself.",
	Repair: "Suspends the HelmRelease before the first repair, and resumes it after the last rehearsal, however that ends. One that had failed is also reset. " +
		"One that somebody else has suspended stays so, and one with nothing to repair is not reset.",
	Risk: "If unsnag is killed, the HelmRelease stays suspended until the next run, or `flux resume`. undo does not suspend it.",
})

var codeFluxDrift = explain(snag.Explanation{
	Code:     "flux-drift",
	Title:    "Drift correction would undo a repair",
	Symptoms: []string{"field is immutable, although unsnag has just recreated the object"},
	Cause: "With --helmrelease-file the old HelmRelease goes on reconciling until the new one is applied. " +
		"Its drift correction creates a deleted Job again, and makes a ConfigMap or Secret immutable again.",
	Repair: "None. Use a gate HelmRelease, or suspend the HelmRelease until the new one is applied.",
})

// Flux returns the checks of a HelmRelease: those that come before the rehearsal, and those that come after.
func Flux(h *flux.HelmRelease) (before, after []Check) {
	f := &fluxChecks{HelmRelease: h}
	return []Check{f.gate}, []Check{f.reusedName, f.driftUndoes, f.abandonedClaims}
}

type fluxChecks struct {
	*flux.HelmRelease

	// uninstalled holds the live objects that Flux deletes before it installs anew.
	uninstalled []object
}

func (f *fluxChecks) gate(ctx context.Context, s *Scope) error {
	waiting, err := f.busy(ctx, s)
	if err != nil {
		return err
	}
	if waiting != "" {
		return s.add(ctx, snag.Finding{Code: CodeFluxBusy, Status: snag.StatusWaiting, Object: f.Ref, Message: waiting})
	}
	if len(f.Unknown) > 0 {
		if err := s.add(ctx, snag.Finding{
			Code: codeFluxSpec, Object: f.Ref, Message: "unsnag does not know " + list(f.Unknown) + ", and so cannot tell what Flux will do.",
			Remedy: "Correct the spelling, use a newer unsnag, or add --skip flux-spec if that has no bearing on the upgrade.",
		}); err != nil {
			return err
		}
	}
	if f.Reinstalls == "" {
		return nil
	}
	return f.uninstall(ctx, s)
}

// busy says why it is not the time to plan, or returns "".
func (f *fluxChecks) busy(ctx context.Context, s *Scope) (string, error) {
	switch {
	case f.Awaited != "":
		return f.Awaited, nil
	case f.Object != nil && f.Object.GetDeletionTimestamp() != nil:
		return "It is being deleted, and Flux uninstalls the release.", nil
	}
	doing, since := f.Running(true)
	if doing == "" || s.Cluster.Now().Sub(since) >= s.StaleAfter {
		return "", nil
	}
	history, err := s.Store.History(ctx)
	if err != nil && !cluster.Refused(err, cluster.Forbidden) {
		return "", err
	}
	if doing, _ = f.Running(err == nil && history.Last() != nil && record.Pending(history.Last().Status())); doing == "" {
		return "", nil
	}
	return fmt.Sprintf("Flux is at work on it (%s).", doing), nil
}

func (f *fluxChecks) reusedName(ctx context.Context, s *Scope) error {
	installed, _ := f.Installed()
	keptByFlux := f.Reinstalls != "" && f.KeepsHistory() && installed.Name == s.Release.Name && installed.StorageNamespace == s.Release.StorageNamespace
	if !s.Result.Install || f.ReusesName() || s.History.Last() == nil && !keptByFlux {
		return nil
	}
	return s.add(ctx, snag.Finding{
		Code: codeFluxSpec, Object: f.Ref, HelmError: "cannot reuse a name that is still in use",
		Message: "Flux will install, and the records of the uninstalled release " + s.Release.Name + " are in the way.", Remedy: "Set spec.install.replace to true.",
	})
}

// driftUndoes finds the repairs that do not last. A recreated object's other immutable fields refuse Flux's patch.
func (f *fluxChecks) driftUndoes(ctx context.Context, s *Scope) error {
	if !f.CorrectsDrift() {
		return nil
	}
	immutable := fields.At("immutable")
	for _, c := range s.Result.Changes {
		planned, touched := s.Cluster.Planned(c.Ref.Key())
		if !touched || c.Base == nil || flux.ExemptFromDrift(c.Base) {
			continue
		}
		if sealed, _ := immutable.Get(c.Base); planned != nil && (sealed != true || immutable.Has(planned)) {
			continue
		}
		if err := s.add(ctx, snag.Finding{
			Code: codeFluxDrift, Object: c.Ref, Message: "Flux would put it back as it was before the new HelmRelease arrives.",
			Remedy: "Use a gate HelmRelease, or suspend the HelmRelease until the new one is applied. If driftDetection.ignore covers the object, add --skip flux-drift.",
		}); err != nil {
			return err
		}
	}
	return nil
}

// FluxRetry returns the finding for the suspension that goes with any repair.
func FluxRetry(h *flux.HelmRelease) snag.Finding {
	finding := snag.Finding{
		Code: CodeFluxRetry, Status: snag.StatusRepairable, Object: h.Ref,
		Message: "Flux could start an upgrade or correct drift during the repairs.", Repair: repairBy("suspend it during the repairs"),
	}
	switch {
	case h.SuspendedByUs():
		finding.Message, finding.Repair.Summary = "An earlier run suspended it, and has not resumed it.", "resume it"
	case h.Failed() && h.Applied():
		finding.Message, finding.Repair.Summary = "It has failed, and Flux has to try again.", "suspend it during the repairs, then reset it"
	}
	return finding
}

// FluxStalled returns the warning for a HelmRelease that is out of retries and has nothing to repair.
func FluxStalled(h *flux.HelmRelease) snag.Finding {
	return snag.Finding{
		Code: CodeFluxRetry, Status: snag.StatusWarning, Object: h.Ref,
		Message: "Flux has given up on it, and unsnag finds nothing to repair: the cause is gone, or lies in a hook or in readiness.",
		Remedy:  fmt.Sprintf("To try again: flux reconcile helmrelease %s --namespace %s --reset", h.Ref.Name, h.Ref.Namespace),
	}
}

// noteLostRollback adds to a repair of the release's records what that costs under Flux.
func (s *Scope) noteLostRollback(repair *snag.Repair) {
	if repair == nil || !s.sparesRecords() {
		return
	}
	for _, step := range repair.Steps {
		if release, _ := record.ParseName(step.Object.Name); release == s.Release.Name && step.Object.Is(snag.Secret) && !fields.At("data").Same(step.Before, step.After) {
			repair.Risks = append(repair.Risks, "Flux takes an edited record for somebody else's release and upgrades it. If that upgrade fails, Flux cannot roll back.")
			return
		}
	}
}
