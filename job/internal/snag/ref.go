// Package snag is the vocabulary that the other packages share: findings, repairs, consent and the report.
package snag

import (
	"cmp"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Ref names one Kubernetes object.
type Ref struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Namespace  string `json:"namespace,omitempty"`
	Name       string `json:"name"`
}

// Key identifies an object whichever API version it is read through.
type Key struct {
	schema.GroupKind
	Namespace string
	Name      string
}

// Compare orders keys by kind, namespace and name.
func (k Key) Compare(other Key) int {
	return cmp.Or(
		cmp.Compare(k.Group, other.Group), cmp.Compare(k.Kind, other.Kind),
		cmp.Compare(k.Namespace, other.Namespace), cmp.Compare(k.Name, other.Name),
	)
}

// V1 returns the reference in version v1, which every kind has that a pod or a binding can name.
func (k Key) V1() Ref {
	apiVersion, kind := k.WithVersion("v1").ToAPIVersionAndKind()
	return Ref{APIVersion: apiVersion, Kind: kind, Namespace: k.Namespace, Name: k.Name}
}

// RefOf returns the reference to an object.
func RefOf(obj *unstructured.Unstructured) Ref {
	return Ref{APIVersion: obj.GetAPIVersion(), Kind: obj.GetKind(), Namespace: obj.GetNamespace(), Name: obj.GetName()}
}

// GVK returns the group, version and kind.
func (r Ref) GVK() schema.GroupVersionKind {
	return schema.FromAPIVersionAndKind(r.APIVersion, r.Kind)
}

// Key drops the API version.
func (r Ref) Key() Key {
	return Key{GroupKind: r.GVK().GroupKind(), Namespace: r.Namespace, Name: r.Name}
}

// Is reports whether the object is of one of the given kinds.
func (r Ref) Is(kinds ...schema.GroupKind) bool {
	for _, kind := range kinds {
		if r.Kind == kind.Kind && r.GVK().Group == kind.Group {
			return true
		}
	}
	return false
}

// String gives Kind/name, the form that --allow and --skip take.
func (r Ref) String() string {
	if r.Kind == "" {
		return ""
	}
	return r.Kind + "/" + r.Name
}

// Release names a Helm release.
type Release struct {
	Name      string
	Namespace string
	// StorageNamespace holds the records, the journal and the Lease. Only Flux sets it apart from Namespace.
	StorageNamespace string
	// RecordedNamespace is the one that the records name, if they were copied from there. Helm goes on naming it in the
	// templates and the ownership annotations, and puts objects without a namespace into Namespace.
	RecordedNamespace string
}

// NamedNamespace returns the namespace that Helm gives as the release's.
func (r Release) NamedNamespace() string { return cmp.Or(r.RecordedNamespace, r.Namespace) }

// KeysOf returns the keys of the objects, as a set.
func KeysOf(objects []*unstructured.Unstructured) map[Key]bool {
	keys := map[Key]bool{}
	for _, obj := range objects {
		keys[RefOf(obj).Key()] = true
	}
	return keys
}
