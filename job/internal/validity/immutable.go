package validity

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/workload"
)

// fixed are the fields that no supported version of Kubernetes lets an update change, by Kind.group.
var fixed = map[string][]string{
	"Deployment.apps":  {"spec.selector"},
	"DaemonSet.apps":   {"spec.selector"},
	"ReplicaSet.apps":  {"spec.selector"},
	"StatefulSet.apps": {"spec.selector", "spec.serviceName", "spec.podManagementPolicy", "spec.volumeClaimTemplates"},
	"Job.batch": {
		"spec.selector", "spec.completionMode", "spec.podFailurePolicy", "spec.successPolicy",
		"spec.backoffLimitPerIndex", "spec.managedBy",
	},
	"Secret":                {"type"},
	"ResourceQuota":         {"spec.scopes"},
	"PersistentVolumeClaim": {"spec.accessModes", "spec.selector", "spec.volumeMode", "spec.dataSource"},
	"PersistentVolume": {
		"spec.volumeMode", "spec.csi.driver", "spec.csi.volumeHandle", "spec.hostPath", "spec.local", "spec.nfs",
	},

	"StorageClass.storage.k8s.io": {"provisioner", "parameters", "reclaimPolicy", "volumeBindingMode"},

	"RoleBinding.rbac.authorization.k8s.io":         {"roleRef"},
	"ClusterRoleBinding.rbac.authorization.k8s.io":  {"roleRef"},
	"CSIDriver.storage.k8s.io":                      {"spec.attachRequired", "spec.volumeLifecycleModes"},
	"PriorityClass.scheduling.k8s.io":               {"value", "preemptionPolicy"},
	"IngressClass.networking.k8s.io":                {"spec.controller"},
	"RuntimeClass.node.k8s.io":                      {"handler"},
	"CustomResourceDefinition.apiextensions.k8s.io": {"spec.scope", "spec.names.kind"},
}

var (
	serviceType = fields.Spec.Child("type")
	clusterIP   = fields.Spec.Child("clusterIP")
)

// OfUpdate returns what the server has against turning the stored object into the settled one. The definition is that
// of a custom resource, or nil.
func OfUpdate(stored, settled, definition fields.Object) field.ErrorList {
	ref := snag.RefOf(stored)
	var paths []fields.Path
	for _, name := range slices.Concat(fixed[ref.GVK().GroupKind().String()], fixedByState(stored, settled)) {
		paths = append(paths, fields.At(strings.Split(name, ".")...))
	}
	paths = append(paths, fixedBySchema(definition, stored, settled)...)

	var problems field.ErrorList
	changed := fields.Changed(stored, settled)
	for _, path := range paths {
		if touches(changed, path) && !path.Same(stored, settled) {
			problems = append(problems, invalid(path, "field is immutable"))
		}
	}
	switch {
	case ref.Is(snag.Claim) && !mayResize(stored, settled):
		problems = append(problems,
			invalid(workload.RequestedSize, "only a bound claim can be resized, and none can shrink"))
	case ref.Is(snag.CRD):
		problems = append(problems, ofStoredVersions(stored, settled)...)
	}
	return problems
}

// fixedByState returns the fields that are immutable only in some objects of their kind.
func fixedByState(stored, settled fields.Object) (names []string) {
	when := func(applies bool, more ...string) {
		if applies {
			names = append(names, more...)
		}
	}
	switch ref := snag.RefOf(stored); {
	case ref.Is(snag.Secret, snag.ConfigMap):
		when(fields.At("immutable").True(stored), "data", "binaryData", "immutable")
	case ref.Is(snag.Job):
		when(!fields.Spec.Child("suspend").True(stored), "spec.template")
		when(fields.Spec.Child("completionMode").Text(stored) != "Indexed", "spec.completions")
	case ref.Is(snag.Claim):
		when(workload.StorageClass.Has(stored), "spec.storageClassName")
		when(fields.Spec.Child("volumeName").Has(stored), "spec.volumeName")
	case ref.Is(snag.Service):
		was, will := serviceType.Text(stored), serviceType.Text(settled)
		when(was != "ExternalName" && will != "ExternalName", "spec.clusterIP")
		when(was == "LoadBalancer" && will == "LoadBalancer", "spec.loadBalancerClass")
	}
	return names
}

func mayResize(stored, settled fields.Object) bool {
	was, will := workload.Size(stored), workload.Size(settled)
	if !workload.Bound(stored) {
		return will.Cmp(was) == 0
	}
	if will.Cmp(was) >= 0 {
		return true
	}
	// A request that was never met may be lowered.
	capacity, err := resource.ParseQuantity(fields.At("status", "capacity", "storage").Text(stored))
	return err == nil && will.Cmp(capacity) > 0
}

func ofStoredVersions(stored, settled fields.Object) (problems field.ErrorList) {
	inUse := fields.At("status", "storedVersions")
	for at, name := range inUse.Texts(stored) {
		if versionNamed(settled, name) == nil {
			problems = append(problems, invalid(inUse.Item(at), "must appear in spec.versions"))
		}
	}
	return problems
}

func versionNamed(definition fields.Object, name string) fields.Object {
	for _, version := range fields.Spec.Child("versions").Items(definition) {
		if fields.At("name").Text(version) == name {
			return version
		}
	}
	return nil
}

// fixedBySchema returns the fields of a custom resource that have the usual rule, self == oldSelf.
func fixedBySchema(definition, stored, settled fields.Object) (paths []fields.Path) {
	version := versionNamed(definition, stored.GroupVersionKind().Version)
	var visit func(schema, path fields.Path)
	visit = func(schema, path fields.Path) {
		// The server passes over such a rule where either side has no value.
		if !path.Has(stored) || !path.Has(settled) {
			return
		}
		// It also fills in defaults first, so a field that is merely left out proves nothing.
		isFixed := slices.ContainsFunc(schema.Child("x-kubernetes-validations").Items(version), forbidsChange)
		if isFixed && touches(fields.Unmet(settled, stored), path) {
			paths = append(paths, path)
		}
		for name := range schema.Child("properties").Map(version) {
			visit(schema.Child("properties", name), path.Child(name))
		}
	}
	visit(fields.At("schema", "openAPIV3Schema", "properties", "spec"), fields.Spec)
	return fields.Outermost(paths)
}

func forbidsChange(validation fields.Object) bool {
	rule := strings.Join(strings.Fields(fields.At("rule").Text(validation)), "")
	return rule == "self==oldSelf" || rule == "oldSelf==self"
}
