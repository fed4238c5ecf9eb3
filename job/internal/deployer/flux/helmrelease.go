package flux

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	helmv2 "github.com/fluxcd/helm-controller/api/v2"
	fluxmeta "github.com/fluxcd/pkg/apis/meta"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	strictjson "sigs.k8s.io/json"

	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// HelmRelease is one reading of a HelmRelease: what Flux is to deploy, and how Flux is getting on.
type HelmRelease struct {
	Ref snag.Ref
	// Object is the live HelmRelease, or nil.
	Object fields.Object
	// Awaited says what has to happen before there is an upgrade to rehearse, if anything.
	Awaited string
	// Unknown lists the fields of the spec that Flux's API, as built in, does not have.
	Unknown []string
	// Reinstalls names the change that makes Flux uninstall the Installed release first, if there is one.
	Reinstalls string

	wanted, live helmv2.HelmRelease
}

func newHelmRelease(ref snag.Ref, wanted, live fields.Object) (*HelmRelease, error) {
	h := &HelmRelease{Ref: ref, Object: live}
	h.wanted.Namespace, h.wanted.Name = ref.Namespace, ref.Name
	if err := decode(live, &h.live); err != nil || wanted == nil {
		return h, err
	}
	spec, err := json.Marshal(fields.At("spec").Map(wanted))
	if err != nil {
		return nil, err
	}
	unknown, err := strictjson.UnmarshalStrict(spec, &h.wanted.Spec, strictjson.DisallowUnknownFields)
	if err != nil {
		return nil, snag.Invalidf("%s: %w", ref, err)
	}
	for _, complaint := range unknown {
		if field, named := errors.AsType[strictjson.FieldError](complaint); named {
			h.Unknown = append(h.Unknown, "spec."+field.FieldPath())
		}
	}
	switch {
	case h.wanted.Spec.KubeConfig != nil:
		return nil, snag.Invalidf("%s has spec.kubeConfig, so its release is on another cluster, "+
			"which unsnag does not follow: run it against that cluster with RELEASE CHART --deployer flux", ref)
	case h.wanted.HasChartRef() == h.wanted.HasChartTemplate():
		return nil, snag.Invalidf("%s must have either spec.chart or spec.chartRef", ref)
	}
	if !validNames(h.Release()) {
		return nil, snag.Invalidf("%s has an invalid release name, target namespace or storage namespace", ref)
	}
	return h, nil
}

func validNames(release snag.Release) bool {
	if chartutil.ValidateReleaseName(release.Name) != nil {
		return false
	}
	isLabel := func(name string) bool { return len(validation.IsDNS1123Label(name)) == 0 }
	return isLabel(release.Namespace) && isLabel(release.StorageNamespace)
}

// Release returns the Helm release that Flux deploys to.
func (h *HelmRelease) Release() snag.Release {
	name := h.wanted.GetReleaseName()
	const longest, hashDigits = 53, 12
	if len(name) > longest {
		name = fmt.Sprintf("%s-%x", name[:longest-hashDigits-1], sha256.Sum256([]byte(name)))[:longest]
	}
	namespace, storage := h.wanted.GetReleaseNamespace(), h.wanted.GetStorageNamespace()
	return snag.Release{Name: name, Namespace: namespace, StorageNamespace: storage}
}

// Installed returns the Helm release that Flux last worked on, if any.
func (h *HelmRelease) Installed() (snag.Release, bool) {
	latest, storage := h.live.Status.History.Latest(), h.live.Status.StorageNamespace
	if latest == nil || storage == "" {
		return snag.Release{}, false
	}
	return snag.Release{Name: latest.Name, Namespace: latest.Namespace, StorageNamespace: storage}, true
}

func (h *HelmRelease) identityChange(chartName string) string {
	installed, known := h.Installed()
	if !known {
		return ""
	}
	changes := [][3]string{
		{"storage namespace", installed.StorageNamespace, h.Release().StorageNamespace},
		{"target namespace", installed.Namespace, h.Release().Namespace},
		{"release name", installed.Name, h.Release().Name},
	}
	if h.wanted.GetUpgrade().GetChartNameChangeStrategy() == helmv2.ChartNameChangeStrategyReinstall {
		changes = append(changes, [3]string{"chart name", h.live.Status.History.Latest().ChartName, chartName})
	}
	for _, change := range changes {
		if change[1] != change[2] {
			return fmt.Sprintf("The %s changes from %s to %s", change[0], change[1], change[2])
		}
	}
	return ""
}

// ReusesName reports whether Flux may install over the records of an uninstalled release.
func (h *HelmRelease) ReusesName() bool { return h.wanted.GetInstall().Replace }

// KeepsHistory reports whether Flux's uninstall leaves the records.
func (h *HelmRelease) KeepsHistory() bool { return h.wanted.GetUninstall().KeepHistory }

// Applied reports whether the live HelmRelease already asks for this upgrade. One from a file may be ahead of it.
func (h *HelmRelease) Applied() bool {
	return h.Object != nil && inputs(h.wanted) == inputs(h.live)
}

// inputs spells what decides the outcome of an upgrade, apart from the defaults that only the server fills in.
func inputs(release helmv2.HelmRelease) string {
	spec := release.Spec
	decisive := []any{release.GetReleaseName(), release.GetReleaseNamespace(), release.GetStorageNamespace(),
		spec.ChartRef, canonical(release.GetValues()), spec.ValuesFrom, spec.PostRenderers, spec.CommonMetadata}
	if spec.Chart != nil {
		chart := spec.Chart.Spec
		decisive = append(decisive, chart.Chart, cmp.Or(chart.Version, anyVersion), chart.SourceRef, chart.ValuesFiles)
	}
	return canonical(decisive)
}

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
