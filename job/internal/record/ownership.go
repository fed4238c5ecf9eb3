package record

import (
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// Helm's marks on the objects of a release.
var (
	ManagedBy        = labelsPath.Child("app.kubernetes.io/managed-by")
	ReleaseName      = fields.At("metadata", "annotations", "meta.helm.sh/release-name")
	ReleaseNamespace = fields.At("metadata", "annotations", "meta.helm.sh/release-namespace")
	ResourcePolicy   = fields.At("metadata", "annotations", "helm.sh/resource-policy")
	HookEvents       = fields.At("metadata", "annotations", "helm.sh/hook")
)

// The values of ManagedBy and ResourcePolicy that Helm acts on.
const (
	Helm = "Helm"
	Keep = "keep"
)

// Stamp marks an object as the release's, as Helm does to all that it applies.
func Stamp(obj fields.Object, release snag.Release) {
	ManagedBy.Set(obj, Helm)
	ReleaseName.Set(obj, release.Name)
	ReleaseNamespace.Set(obj, release.NamedNamespace())
}

// Annotated reports whether the object's annotations name the release.
func Annotated(obj fields.Object, release snag.Release) bool {
	return ReleaseName.Text(obj) == release.Name && ReleaseNamespace.Text(obj) == release.NamedNamespace()
}

// Owned reports whether the object passes Helm's ownership check.
func Owned(obj fields.Object, release snag.Release) bool {
	return Annotated(obj, release) && ManagedBy.Text(obj) == Helm
}

// Kept reports whether an upgrade that drops the live object leaves it in place.
func Kept(obj fields.Object) bool { return ResourcePolicy.Text(obj) == Keep }
