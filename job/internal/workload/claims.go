package workload

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// The fields of a claim, and of a StatefulSet's claims.
var (
	RequestedSize  = fields.Spec.Child("resources", "requests", "storage")
	StorageClass   = fields.Spec.Child("storageClassName")
	ClaimTemplates = fields.Spec.Child("volumeClaimTemplates")
	FirstOrdinal   = fields.Spec.Child("ordinals", "start")
)

// ServiceName is the field that names the Service under which a StatefulSet's pods have their names.
var ServiceName = fields.Spec.Child("serviceName")

// Expandable is the field of a StorageClass that lets its claims grow.
var Expandable = fields.At("allowVolumeExpansion")

// The two occasions that a StatefulSet's retention policy speaks of.
const (
	WhenDeleted = "whenDeleted"
	WhenScaled  = "whenScaled"
)

// Size returns what a claim, or a template for one, requests.
func Size(claim fields.Object) resource.Quantity {
	given, _ := RequestedSize.Get(claim)
	size, _ := resource.ParseQuantity(fmt.Sprint(given)) // the server has validated it
	return size
}

// Bound reports whether a claim has a volume, or a volume a claim.
func Bound(obj fields.Object) bool { return fields.At("status", "phase").Text(obj) == "Bound" }

// DeletesClaims reports whether a StatefulSet's retention policy deletes its claims WhenDeleted or WhenScaled.
func DeletesClaims(set fields.Object, when string) bool {
	return fields.Spec.Child("persistentVolumeClaimRetentionPolicy", when).Text(set) == "Delete"
}

// Ordinal returns the ordinal of a claim, and whether a StatefulSet made it from the template.
func Ordinal(claim string, template, set fields.Object) (int64, bool) {
	suffix, matches := strings.CutPrefix(claim, template.GetName()+"-"+set.GetName()+"-")
	ordinal, err := strconv.ParseInt(suffix, 10, 64)
	return ordinal, matches && err == nil
}

// ClaimName returns the name of the claim that a StatefulSet makes for a replica, counted from 0.
func ClaimName(template, set fields.Object, replica int64) string {
	return fmt.Sprintf("%s-%s-%d", template.GetName(), set.GetName(), FirstOrdinal.Int(set)+replica)
}

// MakesClaim reports whether a claim is one that a StatefulSet uses, at its present scale or a larger one.
func MakesClaim(set fields.Object, claim string) bool {
	return slices.ContainsFunc(ClaimTemplates.Items(set), func(template fields.Object) bool {
		ordinal, ours := Ordinal(claim, template, set)
		return ours && ordinal >= FirstOrdinal.Int(set)
	})
}

// TemplatedClaims names the claims that a StatefulSet makes for so many replicas.
func TemplatedClaims(set fields.Object, replicas int64) []string {
	var names []string
	for _, template := range ClaimTemplates.Items(set) {
		for replica := range replicas {
			names = append(names, ClaimName(template, set, replica))
		}
	}
	return names
}

// volumesOf returns the volumes of a pod template that its pods get. A claim template replaces the volume of its name.
func volumesOf(workload fields.Object) []fields.Object {
	volumes := PodSpec(snag.RefOf(workload)).Child("volumes").Items(workload)
	return slices.DeleteFunc(volumes, func(volume fields.Object) bool {
		return slices.ContainsFunc(ClaimTemplates.Items(workload), func(template fields.Object) bool {
			return template.GetName() == fields.At("name").Text(volume)
		})
	})
}

// Storage names the claims that a workload mounts. A StatefulSet's template stands as the name of its first claim.
func Storage(workload fields.Object) []string {
	if workload == nil || PodSpec(snag.RefOf(workload)) == nil {
		return nil
	}
	var names []string
	for _, volume := range volumesOf(workload) {
		if name := fields.At("persistentVolumeClaim", "claimName").Text(volume); name != "" {
			names = append(names, name)
		}
	}
	for _, template := range ClaimTemplates.Items(workload) {
		names = append(names, ClaimName(template, workload, 0))
	}
	return names
}

// AllStorage is Storage with the claims of every replica.
func AllStorage(workload fields.Object) []string {
	names := Storage(workload)
	for _, template := range ClaimTemplates.Items(workload) {
		for replica := int64(1); replica < Replicas.Int(workload); replica++ {
			names = append(names, ClaimName(template, workload, replica))
		}
	}
	return names
}
