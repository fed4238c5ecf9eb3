package workload

import (
	"cmp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// NamingFields are those by which a pod's spec names what the server looks up before it admits the pod.
var NamingFields = map[schema.GroupKind][]string{
	snag.ServiceAccount: {"serviceAccountName", "serviceAccount"},
	snag.PriorityClass:  {"priorityClassName"},
	snag.RuntimeClass:   {"runtimeClassName"},
}

// Template returns where a kind keeps the metadata and spec of its pods. That is the root for a Pod.
func Template(ref snag.Ref) fields.Path {
	spec := PodSpec(ref)
	return spec[:max(len(spec)-1, 0)]
}

// LabelsOfPods returns the labels of a pod, or those that a workload gives its pods.
func LabelsOfPods(obj fields.Object) labels.Set {
	if PodSpec(snag.RefOf(obj)) == nil {
		return nil
	}
	return Template(snag.RefOf(obj)).Child("metadata", "labels").Strings(obj)
}

// Classes returns the priority class and the runtime class that a pod or a workload names.
func Classes(obj fields.Object) (classes []snag.Ref) {
	for _, kind := range []schema.GroupKind{snag.PriorityClass, snag.RuntimeClass} {
		if name := PodSpec(snag.RefOf(obj)).Child(NamingFields[kind][0]).Text(obj); name != "" {
			classes = append(classes, snag.Key{GroupKind: kind, Name: name}.V1())
		}
	}
	return classes
}

// Owns reports whether an object, which may be nil, is the pod or a workload that has made it.
func Owns(obj, pod fields.Object) bool {
	if obj == nil || obj.GetNamespace() != pod.GetNamespace() {
		return false
	}
	ref, controller := snag.RefOf(obj), metav1.GetControllerOf(pod)
	switch {
	case ref.Is(snag.Pod):
		return ref.Name == pod.GetName()
	case controller == nil || PodSpec(ref) == nil:
		return false
	case ref.Is(snag.Deployment, snag.CronJob):
		// Its ReplicaSets or Jobs have its name, and one more part.
		suffix, named := strings.CutPrefix(controller.Name, ref.Name+"-")
		return named && !strings.Contains(suffix, "-") && controller.Kind == controllerOf(ref, "").Kind
	default:
		return controller.Kind == ref.Kind && controller.Name == ref.Name
	}
}

// Accounts returns the service accounts among the subjects of a role binding.
func Accounts(binding fields.Object) (accounts []snag.Ref) {
	for _, subject := range fields.At("subjects").Items(binding) {
		if subject.GetKind() == snag.ServiceAccount.Kind {
			namespace := cmp.Or(fields.At("namespace").Text(subject), binding.GetNamespace())
			key := snag.Key{GroupKind: snag.ServiceAccount, Namespace: namespace, Name: fields.At("name").Text(subject)}
			accounts = append(accounts, key.V1())
		}
	}
	return accounts
}

// SamplePod returns a pod as a workload's controller would create it.
func SamplePod(obj fields.Object) fields.Object {
	ref := snag.RefOf(obj)
	pod := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "v1", "kind": snag.Pod.Kind}}
	for _, part := range []fields.Path{fields.Labels, fields.Annotations, fields.Spec} {
		value, _ := slices.Concat(Template(ref), part).Get(obj)
		part.Set(pod, value)
	}
	const suffix = "-0"
	name := ref.Name + obj.GetGenerateName()
	name = name[:min(len(name), validation.DNS1123LabelMaxLength-len(suffix))]
	pod.SetName(strings.TrimRight(name, "-.") + suffix)
	pod.SetNamespace(ref.Namespace)
	// Many policies refuse a pod that has no controller.
	pod.SetOwnerReferences([]metav1.OwnerReference{controllerOf(ref, pod.GetName())})
	for key, value := range controllersLabels(ref, pod.GetName()) {
		fields.Labels.Child(key).Set(pod, value)
	}
	for _, template := range ClaimTemplates.Items(obj) {
		addClaim(pod, template.GetName(), ClaimName(template, obj, 0))
	}
	return pod
}

// controllersLabels returns the labels that a workload's controller adds to a pod.
func controllersLabels(workload snag.Ref, pod string) labels.Set {
	const hash = "00000000" // hardly any real one is shorter
	switch {
	case workload.Is(snag.Deployment):
		return labels.Set{TemplateHashLabel: hash}
	case workload.Is(snag.DaemonSet):
		return labels.Set{RevisionLabel: hash}
	case workload.Is(snag.StatefulSet):
		return labels.Set{RevisionLabel: workload.Name + "-" + hash, "statefulset.kubernetes.io/pod-name": pod}
	default:
		return nil
	}
}

func controllerOf(workload snag.Ref, name string) metav1.OwnerReference {
	owner := metav1.OwnerReference{
		APIVersion: workload.APIVersion, Kind: workload.Kind, Name: name,
		UID: "00000000-0000-0000-0000-000000000000", Controller: new(true),
	}
	switch {
	case workload.Is(snag.Deployment):
		owner.Kind = snag.ReplicaSet.Kind
	case workload.Is(snag.CronJob):
		owner.Kind = snag.Job.Kind
	case workload.Name != "":
		owner.Name = workload.Name
	}
	return owner
}

// addClaim mounts a StatefulSet's claim, in the place of any volume of that name.
func addClaim(pod fields.Object, volume, claim string) {
	volumes := []any{map[string]any{"name": volume, "persistentVolumeClaim": map[string]any{"claimName": claim}}}
	for _, other := range fields.Spec.Child("volumes").Items(pod) {
		if fields.At("name").Text(other) != volume {
			volumes = append(volumes, other.Object)
		}
	}
	fields.Spec.Child("volumes").Set(pod, volumes)
}
