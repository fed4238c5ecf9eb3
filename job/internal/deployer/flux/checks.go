package flux

import (
	"context"
	"fmt"

	"github.com/unsnag/unsnag/job/internal/checks/storage"
	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/record"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// Checks returns the checks of the HelmRelease as it was last read.
func (g *Guard) Checks() []*diagnose.Check {
	return []*diagnose.Check{
		{Name: "flux-busy", Codes: []*snag.Explanation{CodeBusy}, Phase: diagnose.Gate, Run: g.busy},
		{Name: "flux-spec", Codes: []*snag.Explanation{codeSpec}, Phase: diagnose.Gate, Run: g.unknownFields},
		{
			Name: "flux-reinstall", Codes: []*snag.Explanation{codeReinstall, storage.CodeRemovedAPI},
			Phase: diagnose.Gate, After: []string{"flux-busy"}, Run: g.reinstall,
		},
		{Name: "flux-reused-name", Codes: []*snag.Explanation{codeSpec}, Phase: diagnose.Verdict, Run: g.reusedName},
		{Name: "flux-drift", Codes: []*snag.Explanation{codeDrift}, Phase: diagnose.Verdict, Run: g.driftUndoes},
		{Name: "flux-retry", Codes: []*snag.Explanation{codeRetry}, Phase: diagnose.Closing, Run: g.retry},
	}
}

// CodeBusy cannot be skipped, since there may be no chart to rehearse.
var CodeBusy = &snag.Explanation{
	Code:     "flux-busy",
	Title:    "Flux is at work, or does not have the new version yet",
	Symptoms: []string{"Running 'upgrade' action with timeout of 5m0s"},
	Cause: "helm-controller is running an operation or a test on the release. Or the HelmRelease does not yet " +
		"match --helmrelease-match. Or the chart must come from an artifact that is not built yet.",
	Repair: "unsnag waits for at most --max-wait. If Flux's status does not change for --stale-after, the " +
		"operation counts as dead, and unsnag leaves it to Flux to unlock.",
}

var codeSpec = &snag.Explanation{
	Code:     "flux-spec",
	Title:    "The HelmRelease has a field that unsnag does not know, or lacks one that Flux needs",
	Symptoms: []string{"Helm install failed ... cannot reuse a name that is still in use"},
	Cause: "A misspelt field, or one from a newer Flux, may change the upgrade in a way that unsnag would miss. " +
		"Or the release was uninstalled with its records kept, and Flux needs spec.install.replace to install it " +
		"again.",
	Repair: "None. Correct the HelmRelease, or pass --skip flux-spec if the field has no bearing on the upgrade.",
}

var codeDrift = &snag.Explanation{
	Code:     "flux-drift",
	Title:    "Drift correction would undo a repair",
	Symptoms: []string{"field is immutable, although unsnag has just recreated the object"},
	Cause: "With --helmrelease-file the old HelmRelease goes on reconciling until the new one is applied. Its " +
		"drift correction creates a deleted Job again, and makes a ConfigMap or Secret immutable again.",
	Repair: "None. Put unsnag's chart in a HelmRelease that yours depends on, or suspend yours until the new file " +
		"is applied.",
}

func (g *Guard) busy(ctx context.Context, p *diagnose.Pass) error {
	reason, err := g.release.whyNotNow(ctx, p)
	if reason != "" {
		p.Report(diagnose.Finding{Code: CodeBusy, Status: snag.StatusWaiting, Object: g.release.Ref, Message: reason})
	}
	return err
}

// whyNotNow says why it is not the time to plan, or returns "".
func (h *HelmRelease) whyNotNow(ctx context.Context, p *diagnose.Pass) (string, error) {
	if h.Awaited != "" {
		return h.Awaited, nil
	}
	if h.Object != nil && h.Object.GetDeletionTimestamp() != nil {
		return "It is being deleted, and Flux uninstalls the release.", nil
	}
	if doing, since := h.Running(true); doing == "" || p.World.Now().Sub(since) >= p.StaleAfter {
		return "", nil
	}
	// Only now is it worth reading the records. A right that is missing for that is named by the plan.
	history, err := p.Store.History(ctx)
	if err != nil && !cluster.Refused(err, cluster.Forbidden) {
		return "", err
	}
	pending := err == nil && history.Last() != nil && record.Pending(history.Last().Status())
	if doing, _ := h.Running(pending); doing != "" {
		return fmt.Sprintf("Flux is at work on it (%s).", doing), nil
	}
	return "", nil
}

func (g *Guard) unknownFields(_ context.Context, p *diagnose.Pass) error {
	if unknown := g.release.Unknown; len(unknown) > 0 {
		p.Report(diagnose.Finding{
			Code: codeSpec, Object: g.release.Ref,
			Message: "unsnag does not know " + snag.List(unknown) + ", and so cannot tell what Flux will do.",
			Remedy: "Correct the spelling, use a newer unsnag, " +
				"or add --skip flux-spec if that has no bearing on the upgrade.",
		})
	}
	return nil
}

func (g *Guard) reusedName(_ context.Context, p *diagnose.Pass) error {
	h := g.release
	if !p.Result.Install || h.ReusesName() {
		return nil
	}
	installed, _ := h.Installed()
	sameRecords := installed.Name == p.Release.Name && installed.StorageNamespace == p.Release.StorageNamespace
	leftByReinstall := h.Reinstalls != "" && h.KeepsHistory() && sameRecords
	if p.History.Last() != nil || leftByReinstall {
		p.Report(diagnose.Finding{
			Code: codeSpec, Object: h.Ref, HelmError: "cannot reuse a name that is still in use",
			Message: "Flux will install, and the records of the uninstalled release " + p.Release.Name +
				" are in the way.",
			Remedy: "Set spec.install.replace to true.",
		})
	}
	return nil
}

// driftUndoes finds the repairs that do not last. A recreated object's other immutable fields refuse Flux's patch.
func (g *Guard) driftUndoes(_ context.Context, p *diagnose.Pass) error {
	if !g.release.CorrectsDrift() {
		return nil
	}
	sealed := fields.At("immutable")
	for _, c := range p.Result.Changes {
		planned, touched := p.World.Planned(c.Ref.Key())
		if !touched || c.Base == nil || exemptFromDrift(c.Base) {
			continue
		}
		unsealed := sealed.True(c.Base) && !sealed.Has(planned)
		if planned == nil || unsealed {
			p.Report(diagnose.Finding{
				Code: codeDrift, Object: c.Ref,
				Message: "Flux would put it back as it was before the new HelmRelease arrives.",
				Remedy: "Use a gate HelmRelease, or suspend the HelmRelease until the new one is applied. " +
					"If driftDetection.ignore covers the object, add --skip flux-drift.",
			})
		}
	}
	return nil
}
