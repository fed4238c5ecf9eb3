package doc

import (
	"fmt"
	"strings"
)

// Image is the JSONPath of the first container's image in a workload.
const Image = ".spec.template.spec.containers[0].image"

// ConfigMap returns one with data such as "{colour: red}".
func ConfigMap(name, data string) Doc {
	return New("v1", "ConfigMap", name).With("data: " + data)
}

// Secret returns an Opaque one with this stringData.
func Secret(name, stringData string) Doc {
	return New("v1", "Secret", name).With("stringData: " + stringData)
}

// Service selects app: NAME on port 80.
func Service(name string) Doc {
	return New("v1", "Service", name).Spec("{selector: {app: " + name + "}, ports: [{name: http, port: 80}]}")
}

// Deployment selects app: NAME and runs the image app:1 in a container named app. It leaves replicas unset.
func Deployment(name string) Doc {
	return workload("Deployment", name)
}

// DaemonSet is like Deployment.
func DaemonSet(name string) Doc {
	return workload("DaemonSet", name)
}

// StatefulSet is like Deployment. Its pods start in parallel, since none ever becomes ready.
func StatefulSet(name string) Doc {
	return workload("StatefulSet", name).Spec("{serviceName: " + name + ", podManagementPolicy: Parallel}")
}

func workload(kind, name string) Doc {
	return New("apps/v1", kind, name).Pod(containers).Selecting("{app: " + name + "}")
}

const containers = "containers: [{name: app, image: 'app:1'}]"

// Job runs the image app:1 once.
func Job(name string) Doc {
	return New("batch/v1", "Job", name).Pod(containers).Pod("restartPolicy: Never")
}

// Claim asks the scene's StorageClass for a volume.
func Claim(name, size string) Doc {
	return New("v1", "PersistentVolumeClaim", name).Spec(claimSpec(size))
}

// Claiming gives a StatefulSet one claim template of the scene's StorageClass.
func (d Doc) Claiming(name, size string) Doc {
	return d.Spec(fmt.Sprintf("volumeClaimTemplates: [{metadata: {name: %s}, spec: %s}]", name, claimSpec(size)))
}

func claimSpec(size string) string {
	return "{accessModes: [ReadWriteOnce], storageClassName: $NS, resources: {requests: {storage: " + size + "}}}"
}

// Storage returns the scene's StorageClass, which can expand, and a volume of each size for claims to bind to.
func Storage(sizes ...string) []Doc {
	docs := []Doc{New("storage.k8s.io/v1", "StorageClass", "$NS").With("{provisioner: unsnag.test/none, allowVolumeExpansion: true}")}
	for i, size := range sizes {
		docs = append(docs, New("v1", "PersistentVolume", fmt.Sprint("$NS-", i)).Spec(
			"{storageClassName: $NS, accessModes: [ReadWriteOnce], capacity: {storage: "+size+"}, csi: {driver: unsnag.test, volumeHandle: none}}"))
	}
	return docs
}

// Role may read ConfigMaps.
func Role(name string) Doc {
	return New("rbac.authorization.k8s.io/v1", "Role", name).With("rules: [{apiGroups: [''], resources: [configmaps], verbs: [get]}]")
}

// RoleBinding grants a role, such as ClusterRole/view, to a ServiceAccount of the scene.
func RoleBinding(name, role, account string) Doc {
	kind, role, _ := strings.Cut(role, "/")
	return New("rbac.authorization.k8s.io/v1", "RoleBinding", name).
		With(fmt.Sprintf("roleRef: {apiGroup: rbac.authorization.k8s.io, kind: %s, name: %s}", kind, role)).
		With("subjects: [{kind: ServiceAccount, namespace: $NS, name: " + account + "}]")
}

// References to the CRD that GadgetCRD defines and to the resource that Gadget returns. The group is the scene's own.
const (
	GadgetCRDName = "gadgets.$NS.test"
	GadgetCRDRef  = "CustomResourceDefinition/" + GadgetCRDName
	GadgetRef     = "Gadget.$NS.test/main"
)

// GadgetCRD defines a kind whose spec has these properties, such as "{gears: {type: integer}}".
// The last version is the stored one; the default is v1 alone.
func GadgetCRD(properties string, versions ...string) Doc {
	if len(versions) == 0 {
		versions = []string{"v1"}
	}
	items := make([]string, len(versions))
	for i, version := range versions {
		items[i] = fmt.Sprintf("{name: %s, served: true, storage: %t, schema: {openAPIV3Schema: "+
			"{type: object, properties: {spec: {type: object, properties: %s}}}}}", version, i == len(versions)-1, properties)
	}
	return New("apiextensions.k8s.io/v1", "CustomResourceDefinition", GadgetCRDName).
		Spec("{group: $NS.test, scope: Namespaced, names: {kind: Gadget, plural: gadgets}}").
		Spec("versions: [" + strings.Join(items, ", ") + "]")
}

// Gadget returns the custom resource named main, at v1.
func Gadget(spec string) Doc {
	return New("$NS.test/v1", "Gadget", "main").Spec(spec)
}

// FailingHook makes an install or upgrade fail after all its objects are applied: the API server refuses its key.
func FailingHook() Doc {
	return ConfigMap("doomed", "{'no spaces allowed': x}").Hook("post-install,post-upgrade")
}

// Webhook returns a Mutating or Validating webhook on writes of one resource in the scene's namespace.
func Webhook(sort, name, clientConfig, resource string) Doc {
	return New("admissionregistration.k8s.io/v1", sort+"WebhookConfiguration", "$NS").With(fmt.Sprintf(
		"webhooks: [{name: %s, clientConfig: %s, sideEffects: None, admissionReviewVersions: [v1], "+
			"namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: $NS}}, "+
			"rules: [{operations: [CREATE, UPDATE], apiGroups: ['*'], apiVersions: ['*'], resources: [%s]}]}]", name, clientConfig, resource))
}
