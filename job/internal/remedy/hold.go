package remedy

import (
	"fmt"

	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/owners"
	"github.com/unsnag/unsnag/job/internal/rehearsal"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/workload"
)

// holdMark says that unsnag holds a workload still. It comes and goes with the hold.
var holdMark = fields.Annotations.Child("unsnag/hold")

// holdOf returns the field and the value that keep a kind from rolling out, or a nil path.
func holdOf(ref snag.Ref) (fields.Path, any) {
	switch {
	case ref.Is(snag.Deployment):
		return fields.Spec.Child("paused"), true
	case ref.Is(snag.StatefulSet, snag.DaemonSet):
		return workload.UpdateStrategy.Child("type"), workload.OnDelete
	default:
		return nil, nil
	}
}

// ignoresHold reports whether the deployer is told to leave the field of a hold as it finds it.
func ignoresHold(p *diagnose.Pass, c *rehearsal.Change) bool {
	if p.Deployer.Tracker == nil {
		return false
	}
	path, still := holdOf(c.Ref)
	held := c.Target.DeepCopy()
	path.Set(held, still)
	return p.Deployer.Tracker.Ignores(held, path)
}

// Hold keeps a workload from rolling out, in such a way that the upgrade itself lets it go again.
func Hold(p *diagnose.Pass, c *rehearsal.Change, v Variant) Variant {
	path, still := holdOf(c.Ref)
	if current, _ := path.Get(v.Live); path == nil || current == still {
		return v
	}
	if ignoresHold(p, c) {
		return v.unheld(fmt.Sprintf("holding them still takes %s, which the upgrade is told to ignore.", path))
	}
	if upgradeLifts := c.ServerSide || c.Replace || CanRebase(p); !upgradeLifts {
		return v.unheld("holding them still would take an edit of the release record.")
	}
	v.Risk = fmt.Sprintf("It rolls nothing out (%s: %v) until the upgrade lifts that hold.", path, still)
	rolling := workload.UpdateStrategy.Child("rollingUpdate")
	if managers := owners.Strangers(c.Live, p.Deployer.Manager).Holding(rolling).Managers(); len(managers) > 0 {
		v.Risk += fmt.Sprintf(" What %s set in %s goes with the hold, and the upgrade rolls by the chart's.",
			snag.List(managers), rolling)
	}
	impose := func(obj fields.Object) {
		path.Set(obj, still)
		holdMark.Set(obj, path.String())
		rolling.Remove(obj)
	}
	v = v.Edited(impose)
	switch {
	case c.ServerSide:
		fields.Give(v.Live, p.Deployer.Manager, path, holdMark)
	case !c.Replace:
		v = v.Rebased(c, impose)
	}
	return v
}

func (v Variant) unheld(reason string) Variant {
	if workload.ScaledToZero(v.Live) {
		return v
	}
	v.Risk, v.Restarts = "Its pods restart now, with the code that they already run: "+reason, true
	return v
}

// RollsOut reports whether planned repairs give a stored workload another pod template, and do not hold it still.
func RollsOut(stored, planned fields.Object) bool {
	path, still := holdOf(snag.RefOf(planned))
	current, _ := path.Get(planned)
	return path != nil && current != still && !workload.PodTemplate.Same(stored, planned)
}

// LeftOfHold returns a document with the hold that a workload is marked with, or nil. A hold outlasts its baseline
// when the upgrade fails early and Helm is then run again without unsnag.
func LeftOfHold(live fields.Object) fields.Object {
	path, still := holdOf(snag.RefOf(live))
	if path == nil || !holdMark.Has(live) {
		return nil
	}
	doc := fields.Stub(live)
	path.Set(doc, still)
	holdMark.Copy(live, doc)
	return doc
}
