package twin

import (
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unsnag/unsnag/e2e/internal/scene"
)

// outcome is what became of one twin.
type outcome struct {
	*twin

	operation     Operation
	helm          *scene.Result
	before, after state
	// repaired is what Helm started from. Without unsnag it is the state before.
	repaired state
	// chart is what the operation was to leave. It is empty for an uninstall.
	chart manifest
	// fresh are the chart's objects as a first install would leave them, with the server's defaults.
	fresh map[string]fields
}

// flaw is something wrong with an object or, if there is a path, with one of its fields.
type flaw struct {
	ref, path, text string
}

func (f flaw) String() string { return strings.TrimSpace(f.ref+" "+f.path) + " " + f.text }

// runHelm starts from the twin's state before any run of unsnag.
func (t *twin) runHelm(operation Operation) outcome {
	o := outcome{twin: t, operation: operation, before: t.now, repaired: t.look(), fresh: map[string]fields{}}
	o.helm = t.Helm(operation.Helm(t.Scene)...)
	o.after = t.settle()
	if added := t.addedRevisions(o.repaired, o.after); o.helm.Exit == 0 && len(added) > 0 {
		o.chart = added[0]
	}
	for ref, obj := range o.chart.objects {
		o.fresh[ref] = t.asNew(obj)
	}
	return o
}

// asNew asks the server what it would make of the object in a namespace that has nothing.
func (t *twin) asNew(obj *object) fields {
	dryRun := metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}
	made, err := t.Dynamic.Resource(resources[obj.GetKind()]).Namespace(metav1.NamespaceDefault).
		Create(t.T.Context(), obj.Unstructured, dryRun)
	if err != nil { // a live object can make up for what an invalid one lacks
		return obj.fields
	}
	return fieldsOf(made)
}

// departures are the ways in which the result is not what the chart says.
func (o outcome) departures() []flaw {
	var found []flaw
	for ref, wanted := range o.chart.objects {
		live := o.after.objects[ref]
		if live == nil {
			found = append(found, flaw{ref: ref, text: "is missing"})
			continue
		}
		for _, path := range wanted.fields.paths() {
			if have, want := live.fields[path], o.fresh[ref][path]; have != want {
				found = append(found, flaw{ref, path, fmt.Sprintf("is %q, and the chart says %s", have, want)})
			}
		}
		if isHeld(live) || o.after.isStuck(live) {
			found = append(found, flaw{ref: ref, text: "does not roll out"})
		}
	}
	return found
}

// leftovers are the objects and fields that only earlier charts account for.
func (o outcome) leftovers() []flaw {
	var found []flaw
	for _, ref := range o.after.refs() {
		live := o.after.objects[ref]
		if o.isLeftBehind(ref, live) {
			found = append(found, flaw{ref: ref, text: "is left behind"})
		}
		for _, path := range live.fields.paths() {
			if o.chart.objects[ref] != nil && o.isStale(ref, path, live.fields[path]) {
				found = append(found, flaw{ref, path, "is still " + live.fields[path] + " from an earlier chart"})
			}
		}
	}
	return found
}

func (o outcome) isLeftBehind(ref string, live *object) bool {
	if o.chart.has(ref) || !o.charted.hasObject(ref) {
		return false
	}
	return live.isMarked() && !live.isHook() && (!live.isKept() || o.isKeptForAdoption(ref, live))
}

// isKeptForAdoption reports whether only unsnag has asked to keep the object, so that a rollback would not delete it.
// An object that no operation has ever succeeded with is still the person's who made it.
func (t *twin) isKeptForAdoption(ref string, live *object) bool {
	isWanted := t.byHand.hasUnder(ref, policyField) || t.charted.hasUnder(ref, policyField)
	return live.GetAnnotations()["unsnag/origin"] == "adopted" && !isWanted && t.accepted.hasObject(ref)
}

func (o outcome) isStale(ref, path, value string) bool {
	if value == o.fresh[ref][path] || o.chart.objects[ref].fields[path] != "" {
		return false
	}
	return o.charted.hasValue(ref, path, value) && !o.byHand.hasValue(ref, path, value)
}

// refusals are the chart's workloads whose pods cannot start.
func (o outcome) refusals() []flaw {
	var found []flaw
	for ref := range o.chart.objects {
		live := o.after.objects[ref]
		if live != nil && o.startsPods(ref) && o.refusesPodsOf(live) && !o.lackedItsAccount(ref) {
			found = append(found, flaw{ref: ref, text: "has pods that are refused"})
		}
	}
	return found
}

// lackedItsAccount reports whether a workload has named the same missing account before the operation.
func (o outcome) lackedItsAccount(ref string) bool {
	const field = "spec.template.spec.serviceAccountName"
	old, now := o.before.objects[ref], o.after.objects[ref]
	if old == nil || old.fields[field] == "" || old.fields[field] != now.fields[field] {
		return false
	}
	return o.before.objects["ServiceAccount/"+strings.Trim(old.fields[field], `"`)] == nil
}

// startsPods reports whether the operation has given a workload more pods, or other ones.
func (o outcome) startsPods(ref string) bool {
	old, now := o.before.objects[ref], o.after.objects[ref]
	replicas := now.number("spec", "replicas")
	if old == nil || replicas == 0 {
		return replicas > 0
	}
	inTemplate := func(path string) bool { return within(path, "spec.template") }
	grows := replicas > old.number("spec", "replicas")
	return grows || slices.ContainsFunc(old.fields.differing(now.fields), inTemplate)
}

// flaws are all that is wrong with an operation that has passed.
func (o outcome) flaws() []flaw {
	return slices.Concat(o.departures(), o.leftovers(), o.refusals(), o.losses(), o.erasures(),
		o.hookFlaws(), o.laterHookFlaws())
}
