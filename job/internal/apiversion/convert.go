// Package apiversion knows how built-in kinds changed from one API version to the next.
package apiversion

import (
	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/install"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apiextensionsv1beta1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1beta1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/unsnag/unsnag/job/internal/fields"
)

var spec = fields.At("spec")

// Home returns the group that a kind lives in today. Only the extensions group was split up.
func Home(kind schema.GroupKind) string {
	if kind.Group != "extensions" {
		return kind.Group
	}
	switch kind.Kind {
	case "Ingress", "NetworkPolicy":
		return "networking.k8s.io"
	case "PodSecurityPolicy":
		return "policy"
	default:
		return "apps"
	}
}

// Convert returns a copy of the document in another version. Custom resources, and kinds whose schema stayed, change
// only their apiVersion.
func Convert(doc fields.Object, to schema.GroupVersion) fields.Object {
	from := doc.GroupVersionKind().Version
	converted := doc.DeepCopy()
	converted.SetAPIVersion(to.String())
	switch kind := to.WithKind(doc.GetKind()); {
	case kind.Group == "apps":
		convertWorkload(converted)
	case kind.Group == "networking.k8s.io" && kind.Kind == "Ingress" && to.Version == "v1":
		convertIngress(converted)
	case kind.Group == "autoscaling" && from == "v2beta1":
		convertMetrics(converted)
	case kind.Group == "admissionregistration.k8s.io" && from == "v1beta1":
		convertWebhooks(converted)
	case kind.Group == "apiextensions.k8s.io" && from == "v1beta1":
		convertCRD(converted)
	}
	return converted
}

func setDefault(obj fields.Object, path fields.Path, value any) {
	if !path.Has(obj) {
		path.Set(obj, value)
	}
}

func move(obj fields.Object, from, to fields.Path) {
	if value, found := from.Get(obj); found {
		from.Remove(obj)
		to.Set(obj, value)
	}
}

// convertWorkload spells out the selector, which the beta versions took from the pod template.
func convertWorkload(workload fields.Object) {
	if labels := spec.Child("template", "metadata", "labels").Map(workload); labels != nil {
		setDefault(workload, spec.Child("selector"), map[string]any{"matchLabels": labels})
	}
	spec.Child("rollbackTo").Remove(workload)
	spec.Child("templateGeneration").Remove(workload)
}

func convertIngress(ingress fields.Object) {
	move(ingress, spec.Child("backend"), spec.Child("defaultBackend"))
	convertBackend(ingress, spec.Child("defaultBackend"))
	for _, rule := range spec.Child("rules").Items(ingress) {
		for _, route := range fields.At("http", "paths").Items(rule) {
			setDefault(route, fields.At("pathType"), "ImplementationSpecific")
			convertBackend(route, fields.At("backend"))
		}
	}
}

func convertBackend(obj fields.Object, backend fields.Path) {
	move(obj, backend.Child("serviceName"), backend.Child("service", "name"))
	port := "number"
	if backend.Child("servicePort").Text(obj) != "" {
		port = "name"
	}
	move(obj, backend.Child("servicePort"), backend.Child("service", "port", port))
}

func convertMetrics(autoscaler fields.Object) {
	for _, metric := range spec.Child("metrics").Items(autoscaler) {
		for _, name := range []string{"resource", "containerResource", "pods", "object", "external"} {
			source := fields.At(name)
			if name == "object" {
				move(metric, source.Child("target"), source.Child("describedObject"))
			}
			move(metric, source.Child("metricName"), source.Child("metric", "name"))
			move(metric, source.Child("selector"), source.Child("metric", "selector"))
			move(metric, source.Child("metricSelector"), source.Child("metric", "selector"))
			for _, goal := range []struct{ was, is, kind string }{
				{"targetValue", "value", "Value"},
				{"targetAverageValue", "averageValue", "AverageValue"},
				{"averageValue", "averageValue", "AverageValue"},
				{"targetAverageUtilization", "averageUtilization", "Utilization"},
			} {
				if source.Child(goal.was).Has(metric) {
					move(metric, source.Child(goal.was), source.Child("target", goal.is))
					source.Child("target", "type").Set(metric, goal.kind)
				}
			}
		}
	}
}

// convertWebhooks spells out the defaults of v1beta1 that v1 requires or changed.
func convertWebhooks(configuration fields.Object) {
	for _, webhook := range fields.At("webhooks").Items(configuration) {
		setDefault(webhook, fields.At("admissionReviewVersions"), []any{"v1beta1"})
		setDefault(webhook, fields.At("sideEffects"), "None")
		setDefault(webhook, fields.At("failurePolicy"), "Ignore")
	}
}

// convertCRD leaves a definition that Kubernetes' own conversion rejects as it is, since Helm only diffs against it.
func convertCRD(crd fields.Object) {
	scheme := runtime.NewScheme()
	install.Install(scheme)
	var (
		old     apiextensionsv1beta1.CustomResourceDefinition
		hub     apiextensions.CustomResourceDefinition
		current apiextensionsv1.CustomResourceDefinition
	)
	if runtime.DefaultUnstructuredConverter.FromUnstructured(crd.Object, &old) != nil {
		return
	}
	scheme.Default(&old)
	if scheme.Convert(&old, &hub, nil) != nil || scheme.Convert(&hub, &current, nil) != nil {
		return
	}
	if converted, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&current.Spec); err == nil {
		crd.Object["spec"] = converted
	}
}
