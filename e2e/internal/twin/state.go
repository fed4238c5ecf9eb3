package twin

import (
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
)

const claimKind = "PersistentVolumeClaim"

// resources are all that a history may hold.
var resources = map[string]schema.GroupVersionResource{
	"ConfigMap":      {Version: "v1", Resource: "configmaps"},
	"Secret":         {Version: "v1", Resource: "secrets"},
	"Service":        {Version: "v1", Resource: "services"},
	"ServiceAccount": {Version: "v1", Resource: "serviceaccounts"},
	"Pod":            {Version: "v1", Resource: "pods"},
	claimKind:        {Version: "v1", Resource: "persistentvolumeclaims"},
	"Deployment":     {Group: "apps", Version: "v1", Resource: "deployments"},
	"ReplicaSet":     {Group: "apps", Version: "v1", Resource: "replicasets"},
	"StatefulSet":    {Group: "apps", Version: "v1", Resource: "statefulsets"},
	"RoleBinding":    {Group: "rbac.authorization.k8s.io", Version: "v1", Resource: "rolebindings"},
	"Gadget":         {Group: Group, Version: "v1", Resource: "gadgets"},
}

// state is a namespace at one moment.
type state struct {
	// objects are by Kind/name. They leave out what has a field of its own below, and unsnag's journals.
	objects map[string]*object
	// pods are those of workloads.
	pods []*object
	// replicaSets stand between a Deployment and its pods.
	replicaSets []*object
	// records are Helm's, by name.
	records map[string]*object
}

type object struct {
	*unstructured.Unstructured

	fields fields
}

func refOf(obj *unstructured.Unstructured) string { return obj.GetKind() + "/" + obj.GetName() }

func (t *twin) look() state {
	now := state{objects: map[string]*object{}, records: map[string]*object{}}
	for _, kind := range t.kinds {
		client := t.Dynamic.Resource(resources[kind]).Namespace(t.Namespace)
		list, err := client.List(t.T.Context(), metav1.ListOptions{})
		t.Must(err)
		for i := range list.Items {
			now.add(&list.Items[i])
		}
	}
	return now
}

func (s *state) add(obj *unstructured.Unstructured) {
	switch name := obj.GetName(); {
	case strings.HasPrefix(name, "unsnag."), name == "kube-root-ca.crt":
	case strings.HasPrefix(name, "sh.helm.release."):
		s.records[name] = &object{Unstructured: obj}
	case obj.GetKind() == "ReplicaSet":
		s.replicaSets = append(s.replicaSets, &object{Unstructured: obj})
	case obj.GetKind() == "Pod" && obj.GetGenerateName() != "":
		s.pods = append(s.pods, &object{obj, fieldsOf(obj)})
	default:
		s.objects[refOf(obj)] = &object{obj, fieldsOf(obj)}
	}
}

func (s state) refs() []string { return slices.Sorted(maps.Keys(s.objects)) }

// looksDamaged reports whether an uninstall has left what lost or broken records would leave too: a revision that is
// still marked deployed, or the release's objects without any record.
func (s state) looksDamaged() bool {
	statuses := map[string]bool{}
	for _, record := range s.records {
		statuses[record.GetLabels()["status"]] = true
	}
	isOrphan := func(obj *object) bool { return obj.isMarked() && !obj.isKept() }
	if len(s.records) == 0 {
		return slices.ContainsFunc(slices.Collect(maps.Values(s.objects)), isOrphan)
	}
	return statuses["uninstalled"] && statuses["deployed"]
}

// keeps reports whether the very object is still there.
func (s state) keeps(obj *object) bool { return s.withUID(obj.GetUID()) != nil }

func (s state) withUID(uid types.UID) *object {
	for _, obj := range slices.Concat(slices.Collect(maps.Values(s.objects)), s.pods, s.replicaSets) {
		if obj.GetUID() == uid {
			return obj
		}
	}
	return nil
}

// lostItsOwner reports whether the garbage collector was to delete the object, whose owner this state lacks.
func (s state) lostItsOwner(obj *object) bool {
	owners := obj.GetOwnerReferences()
	isThere := func(owner metav1.OwnerReference) bool { return s.withUID(owner.UID) != nil }
	return len(owners) > 0 && !slices.ContainsFunc(owners, isThere)
}

func (o *object) number(path ...string) int64 {
	number, _, _ := unstructured.NestedInt64(o.Object, path...)
	return number
}

func (o *object) phase() string {
	phase, _, _ := unstructured.NestedString(o.Object, "status", "phase")
	return phase
}

func (o *object) isWorkload() bool {
	return o.GetKind() == "Deployment" || o.GetKind() == "StatefulSet"
}

func (o *object) isHook() bool { return o.fields[hookField] != "" }

func (o *object) isKept() bool { return o.fields[policyField] == `"keep"` }

// isMarked reports whether the object has Helm's ownership metadata.
func (o *object) isMarked() bool { return o.GetAnnotations()["meta.helm.sh/release-name"] != "" }
