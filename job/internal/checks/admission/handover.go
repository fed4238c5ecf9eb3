package admission

import (
	"maps"
	"slices"

	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/guards"
	"github.com/unsnag/unsnag/job/internal/owners"
	"github.com/unsnag/unsnag/job/internal/rehearsal"
	"github.com/unsnag/unsnag/job/internal/remedy"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/workload"
)

// handOver returns the repair that moves addresses from their holder to their heir, or nil if there is none. They go
// on leading where they do now, since the chart's backends may not exist before Helm runs.
func handOver(p *diagnose.Pass, heir *rehearsal.Change, relief rehearsal.Relief) (*snag.Repair, error) {
	holder := relief.By.Change
	if heir.Hook != nil || heir.Ref.GVK() != holder.Ref.GVK() || heir.Ref.Namespace != holder.Ref.Namespace {
		return nil, nil // one cannot stand in for the other
	}
	if heir.Live == nil {
		if random, err := hasRandomName(p, heir); err != nil || random {
			return nil, err
		}
	}
	made := snag.RepairBy("move what it asks for from " + holder.Ref.String() + " first")
	made.Risks = []string{
		"No object has the address for the moment between two writes.",
		"`helm rollback` may fail on the same address.",
	}
	switch {
	case heir.Ref.Is(snag.Service):
		if !moveNodePorts(made, p, heir, relief) {
			return nil, nil // one of the two would lose a port
		}
	case heir.Live == nil && holder.Deletes:
		made.Summary = "delete " + holder.Ref.String() + " and create this one in its place"
		made.Steps = []snag.Step{snag.Delete(holder.Ref, holder.Live)}
		addSuccessor(made, p, heir, holder.Live)
		if !heir.Ref.Is(snag.Ingress) {
			made.Risks = append(made.Risks,
				"Its operator may destroy what the old one stands for, before Helm's hooks have run.")
			made.Irreversible = "undo brings the object back, but not what its operator deleted"
		}
	case heir.Ref.Is(snag.Ingress):
		if !moveRoutes(made, p, heir, holder) {
			return nil, nil // they share no route
		}
	default:
		return nil, nil // nothing is known of how to split such an object
	}
	return made, nil
}

// makeRoom returns the repair that puts a new object in the place of a dropped one under a full quota, or nil if
// running pods would miss the old one. Creating the new one waits until the quota's controller has counted again.
func makeRoom(p *diagnose.Pass, heir *rehearsal.Write, dropped fields.Object) (*snag.Repair, error) {
	old := snag.RefOf(dropped)
	inUse := slices.ContainsFunc(p.Result.Timeline.Writes, func(user *rehearsal.Write) bool {
		return user.Live != nil && workload.Refers(user.Live, old)
	})
	isNew := heir.Live == nil && heir.Stage == rehearsal.Objects
	if !isNew || inUse || !old.Is(snag.Service, snag.Ingress, snag.ConfigMap) {
		return nil, nil
	}
	if random, err := hasRandomName(p, heir.Change); err != nil || random {
		return nil, err
	}
	if old.Is(snag.Service) {
		// One that takes less than its successor may not free what is short.
		if guards.Shrinks(heir.Resource, heir.Target, dropped) {
			return nil, nil
		}
		return remedy.Succession(p, heir.Change, dropped), nil
	}
	made := snag.RepairBy("delete "+old.String()+" and create this one in its place",
		snag.Delete(old, dropped))
	if old.Is(snag.Ingress) {
		addSuccessor(made, p, heir.Change, dropped)
	} else {
		made.Steps = append(made.Steps, remedy.Create(p, heir.ServerSide, remedy.Ahead(heir.Target)))
	}
	return made, nil
}

// hasRandomName reports whether an object has another name in each rendering. One that is created ahead would then
// never be Helm's.
func hasRandomName(p *diagnose.Pass, c *rehearsal.Change) (bool, error) {
	volatile, err := p.Rehearser.Volatile(c)
	return slices.ContainsFunc(volatile, func(path fields.Path) bool { return len(path) == 0 }), err
}

// addSuccessor creates the heir with the spec and the settings of its predecessor, if the upgrade can be made to
// replace those with the chart's.
func addSuccessor(made *snag.Repair, p *diagnose.Pass, heir *rehearsal.Change, predecessor fields.Object) {
	charted := remedy.Ahead(heir.Target)
	successor := charted.DeepCopy()
	fields.Spec.Copy(predecessor, successor)
	annotations := owners.WithoutNotes(predecessor).GetAnnotations()
	maps.DeleteFunc(annotations, func(key, _ string) bool { return owners.IsMark(key) })
	for key := range charted.GetAnnotations() {
		if !owners.IsMark(key) {
			fields.Annotations.Child(key).Remove(successor)
		}
	}
	for key, value := range annotations {
		fields.Annotations.Child(key).Set(successor, value)
	}
	switch {
	case heir.ServerSide || len(fields.Changed(charted, successor)) == 0:
	case remedy.CanRebase(p):
		successor = remedy.Variant{Base: successor, Live: successor}.AddTo(made, p, heir)
	default:
		successor = charted
		made.Risks = append(made.Risks, "It has the chart's backends from now on, whether or not they exist yet.")
	}
	made.Steps = append(made.Steps, remedy.Create(p, heir.ServerSide, successor))
}
