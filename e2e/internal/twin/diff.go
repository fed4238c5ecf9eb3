package twin

import (
	"maps"
	"slices"
	"strings"

	"github.com/unsnag/unsnag/e2e/internal/scene"
)

// checkDiff compares the plan's diff with what has happened, in both directions.
func (j *judge) checkDiff() {
	shown := map[string]scene.ObjectChange{}
	for _, change := range j.Plan.Report.Upgrade.Diff {
		// An object that becomes a hook is shown twice, since it is deleted too.
		if ref := change.Object.String(); shown[ref].Action != "hook" {
			shown[ref] = change
		}
		j.checkShown(change)
	}
	touched := maps.Clone(j.aided.before.objects)
	maps.Copy(touched, j.aided.after.objects)
	for _, ref := range slices.Sorted(maps.Keys(touched)) {
		if shown[ref].Action != "hook" {
			j.checkHappened(ref, shown[ref])
		}
	}
}

// checkShown finds what the diff tells of, and has not happened.
func (j *judge) checkShown(change scene.ObjectChange) {
	ref := change.Object.String()
	now := j.aided.after.objects[ref]
	// A hook may bring back what is deleted.
	if j.aided.chart.hooks[ref] != nil || change.Action == "hook" {
		return
	}
	if (now == nil) != (change.Action == "delete") {
		j.breach(PlanComesTrue, "the diff says to %s %s, and that has not happened", change.Action, ref)
	}
	if now == nil {
		return
	}
	for _, field := range change.Fields {
		path := plainPath(field.Path)
		if strings.HasSuffix(path, Heartbeat) {
			j.breach(PlanComesTrue, "the diff takes a controller's write for the upgrade's: %s %s", ref, field)
		}
		if isBookkeeping(path) || isBlock(now.fields, path) {
			continue
		}
		// An estimate does not know that a default takes the place of what is removed.
		isDefaulted := change.Estimated && field.To == "" && now.fields[path] == j.aided.fresh[ref][path]
		if !isDefaulted && !comesTrue(field, now.fields[path]) {
			j.breach(PlanComesTrue, "the diff has %s %s, and it is %q", ref, field, now.fields[path])
		}
	}
}

func comesTrue(field scene.ChangedField, value string) bool {
	switch {
	case field.To == "" || field.To == "{}":
		return value == ""
	case field.Volatile, strings.Contains(field.To, "***"):
		return value != ""
	case field.Path == "spec.volumeClaimTemplates": // the diff leaves out their defaults
		return value != ""
	default:
		return value == field.To
	}
}

// isBlock reports whether the path is that of a map or a list with keys, as when the diff shows a new order.
func isBlock(f fields, path string) bool { return f[path] == "" && f.hasUnder(path) }

// checkHappened finds what has happened to an object, and the plan does not tell of.
func (j *judge) checkHappened(ref string, change scene.ObjectChange) {
	o := j.aided
	old, now := o.before.objects[ref], o.after.objects[ref]
	repairs := j.repairsOf(ref)
	isTold := change.Action != "" || len(repairs) > 0
	switch {
	case old == nil:
		// A StatefulSet makes claims of its own accord.
		if !isTold && o.chart.has(ref) {
			j.breach(PlanComesTrue, "the diff lacks that %s is created", ref)
		}
	case now == nil:
		if !isTold && !o.after.lostItsOwner(old) {
			j.breach(PlanComesTrue, "the diff lacks that %s is deleted", ref)
		}
	default:
		j.checkHappenedFields(ref, change, repairs)
	}
}

func (j *judge) checkHappenedFields(ref string, change scene.ObjectChange, repairs []scene.ObjectDiff) {
	var told []string
	for _, field := range change.Fields {
		told = append(told, plainPath(field.Path))
	}
	for _, repair := range repairs {
		for _, field := range repair.Fields {
			told = append(told, plainPath(field.Path))
		}
	}
	o := j.aided
	old, now := o.before.objects[ref].fields, o.after.objects[ref].fields
	for _, path := range old.differing(now) {
		// The diff leaves out the defaults that the server adds. An estimate knows of none.
		isDefault := !o.isPersons(ref, path) && !o.charted.hasUnder(ref, path) && !o.states(ref, path)
		if isDefault && (old[path] == "" || change.Estimated) {
			continue
		}
		if !slices.ContainsFunc(told, func(shown string) bool { return within(path, shown) }) {
			j.breach(PlanComesTrue, "the diff lacks that %s %s goes from %q to %q", ref, path, old[path], now[path])
		}
	}
}

// repairsOf returns what the planned repairs do to the live object.
func (j *judge) repairsOf(ref string) []scene.ObjectDiff {
	var found []scene.ObjectDiff
	for _, finding := range j.Plan.Report.Findings {
		for _, diff := range finding.Repair.Diff {
			if finding.Status == scene.Repairable && diff.Object.String() == ref && diff.Action != "baseline" {
				found = append(found, diff)
			}
		}
	}
	return found
}

func (o outcome) states(ref, path string) bool {
	return o.chart.objects[ref] != nil && o.chart.objects[ref].fields[path] != ""
}
