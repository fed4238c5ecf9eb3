package guards

import (
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/workload"
)

// GlobalDefault is the field that makes a PriorityClass the default.
var GlobalDefault = fields.At("globalDefault")

var (
	defaultStorage     = fields.Annotations.Child("storageclass.kubernetes.io/is-default-class")
	betaDefaultStorage = fields.Annotations.Child("storageclass.beta.kubernetes.io/is-default-class")
	betaStorageClass   = fields.Annotations.Child("volume.beta.kubernetes.io/storage-class")
	defaultIngress     = fields.Annotations.Child("ingressclass.kubernetes.io/is-default-class")
	betaIngressClass   = fields.Annotations.Child("kubernetes.io/ingress.class")
)

// GivesDefaults reports whether the server may fill in a new object from the source.
func GivesDefaults(source snag.Key, to snag.Ref) bool {
	switch source.GroupKind {
	case snag.StorageClass:
		return to.Is(snag.Claim)
	case snag.IngressClass:
		return to.Is(snag.Ingress)
	case snag.PriorityClass:
		return to.Is(snag.Pod)
	case snag.LimitRange:
		return to.Is(snag.Pod) && source.Namespace == to.Namespace
	default:
		return false
	}
}

// Defaulted returns a copy of a new object with what the server fills in from a source, which may be nil.
func Defaulted(source, obj fields.Object) fields.Object {
	filled := obj.DeepCopy()
	if source == nil {
		return filled
	}
	switch ref := snag.RefOf(source); {
	case ref.Is(snag.StorageClass):
		isDefault := defaultStorage.Text(source) == "true" || betaDefaultStorage.Text(source) == "true"
		if isDefault && !betaStorageClass.Has(obj) {
			fill(filled, workload.StorageClass, ref.Name)
		}
	case ref.Is(snag.IngressClass):
		if defaultIngress.Text(source) == "true" && !betaIngressClass.Has(obj) {
			fill(filled, fields.Spec.Child("ingressClassName"), ref.Name)
		}
	case ref.Is(snag.PriorityClass):
		if name := fields.Spec.Child("priorityClassName"); GlobalDefault.True(source) && name.Text(obj) == "" {
			name.Set(filled, ref.Name)
		}
	case ref.Is(snag.LimitRange):
		fillResources(source, obj, filled)
	}
	return filled
}

func fill[Value any](obj fields.Object, path fields.Path, value Value) {
	if !path.Has(obj) {
		path.Set(obj, value)
	}
}

func fillResources(limitRange, pod, filled fields.Object) {
	for _, item := range fields.Spec.Child("limits").Items(limitRange) {
		for _, container := range workload.Containers(pod) {
			if fields.At("type").Text(item) != "Container" || !container.Has(pod) {
				continue
			}
			limits, requests := container.Child("resources", "limits"), container.Child("resources", "requests")
			for name, amount := range fields.At("default").Map(item) {
				fill(filled, limits.Child(name), amount)
			}
			for name, amount := range fields.At("defaultRequest").Map(item) {
				if !limits.Child(name).Has(pod) { // a request that is left out copies the container's own limit
					fill(filled, requests.Child(name), amount)
				}
			}
		}
	}
}
