package flux

import (
	"encoding/json"
	"net/http"
	"slices"

	helmv2 "github.com/fluxcd/helm-controller/api/v2"
	fluxmeta "github.com/fluxcd/pkg/apis/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/snag"
)

var suspend = fields.At("spec", "suspend")

// SuspendedByUs reports whether a run of unsnag has suspended the HelmRelease. The field's manager says so,
// which outlasts a kill, and stops being true as soon as anyone else sets the field.
func (h *HelmRelease) SuspendedByUs() bool {
	if !h.live.Spec.Suspend {
		return false
	}
	managers := fields.OwnersOf(h.Object).Holding(suspend).Managers()
	return slices.Equal(managers, []string{snag.FieldManager})
}

// Suspended reports whether somebody else has suspended the HelmRelease.
func (h *HelmRelease) Suspended() bool { return h.live.Spec.Suspend && !h.SuspendedByUs() }

// MayAct reports whether Flux could start an operation or correct drift during the repairs, or has to be told to go
// on after them.
func (h *HelmRelease) MayAct() bool {
	if h.Object == nil || h.Suspended() {
		return false
	}
	// One that has given up on an older spec is left so, since resuming would make it try that spec again.
	return h.Applied() || !h.Stalled()
}

// Suspension returns the write that suspends the HelmRelease, if it is still as it was read.
func (h *HelmRelease) Suspension() cluster.Request {
	return h.patch(map[string]any{"suspend": true}, nil)
}

// Resumption returns the write that lifts the suspension. With a token, it also has a failed release retried from the
// start.
func (h *HelmRelease) Resumption(token string) cluster.Request {
	var annotations map[string]string
	if token != "" {
		annotations = map[string]string{
			fluxmeta.ReconcileRequestAnnotation: token, helmv2.ResetRequestAnnotation: token,
		}
	}
	return h.patch(map[string]any{"suspend": nil}, annotations)
}

func (h *HelmRelease) patch(spec map[string]any, annotations map[string]string) cluster.Request {
	patch := unstructured.Unstructured{Object: map[string]any{"spec": spec}}
	patch.SetResourceVersion(h.live.ResourceVersion)
	patch.SetAnnotations(annotations)
	if len(h.live.ManagedFields) == 0 {
		// The server keeps no account of an object whose managed fields have been cleared, until it is given an entry.
		patch.SetAPIVersion(h.Ref.APIVersion)
		fields.Share(&patch, snag.FieldManager, suspend)
	}
	body, _ := json.Marshal(patch.Object) // plain maps always encode
	return cluster.Request{
		Method: http.MethodPatch, Path: HelmReleases.Path(h.Ref.Namespace, h.Ref.Name),
		Query: cluster.ManagedBy(""), ContentType: string(types.MergePatchType), Body: body,
	}
}
