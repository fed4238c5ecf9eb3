package remedy

import (
	"slices"

	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// Reshape makes the deployer believe that it has deployed an object in the shape that a repair gives it. So the
// upgrade starts from that shape, and a rollback keeps it. It returns the live object that the repair must write, since
// a deployer without records keeps its baseline there.
func Reshape(made *snag.Repair, p *diagnose.Pass, live fields.Object, edit func(doc fields.Object)) fields.Object {
	ref := snag.RefOf(live)
	if tracker := p.Deployer.Tracker; tracker != nil {
		c := p.Result.Change(ref.Key())
		if c == nil || c.Base == nil || c.ServerSide {
			return live
		}
		base := c.Base.DeepCopy()
		edit(base)
		return tracker.WithBaseline(live, base)
	}
	Restate(made, p, ref, func(doc fields.Object) fields.Object {
		if doc != nil {
			edit(doc)
		}
		return doc
	})
	return live
}

// Restate is Reshape for an edit that may add the object's document, or take it out.
func Restate(made *snag.Repair, p *diagnose.Pass, ref snag.Ref, edit func(doc fields.Object) fields.Object) {
	if p.Deployer.EditableRecords() && !p.Result.Install {
		made.Reshapes = append(made.Reshapes, snag.Reshape{Object: ref, Edit: edit})
	}
}

// StateWayBack adds a risk if the deployer will not be able to take a recreate back by itself. Where it will, the
// planner names the revision to go back to.
func StateWayBack(made *snag.Repair, p *diagnose.Pass) {
	var risk string
	switch {
	case !p.Deployer.KeepsRecords():
		risk = "A sync of the old chart needs unsnag again, to recreate it the other way."
	case p.Result.Install:
		return
	case !p.Deployer.EditableRecords():
		risk = "There is no way back by a rollback, automatic or not: it would fail on the same field. " +
			"To go back, deploy the old chart through unsnag."
	case len(made.Reshapes) == 0:
		risk = "`helm rollback` to an earlier revision will fail on the same field. " +
			"To go back, deploy the old chart through unsnag."
	default:
		return
	}
	if !slices.Contains(made.Risks, risk) {
		made.Risks = append(made.Risks, risk)
	}
}

// Retouch returns the steps that take a live object through some versions, which differ from it at the paths, and leave
// those fields with the manager that has them. A server-side apply would otherwise conflict with unsnag.
func Retouch(p *diagnose.Pass, paths []fields.Path, live fields.Object, versions ...fields.Object) []snag.Step {
	ref := snag.RefOf(live)
	applier, writer := "", ""
	for _, owner := range fields.OwnersOf(live).Holding(paths...) {
		if owner.Applies(owner.Manager) {
			applier = owner.Manager
		}
	}
	switch c := p.Result.Change(ref.Key()); {
	case c != nil && c.ServerSide:
		applier = p.Deployer.Manager
	case c != nil && applier == "":
		writer = p.Deployer.Manager
	}

	var steps []snag.Step
	for _, version := range versions {
		steps = append(steps, snag.Step{Op: snag.OpPatch, Object: ref, Before: live, After: version, Manager: writer})
		live = version
	}
	if applier == "" {
		return steps
	}
	patched, handed := live.DeepCopy(), live.DeepCopy()
	fields.Attribute(patched, snag.FieldManager, paths...)
	fields.Give(handed, applier, paths...)
	return append(steps, snag.Step{Op: snag.OpOwn, Object: ref, Before: patched, After: handed, Closing: true})
}
