package check

import (
	"fmt"

	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// holdMark says that unsnag holds a workload still. It comes and goes with the hold.
var holdMark = fields.At("metadata", "annotations", "unsnag/hold")

// holdOf returns the field and the value that keep a kind from rolling out, or a nil path.
func holdOf(ref snag.Ref) (fields.Path, any) {
	switch {
	case ref.Is(snag.Deployment):
		return spec.Child("paused"), true
	case ref.Is(snag.StatefulSet, snag.DaemonSet):
		return spec.Child("updateStrategy", "type"), "OnDelete"
	default:
		return nil, nil
	}
}

// canHold reports whether the upgrade can be made to lift a hold.
func (s *Scope) canHold(c change) bool { return c.ServerSide || c.Replace || s.canRebase() }

// hold keeps a workload from rolling out, in such a way that the upgrade itself lets it go again.
func (s *Scope) hold(c change, v variant) variant {
	path, still := holdOf(c.Ref)
	if current, _ := path.Get(v.live); path == nil || current == still {
		return v
	}
	if !s.canHold(c) {
		v.risk = "Its pods restart now, with the code that they already run: holding them still would take an edit of the release record."
		return v
	}
	v.risk = fmt.Sprintf("It rolls nothing out (%s: %v) until the upgrade lifts that hold.", path, still)
	rolling := spec.Child("updateStrategy", "rollingUpdate")
	if managers := s.strangers(c.Live).Holding(rolling).Managers(); len(managers) > 0 {
		v.risk += fmt.Sprintf(" What %s set in %s goes with the hold, and the upgrade rolls by the chart's.", list(managers), rolling)
	}
	impose := func(obj object) {
		path.Set(obj, still)
		holdMark.Set(obj, path.String())
		rolling.Remove(obj)
	}
	switch v = v.edited(impose); {
	case c.ServerSide:
		fields.Give(v.live, s.manager(), path, holdMark)
	case !c.Replace:
		v = v.rebased(c, impose)
	}
	return v
}

// leftOfHold returns a document with the hold that a workload is marked with, or nil. A hold outlasts its baseline when
// the upgrade fails early and Helm is then run again without unsnag.
func leftOfHold(live object) object {
	path, still := holdOf(snag.RefOf(live))
	if path == nil || !holdMark.Has(live) {
		return nil
	}
	doc := fields.Stub(live)
	path.Set(doc, still)
	holdMark.Copy(live, doc)
	return doc
}
