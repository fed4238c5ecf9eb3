// Package review shows what an operation changes, and compares that with a plan that somebody has reviewed.
package review

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/redact"
	"github.com/unsnag/unsnag/job/internal/rehearsal"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/workload"
)

// Diff is what an operation changes. It holds unmasked values, and hands out only masked ones.
type Diff struct {
	objects []object
	// key is that of the digests. It is empty if the cluster gives none.
	key digestKey
}

// object is a change whose fields are still apart from their masked form.
type object struct {
	snag.ObjectChange

	differences []difference
}

// differ works out the Diff of one plan.
type differ struct {
	*diagnose.Facts

	redactor   *redact.Redactor
	showValues bool
}

// Compare returns what the last rehearsal of a plan changes. Unless that is nothing, it renders the chart once more,
// to learn which values are random.
func Compare(ctx context.Context, facts *diagnose.Facts, showValues bool) (*Diff, error) {
	d := differ{Facts: facts, redactor: redact.From(ctx), showValues: showValues}
	diff := &Diff{}
	for _, change := range slices.Concat(facts.Result.Changes, facts.Result.Hooks) {
		changed, err := d.compare(ctx, change)
		if err != nil {
			return nil, err
		}
		if changed != nil {
			diff.objects = append(diff.objects, *changed)
		}
	}
	for _, prune := range facts.Result.Prunes {
		if !prune.Kept {
			deleted := snag.ObjectChange{Action: snag.ActionDelete, Object: prune.Ref}
			diff.objects = append(diff.objects, object{ObjectChange: deleted})
		}
	}
	var err error
	if len(diff.objects) > 0 {
		diff.key, err = keyOf(ctx, facts.World, facts.Release.Namespace)
	}
	return diff, err
}

// Shown returns the diff for the report. It is never nil, which would say that there is none.
func (d *Diff) Shown() []snag.ObjectChange {
	shown := []snag.ObjectChange{}
	for _, changed := range d.objects {
		for _, differs := range changed.differences {
			field := differs.ChangedField
			if field.To != differs.result && !field.Volatile {
				field.Digest = d.key.digest(changed, differs)
			}
			changed.Fields = append(changed.Fields, field)
		}
		shown = append(shown, changed.ObjectChange)
	}
	return shown
}

// compare returns nil for an object that stays as it is.
func (d differ) compare(ctx context.Context, c *rehearsal.Change) (*object, error) {
	_, repaired := d.World.Planned(c.Ref.Key())
	action := actionOf(c, repaired)
	if action == "" {
		return nil, nil // there is nothing to show
	}
	live := cmp.Or(c.Live, c.Displaced)
	stored := live
	if repaired && live != nil {
		var err error
		if stored, err = d.World.Stored(ctx, c.Ref); err != nil {
			return nil, err
		}
	}
	changed := &object{ObjectChange: snag.ObjectChange{Action: action, Object: c.Ref}}
	var s sides
	shape := func(obj fields.Object) fields.Object { return obj }
	if live == nil || action == snag.ActionHook {
		if c.Ref.Is(snag.CRD) {
			shape = withoutSchemas
		}
		s = newSides(shape(c.Target))
	} else {
		changed.Estimated = c.After == nil || c.Predicted
		s = changedSides(c, stored, live, changed.Estimated)
		s.deployed = d.deployed(c, s.base)
		changed.Restart = restartOf(c, s)
		// A read-only plan has merged by itself, so the server may yet add defaults and mutations.
		changed.Estimated = changed.Estimated || d.World.ReadOnly()
	}

	first, second, err := d.Rehearser.Twins(d.Result, c)
	if err != nil {
		return nil, err
	}
	changed.Volatile = second == nil || second.GetName() != first.GetName()
	s.volatile = outlineOf(shape(first)).differing(outlineOf(shape(cmp.Or(second, first))))
	changed.differences = d.differences(s)
	if action == snag.ActionRepair && len(changed.differences) == 0 {
		return nil, nil // the repair is bookkeeping
	}
	return changed, nil
}

// deployed returns the object's document in the baseline as it is stored, without the edits of any repair.
func (d differ) deployed(c *rehearsal.Change, base *outline) *outline {
	if first := d.First.Change(c.Ref.Key()); first != nil && first.Base != c.Base {
		return outlineOf(first.Base)
	}
	return base
}

// actionOf is empty for an object that neither the deployer nor a repair changes.
func actionOf(c *rehearsal.Change, repaired bool) snag.Action {
	switch {
	case c.Hook != nil && c.Fires:
		return snag.ActionHook
	case c.Hook != nil:
		return ""
	case c.Displaced != nil:
		return snag.ActionReplace
	case c.Live == nil:
		return snag.ActionCreate
	case c.Alters():
		return snag.ActionChange
	case repaired:
		return snag.ActionRepair
	default:
		return ""
	}
}

// restartOf goes by the template as the repairs leave it: a workload that is handed over keeps its pods.
func restartOf(c *rehearsal.Change, s sides) snag.PodFate {
	if !c.Ref.Is(snag.Deployment, snag.StatefulSet, snag.DaemonSet) || c.ReplicasAfter() == 0 {
		return ""
	}
	if workload.ScaledToZero(c.Live) {
		return "" // it has no pods yet
	}
	inTemplate := func(path string) bool { return strings.HasPrefix(path, workload.PodTemplate.String()+".") }
	switch {
	case c.Displaced != nil:
		return snag.RestartAll
	case !slices.ContainsFunc(slices.Concat(s.live.differing(s.after), s.reordered()), inTemplate):
		return ""
	case workload.KeepsOldPods(c.Outcome()):
		return snag.RestartHeld
	default:
		return snag.RestartAll
	}
}
