package twin

import (
	"slices"
	"strings"

	"github.com/unsnag/unsnag/e2e/internal/scene"
)

// checkSurvivors holds all that Helm alone has left as it was against the aided twin.
func (j *judge) checkSurvivors() {
	for _, ref := range j.alone.before.refs() {
		if !j.alone.after.keeps(j.alone.before.objects[ref]) {
			continue
		}
		old, now := j.aided.before.objects[ref], j.aided.after.objects[ref]
		if !j.aided.after.keeps(old) && !j.mayGo(ref) {
			j.breach(KeepsWhatHelmKeeps, "%s is deleted or replaced", ref)
		}
		if now != nil && !j.isRunAgain(ref) {
			j.checkFields(ref, old.fields, now.fields)
		}
	}
}

// isRunAgain reports whether the object is a hook of the chart, which Helm makes anew.
func (j *judge) isRunAgain(ref string) bool {
	return j.aided.chart.hooks[ref] != nil || (j.Operation.Uninstall && j.aided.before.objects[ref].isHook())
}

// mayGo reports whether the chart or a finding accounts for the end of an object.
func (j *judge) mayGo(ref string) bool {
	o := j.aided
	old := o.before.objects[ref]
	switch {
	case j.isRunAgain(ref):
		return true
	case o.chart.has(ref):
		return j.names(flaw{ref: ref}, scene.Repaired)
	case o.after.lostItsOwner(old):
		// An owner that a repair recreates takes nothing with it.
		owner := old.GetOwnerReferences()[0]
		ownerRef := owner.Kind + "/" + owner.Name
		return o.after.objects[ownerRef] == nil || o.chart.hooks[ownerRef] != nil
	case o.isStranger(ref) && !o.wasDeployed(ref):
		return false
	case old.isKept() && o.byHand.hasValue(ref, policyField, old.fields[policyField]):
		return false
	default:
		return !old.isKept() || j.names(flaw{ref: ref}, scene.Repaired)
	}
}

func (j *judge) checkFields(ref string, old, now fields) {
	for _, path := range old.differing(now) {
		survivesAlone := j.alone.before.objects[ref].fields[path] == j.alone.after.objects[ref].fields[path]
		if old[path] == "" || !survivesAlone || j.mayChange(ref, path, now[path]) {
			continue
		}
		j.breach(KeepsWhatHelmKeeps, "%s %s was %s and is %q", ref, path, old[path], now[path])
	}
}

func (j *judge) mayChange(ref, path, value string) bool {
	o := j.aided
	if j.names(flaw{ref: ref, path: path}, scene.Repaired, scene.Warning) || o.isCharts(ref, path) {
		return true
	}
	if path == "immutable" { // a new object is as mutable as the chart says
		return j.names(flaw{ref: ref}, scene.Repaired) && !o.after.keeps(o.before.objects[ref])
	}
	if strings.HasPrefix(path, hookField) { // the chart has it as an ordinary object
		return o.chart.has(ref)
	}
	if o.before.objects[ref].GetKind() == claimKind && path == "spec.resources.requests.storage" {
		return j.growsWithItsTemplate(ref, value)
	}
	// A default follows the fields that it depends on.
	return !o.isPersons(ref, path) && o.chart.has(ref) && value == o.fresh[ref][path]
}

// growsWithItsTemplate reports whether the chart asks for that size in the StatefulSet that has made the claim.
func (j *judge) growsWithItsTemplate(claim, size string) bool {
	for _, set := range j.aided.chart.objects {
		asks := strings.Contains(set.fields["spec.volumeClaimTemplates"], `"storage":`+size)
		if asks && slices.Contains(j.aided.after.claimsOf(set), claim) {
			return true
		}
	}
	return false
}
