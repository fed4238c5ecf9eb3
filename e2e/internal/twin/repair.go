package twin

import (
	"slices"
	"strings"

	"github.com/unsnag/unsnag/e2e/internal/scene"
)

// checkRepair looks at the release as it would stay if Helm never ran.
func (j *judge) checkRepair() {
	t := j.pair.aided
	repaired := t.settle()
	for _, pod := range t.now.pods {
		if !repaired.keeps(pod) && !j.deletes(t.now, pod) && !j.mayRestart(t.now, pod) {
			j.breach(KeepsPods, "Pod/%s is gone", pod.GetName())
		}
	}
	if j.Undo && !j.resumed() {
		j.checkUndo(repaired)
	}
	again := j.unsnag("fix", j.reviewed...)
	if again.Exit != 0 {
		j.breach(WritesOnce, "the second run exits with %d: %v", again.Exit, again.Report.Findings)
	}
	j.writesNothing("the second run", again)
}

// mayRestart reports whether the pod has held up a rollout that Helm has asked for.
func (j *judge) mayRestart(before state, pod *object) bool {
	set := before.objects["StatefulSet/"+strings.TrimSuffix(pod.GetGenerateName(), "-")]
	return set != nil && j.resumed() && before.isStuck(set)
}

// deletes reports whether the pod's workload is one that a finding is about and the chart has dropped.
func (j *judge) deletes(before state, pod *object) bool {
	for _, ref := range before.refs() {
		owner := before.objects[ref]
		if owner.isWorkload() && strings.HasPrefix(pod.GetName(), owner.GetName()+"-") {
			return j.pair.aided.Get(ref) == nil && j.names(flaw{ref: ref}, scene.Repaired)
		}
	}
	return false
}

func (j *judge) checkUndo(repaired state) {
	t := j.pair.aided
	irreversible := func(f scene.Finding) bool { return f.Repair.Irreversible != "" }
	if slices.ContainsFunc(j.Fix.Report.Findings, irreversible) {
		return
	}
	undo := t.Undo()
	// Its own journal may have no room. It must then say so before it changes anything.
	if strings.Contains(undo.Report.Error, "exceeded quota") {
		if changed := outlineOf(repaired).differing(outlineOf(t.look())); len(changed) == 0 {
			return
		}
	}
	if undo.Exit != 0 {
		j.breach(Undoes, "it exits with %d: %s %v", undo.Exit, undo.Report.Error, undo.Report.Findings)
		return
	}
	was, is := outlineOf(t.now), outlineOf(t.settle())
	for _, path := range was.differing(is) {
		// What a leftover hook owns goes with it, as it would under the usual delete policy.
		if ref, _, _ := strings.Cut(path, " "); t.now.hookAbove(t.now.objects[ref]) == nil {
			j.breach(Undoes, "%s was %q and is %q", path, was[path], is[path])
		}
	}
	if again := j.unsnag("fix"); again.Exit != 0 {
		j.breach(Undoes, "the next run exits with %d: %v", again.Exit, again.Report.Findings)
	}
}

// checkAfterwards runs unsnag once more for the chart that has just been deployed. A hook that has run, and an object
// whose rendering depends on the operation, are the new faults that an upgrade may leave.
func (j *judge) checkAfterwards() {
	isOld := func(f scene.Finding) bool {
		ref := f.Object.String()
		isFault := f.Status == scene.Repaired || f.Status == scene.Blocked
		// The upgrade's own record may have used up the room.
		isFull := f.Code == "quota" && strings.Contains(f.Message+f.HelmError, "secrets")
		return isFault && !isFull && j.aided.chart.hooks[ref] == nil && !slices.Contains(j.Unsteady, ref)
	}
	if again := j.unsnag("fix"); slices.ContainsFunc(again.Report.Findings, isOld) {
		j.breach(WritesOnce, "after the upgrade, a run still finds %v", again.Report.Findings)
	}
}
