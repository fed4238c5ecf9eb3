package pods

import (
	"slices"

	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/pick"
	"github.com/unsnag/unsnag/job/internal/rehearsal"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/workload"
)

// backends are the workloads that the operation writes, as they are and as they will be.
type backends struct {
	before, after []fields.Object
	// shaken are those of before whose pods lose a label or a named port, or go.
	shaken []fields.Object
	// exposed are the namespaces in which that may hit a Service that the chart does not have.
	exposed []string
}

// versionLabels change on each upgrade, so nobody outside the chart selects by them.
var versionLabels = []string{"helm.sh/chart", "chart", "app.kubernetes.io/version"}

func backendsOf(p *diagnose.Pass) (b backends) {
	for _, write := range p.Result.Timeline.Distinct() {
		if write.Hook != nil || workload.PodSpec(write.Ref) == nil {
			continue
		}
		after := write.Leaves()
		if after != nil {
			b.after = append(b.after, after)
		}
		if write.Live == nil {
			continue
		}
		b.before = append(b.before, write.Live)
		if !offersAll(after, write.Live) {
			b.shaken = append(b.shaken, write.Live)
		}
		if !offersAll(after, write.Live, versionLabels...) {
			b.exposed = append(b.exposed, write.Ref.Namespace)
		}
	}
	return b
}

// offersAll reports whether the pods of a workload, which may be nil, have every named port that those of another
// have, and every label but the spared ones.
func offersAll(after, before fields.Object, spared ...string) bool {
	if after == nil {
		return false
	}
	has, ports := workload.LabelsOfPods(after), namedPorts(after)
	for key, value := range workload.LabelsOfPods(before) {
		if has[key] != value && !slices.Contains(spared, key) {
			return false
		}
	}
	for name, number := range namedPorts(before) {
		if ports[name] != number {
			return false
		}
	}
	return true
}

// serving returns the workloads that will have pods. One that the Service leads to now is scaled to zero on purpose.
func (b backends) serving(service fields.Object) []fields.Object {
	return pick.Where(b.after, func(after fields.Object) bool {
		return !workload.ScaledToZero(after) || rehearsal.Selects(service, sameIn(b.before, after))
	})
}

// outliving returns the pods that none of the written workloads replaces. A label that a pod has from elsewhere, as
// from a StatefulSet or an operator, is taken to come again, so such a pod stands for its successor.
func (b backends) outliving(pods []fields.Object) []fields.Object {
	var outliving []fields.Object
	for _, pod := range pods {
		owner := pick.First(b.before, func(live fields.Object) bool { return workload.Owns(live, pod) })
		if owner == nil {
			outliving = append(outliving, pod)
			continue
		}
		next := sameIn(b.after, owner)
		if next == nil {
			continue
		}
		successor := workload.SamplePod(next)
		for key, value := range pod.GetLabels() {
			if !workload.LabelsOfPods(owner).Has(key) && !workload.LabelsOfPods(next).Has(key) {
				fields.Labels.Child(key).Set(successor, value)
			}
		}
		outliving = append(outliving, successor)
	}
	return outliving
}

// sameIn returns another state of an object, or nil.
func sameIn(objects []fields.Object, obj fields.Object) fields.Object {
	key := snag.RefOf(obj).Key()
	return pick.First(objects, func(other fields.Object) bool { return snag.RefOf(other).Key() == key })
}
