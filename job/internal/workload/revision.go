package workload

import (
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// RevisionLabel tells the controller of a StatefulSet or DaemonSet from which template a pod was made.
const RevisionLabel = "controller-revision-hash"

// TemplateHashLabel does the same for a Deployment, and tells its ReplicaSets apart.
const TemplateHashLabel = "pod-template-hash"

// OnDelete is the update strategy under which a StatefulSet or DaemonSet rolls nothing out by itself.
const OnDelete = "OnDelete"

// The fields of a workload that have to do with its rollout.
var (
	PodTemplate    = fields.Spec.Child("template")
	UpdateStrategy = fields.Spec.Child("updateStrategy")
	Partition      = UpdateStrategy.Child("rollingUpdate", "partition")
)

// OrdinalOf returns the number of a StatefulSet's pod.
func OrdinalOf(pod fields.Object) int64 {
	name := pod.GetName()
	ordinal, _ := strconv.ParseInt(name[strings.LastIndex(name, "-")+1:], 10, 64) // the controller names them so
	return ordinal
}

// Observed reports whether a workload's controller has seen its last change.
func Observed(workload fields.Object) bool {
	return fields.At("status", "observedGeneration").Int(workload) >= workload.GetGeneration()
}

// TemplateOf returns the pod template that a ControllerRevision holds, in a document that has nothing else.
func TemplateOf(revision fields.Object) fields.Object {
	doc := fields.Stub(revision)
	template, _ := slices.Concat(fields.At("data"), PodTemplate).Get(revision)
	PodTemplate.Set(doc, template)
	PodTemplate.Child("$patch").Remove(doc)
	PodTemplate.Child("metadata", "creationTimestamp").Remove(doc)
	return doc
}

// InTemplate reports whether a field of a workload is one of its pod template.
func InTemplate(path fields.Path) bool { return path.Within(PodTemplate) }

// SameTemplate reports whether two workloads, as the server stores them, make the same pods.
func SameTemplate(a, b fields.Object) bool {
	return !slices.ContainsFunc(fields.Changed(a, b), InTemplate)
}

// NewestRevision returns the value of RevisionLabel for the pods of a workload's present template, or "" if none of
// the ControllerRevisions holds that.
func NewestRevision(workload fields.Object, revisions []fields.Object) string {
	var newest fields.Object
	number := fields.At("revision")
	for _, revision := range revisions {
		fits := DependsOn(revision, snag.RefOf(workload)) && SameTemplate(TemplateOf(revision), workload)
		if fits && number.Int(revision) >= number.Int(newest) {
			newest = revision
		}
	}
	switch {
	case newest == nil:
		return ""
	case snag.RefOf(workload).Is(snag.StatefulSet):
		return newest.GetName()
	default:
		return newest.GetLabels()[RevisionLabel]
	}
}

// DependsOn reports whether an object that a workload's selector matches is that workload's, or would be adopted by it.
func DependsOn(item fields.Object, owner snag.Ref) bool {
	if controller := metav1.GetControllerOf(item); controller != nil {
		return controller.Kind == owner.Kind && controller.Name == owner.Name
	}
	return !owner.Is(snag.StatefulSet) || strings.HasPrefix(item.GetName(), owner.Name+"-")
}

// KeepsTemplate reports whether a stored workload has the template with which it was created. Admission may have added
// to that.
func KeepsTemplate(live, created fields.Object) bool {
	return !slices.ContainsFunc(fields.Unmet(created, live), InTemplate)
}
