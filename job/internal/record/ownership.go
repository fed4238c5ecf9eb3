package record

import (
	"slices"
	"strings"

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
	HookWeight       = fields.At("metadata", "annotations", "helm.sh/hook-weight")
)

// The values of ManagedBy and ResourcePolicy that Helm acts on.
const (
	Helm = "Helm"
	Keep = "keep"
)

// Origin is unsnag's own mark. It says that unsnag, not Helm, made an object part of the release.
var Origin = fields.At("metadata", "annotations", "unsnag/origin")

// The values of Origin.
const (
	Adopted = "adopted" // also says that unsnag set the keep annotation
	Created = "created"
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

// SaysKeep is Kept in any spelling, as an uninstall reads the annotation.
func SaysKeep(obj fields.Object) bool {
	return strings.EqualFold(strings.TrimSpace(ResourcePolicy.Text(obj)), Keep)
}

// Skipped reports whether an uninstall passes over a stored document, which it does for any policy, even an empty one.
func Skipped(doc fields.Object) bool {
	_, annotated := fields.Annotations.Map(doc)[ResourcePolicy.Last()]
	return annotated
}

// KeptOnPurpose reports whether an object's keep annotation is any other than the one from its adoption.
func KeptOnPurpose(live fields.Object) bool {
	if !Kept(live) {
		return false
	}
	// The adoption wrote both annotations at once, so whoever holds only one has set it since.
	setBy := fields.OwnersOf(live).Holding(ResourcePolicy)
	byOther := len(setBy.Holding(Origin)) < len(setBy)
	return byOther || Origin.Text(live) != Adopted
}

// ByHelm reports whether an entry of managedFields is that of Helm, on the command line or inside Flux.
func ByHelm(owner fields.Owner) bool { return snag.TraitsOfManager(owner.Manager).AppliesByHelm }

// DeployedFor reports whether Helm itself put the live object there for the release. Annotations alone do not show
// that, since controllers copy them to what they create.
func DeployedFor(live fields.Object, release snag.Release) bool {
	if live == nil || !Annotated(live, release) || HookEvents.Has(live) {
		return false
	}
	if len(live.GetOwnerReferences()) > 0 || live.GetDeletionTimestamp() != nil {
		return false
	}
	entries := fields.At("metadata", "managedFields").Items(live)
	return len(entries) == 0 || slices.ContainsFunc(entries, func(entry fields.Object) bool {
		return snag.TraitsOfManager(fields.At("manager").Text(entry)).AppliesByHelm
	})
}
