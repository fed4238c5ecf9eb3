package snag

import "k8s.io/apimachinery/pkg/runtime/schema"

// The kinds that get special treatment.
var (
	ClusterRole        = schema.GroupKind{Group: "rbac.authorization.k8s.io", Kind: "ClusterRole"}
	ClusterRoleBinding = schema.GroupKind{Group: "rbac.authorization.k8s.io", Kind: "ClusterRoleBinding"}
	Role               = schema.GroupKind{Group: "rbac.authorization.k8s.io", Kind: "Role"}
	RoleBinding        = schema.GroupKind{Group: "rbac.authorization.k8s.io", Kind: "RoleBinding"}
	CRD                = schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}
	DaemonSet          = schema.GroupKind{Group: "apps", Kind: "DaemonSet"}
	ControllerRevision = schema.GroupKind{Group: "apps", Kind: "ControllerRevision"}
	Deployment         = schema.GroupKind{Group: "apps", Kind: "Deployment"}
	ReplicaSet         = schema.GroupKind{Group: "apps", Kind: "ReplicaSet"}
	StatefulSet        = schema.GroupKind{Group: "apps", Kind: "StatefulSet"}
	CronJob            = schema.GroupKind{Group: "batch", Kind: "CronJob"}
	Job                = schema.GroupKind{Group: "batch", Kind: "Job"}
	Ingress            = schema.GroupKind{Group: "networking.k8s.io", Kind: "Ingress"}
	NetworkPolicy      = schema.GroupKind{Group: "networking.k8s.io", Kind: "NetworkPolicy"}
	DisruptionBudget   = schema.GroupKind{Group: "policy", Kind: "PodDisruptionBudget"}
	IngressClass       = schema.GroupKind{Group: "networking.k8s.io", Kind: "IngressClass"}
	PriorityClass      = schema.GroupKind{Group: "scheduling.k8s.io", Kind: "PriorityClass"}
	RuntimeClass       = schema.GroupKind{Group: "node.k8s.io", Kind: "RuntimeClass"}
	StorageClass       = schema.GroupKind{Group: "storage.k8s.io", Kind: "StorageClass"}
	LimitRange         = schema.GroupKind{Kind: "LimitRange"}
	ResourceQuota      = schema.GroupKind{Kind: "ResourceQuota"}
	Claim              = schema.GroupKind{Kind: "PersistentVolumeClaim"}
	ConfigMap          = schema.GroupKind{Kind: "ConfigMap"}
	Namespace          = schema.GroupKind{Kind: "Namespace"}
	Pod                = schema.GroupKind{Kind: "Pod"}
	Secret             = schema.GroupKind{Kind: "Secret"}
	Service            = schema.GroupKind{Kind: "Service"}
	ServiceAccount     = schema.GroupKind{Kind: "ServiceAccount"}
	Volume             = schema.GroupKind{Kind: "PersistentVolume"}
)

// HoldsData reports whether deleting the object can destroy data. unsnag never deletes these, whatever the flags say.
func (r Ref) HoldsData() bool { return r.Is(Claim, Volume, Namespace, CRD) }

// IsBinding reports whether the object is a RoleBinding or a ClusterRoleBinding.
func (r Ref) IsBinding() bool { return r.Is(RoleBinding, ClusterRoleBinding) }

// All returns the reference to all objects of a kind in a namespace, in version v1. Without a namespace, it stands for
// those of the whole cluster.
func All(kind schema.GroupKind, namespace string) Ref {
	return Key{GroupKind: kind, Namespace: namespace}.V1()
}

// NamespaceRef returns the reference to a Namespace.
func NamespaceRef(name string) Ref { return Ref{APIVersion: "v1", Kind: Namespace.Kind, Name: name} }

// CRDRef returns the reference to a CustomResourceDefinition.
func CRDRef(name string) Ref { return Ref{APIVersion: CRD.Group + "/v1", Kind: CRD.Kind, Name: name} }

// ClaimRef returns the reference to a PersistentVolumeClaim or, without a name, to all of a namespace.
func ClaimRef(namespace, name string) Ref {
	return Ref{APIVersion: "v1", Kind: Claim.Kind, Namespace: namespace, Name: name}
}
