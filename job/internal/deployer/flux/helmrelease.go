package flux

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"

	helmv2 "github.com/fluxcd/helm-controller/api/v2"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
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
