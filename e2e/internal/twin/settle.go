package twin

import (
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/unsnag/unsnag/e2e/internal/doc"
)

// settle waits until the controllers have nothing left to do, and returns that state. Without it the twins would
// drift apart.
func (t *twin) settle() (now state) {
	t.Expect(func() error {
		now = t.look()
		if slices.ContainsFunc(slices.Concat(now.pods, now.replicaSets), now.lostItsOwner) {
			return errors.New("the pods of a deleted workload do not go")
		}
		for _, ref := range now.refs() {
			if why := t.unsettled(now, now.objects[ref]); why != "" {
				return fmt.Errorf("%s does not settle: %s: %v", ref, why, now.objects[ref].Object["status"])
			}
		}
		return nil
	})
	return now
}

func (t *twin) unsettled(now state, obj *object) string {
	switch {
	case obj.GetDeletionTimestamp() != nil:
		return "it is being deleted"
	case now.lostItsOwner(obj):
		return "its owner is gone"
	case obj.GetKind() == claimKind && obj.phase() != "Bound":
		t.provision(obj)
		return "it is not bound"
	case obj.GetKind() == "Pod" && obj.phase() == "Pending":
		return "it has not started"
	case !obj.isWorkload():
		return ""
	case obj.number("status", "observedGeneration") < obj.GetGeneration():
		return "its controller has not seen it"
	case isRolledOut(obj), isHeld(obj), now.isStuck(obj), t.refusesPodsOf(obj):
		return ""
	default:
		return "it is rolling out"
	}
}

// provision stands in for a storage driver.
func (t *twin) provision(claim *object) {
	volume := doc.New("v1", "PersistentVolume", "pv-"+string(claim.GetUID())).
		Spec("{storageClassName: $NS, accessModes: [ReadWriteOnce, ReadWriteMany], capacity: {storage: 9Gi}}").
		Spec("csi: {driver: unsnag.test, volumeHandle: none}").
		Spec(fmt.Sprintf("claimRef: {namespace: $NS, name: %s, uid: %s}", claim.GetName(), claim.GetUID()))
	_ = t.TryCreate(volume, metav1.CreateOptions{}) // an earlier turn may have made it
}

func isRolledOut(workload *object) bool {
	wanted := workload.number("spec", "replicas")
	differs := func(count string) bool { return workload.number("status", count) != wanted }
	return !slices.ContainsFunc([]string{"replicas", "updatedReplicas", "readyReplicas"}, differs)
}

// isHeld reports whether a repair keeps the workload from rolling out until Helm has run.
func isHeld(workload *object) bool {
	return workload.fields["spec.paused"] == "true" ||
		workload.fields["spec.updateStrategy.type"] == `"OnDelete"` ||
		workload.number("spec", "updateStrategy", "rollingUpdate", "partition") > 0
}

// isStuck reports whether a StatefulSet's controller tries for ever: to make a pod whose name an orphan with other
// labels has, or to add the volume of a claim template to a pod that it has adopted.
func (s state) isStuck(set *object) bool {
	selector, _, _ := unstructured.NestedStringMap(set.Object, "spec", "selector", "matchLabels")
	isInTheWay := func(pod *object) bool {
		isSelected := labels.SelectorFromSet(selector).Matches(labels.Set(pod.GetLabels()))
		return pod.GetName() == set.GetName()+"-0" && !isSelected
	}
	if slices.ContainsFunc(s.pods, isInTheWay) {
		return true
	}
	templates, _, _ := unstructured.NestedSlice(set.Object, "spec", "volumeClaimTemplates")
	for _, template := range templates {
		members, _ := template.(map[string]any)
		name, _, _ := unstructured.NestedString(members, "metadata", "name")
		lacksIt := func(pod *object) bool {
			return metav1.IsControlledBy(pod, set) && !pod.fields.hasUnder("spec.volumes[name="+name+"]")
		}
		if slices.ContainsFunc(s.pods, lacksIt) {
			return true
		}
	}
	return false
}

// refusesPodsOf reports whether admission would turn the workload's pods away, as it does if their account is missing.
func (t *twin) refusesPodsOf(workload *object) bool {
	spec, _ := workload.Object["spec"].(map[string]any)
	template, _ := spec["template"].(map[string]any)
	pod := doc.New("v1", "Pod", "trial").Spec(encode(template["spec"]))
	return t.TryCreate(pod, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}) != nil
}
