package remedy

import (
	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/rehearsal"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// Succession returns the repair that puts the new Service in the place of the old. It starts with the old selector,
// if the upgrade can be made to take that away again.
func Succession(p *diagnose.Pass, c *rehearsal.Change, predecessor fields.Object) *snag.Repair {
	old := snag.RefOf(predecessor)
	made := snag.RepairBy("delete " + old.String() + " and create this one in its place")
	made.Risks = []string{"The name " + old.Name + " stops resolving now."}
	selector := fields.Spec.Child("selector")
	successor := Ahead(c.Target)
	otherPods := !selector.Same(predecessor, successor) && old.Namespace == c.Ref.Namespace
	switch {
	case otherPods && c.ServerSide:
		selector.Copy(predecessor, successor)
	case otherPods && CanRebase(p):
		selector.Copy(predecessor, successor)
		successor = Variant{Base: successor, Live: successor}.AddTo(made, p, c)
	}
	made.Steps = []snag.Step{{Op: snag.OpDelete, Object: old, Before: predecessor}, Create(p, c.ServerSide, successor)}
	return made
}
