package flux

import (
	"slices"
	"strings"
	"time"

	helmv2 "github.com/fluxcd/helm-controller/api/v2"
	fluxmeta "github.com/fluxcd/pkg/apis/meta"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unsnag/unsnag/job/internal/fields"
)

func (h *HelmRelease) condition(kind string) metav1.Condition {
	if found := meta.FindStatusCondition(h.live.Status.Conditions, kind); found != nil {
		return *found
	}
	return metav1.Condition{}
}

// Running returns what Flux says that it is doing to the release, and since when, or "".
// Flux leaves its Reconciling condition standing after an action has failed, so that alone proves nothing:
// Ready is Unknown during an install, upgrade or test, and the record is pending during a rollback.
func (h *HelmRelease) Running(recordPending bool) (string, time.Time) {
	reconciling := h.condition(fluxmeta.ReconcilingCondition)
	readyUnknown := h.condition(fluxmeta.ReadyCondition).Status == metav1.ConditionUnknown
	runsOnRecord := recordPending && strings.HasPrefix(reconciling.Message, "Running ")
	acts := readyUnknown || runsOnRecord
	if !acts || reconciling.Status != metav1.ConditionTrue || reconciling.Reason != fluxmeta.ProgressingReason {
		return "", time.Time{}
	}
	return reconciling.Message, reconciling.LastTransitionTime.Time
}

// Observed reports whether helm-controller has finished a reconciliation of the live spec.
func (h *HelmRelease) Observed() bool { return h.live.Status.ObservedGeneration == h.live.Generation }

// Stalled reports whether Flux has given up on the live spec.
func (h *HelmRelease) Stalled() bool {
	stalled := h.condition(fluxmeta.StalledCondition)
	gaveUp := stalled.Reason == "RetriesExceeded" || stalled.Reason == "MissingRollbackTarget"
	return stalled.Status == metav1.ConditionTrue && h.Observed() && gaveUp
}

// Failed reports whether Flux has tried to deploy the release and could not. One that waits for a dependency, a source
// or its values has not been tried.
func (h *HelmRelease) Failed() bool {
	switch ready := h.condition(fluxmeta.ReadyCondition); ready.Status {
	case metav1.ConditionFalse:
		return h.Stalled() || slices.Contains(failures, ready.Reason)
	case metav1.ConditionUnknown:
		return h.condition(helmv2.ReleasedCondition).Status == metav1.ConditionFalse
	default:
		return false
	}
}

// failures are the reasons of the Ready condition after a failed action or its remediation.
var failures = []string{
	helmv2.InstallFailedReason, helmv2.UpgradeFailedReason, helmv2.RollbackSucceededReason, helmv2.RollbackFailedReason,
	helmv2.UninstallSucceededReason, helmv2.UninstallFailedReason, "StateError", "ReconcileError",
}

// CorrectsDrift reports whether Flux goes on restoring the deployed revision's objects until the new spec arrives.
func (h *HelmRelease) CorrectsDrift() bool {
	if h.live.GetDriftDetection().GetMode() != helmv2.DriftDetectionEnabled {
		return false
	}
	if h.Applied() || h.Suspended() {
		return false
	}
	return h.condition(fluxmeta.ReadyCondition).Status == metav1.ConditionTrue
}

// exemptFromDrift reports whether an object's own marks keep drift correction away from it.
func exemptFromDrift(obj fields.Object) bool {
	key, off := helmv2.DriftDetectionMetadataKey, helmv2.DriftDetectionDisabledValue
	return obj.GetLabels()[key] == off || obj.GetAnnotations()[key] == off
}
