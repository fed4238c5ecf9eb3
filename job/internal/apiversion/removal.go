package apiversion

import (
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
)

// RemovedIn returns the minor version of Kubernetes 1 that stops serving a built-in kind, or 0 if none is announced.
// It goes by the lifecycle that Kubernetes publishes with its types.
func RemovedIn(gvk schema.GroupVersionKind) int {
	if gvk.Kind == "PodSecurityPolicy" { // its type is gone from the library
		return map[string]int{"extensions": 16, "policy": 25}[gvk.Group]
	}
	if removed, known := retired[gvk.GroupVersion().String()]; known {
		return removed
	}
	typed, _ := scheme.Scheme.New(gvk) // nil for a kind that is not built in
	if lifecycle, announced := typed.(interface{ APILifecycleRemoved() (major, minor int) }); announced {
		_, minor := lifecycle.APILifecycleRemoved()
		return minor
	}
	return 0
}

// retired lists the versions whose types the client library does not have.
var retired = map[string]int{
	"apiextensions.k8s.io/v1beta1":   22,
	"apiregistration.k8s.io/v1beta1": 22,
	"autoscaling/v2beta1":            25,
	"autoscaling/v2beta2":            26,
}
