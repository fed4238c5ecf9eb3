package admission

import (
	"slices"

	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/guards"
	"github.com/unsnag/unsnag/job/internal/pick"
	"github.com/unsnag/unsnag/job/internal/rehearsal"
	"github.com/unsnag/unsnag/job/internal/remedy"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/workload"
)

// The fields of a Service, and of one of its ports.
var (
	serviceType = fields.Spec.Child("type")
	selector    = fields.Spec.Child("selector")
	ports       = fields.Spec.Child("ports")
	nodePort    = fields.At("nodePort")
)

// moveNodePorts adds the steps that take node ports from one Service and give them to another. It reports whether the
// two can be left so, with all their other ports as they are.
func moveNodePorts(made *snag.Repair, p *diagnose.Pass, heir *rehearsal.Change, relief rehearsal.Relief) bool {
	holder := relief.By.Change
	moves := func(port fields.Object) bool {
		number := nodePort.Int(port)
		return slices.ContainsFunc(relief.Addresses, func(leaf guards.Leaf) bool { return leaf.Value == number })
	}
	if len(pick.Where(ports.Items(holder.Live), moves)) != len(relief.Addresses) {
		return false // one is the port of a health check
	}
	freed, given := holder.Live.DeepCopy(), heir.Live.DeepCopy()
	// In a swap, the holder's own new port is taken too.
	canChange := holder.Deletes && holder.Refusal == nil || holder.Accepted()
	if !canChange || !giveUp(freed, holder.Leaves(), moves) {
		return false
	}
	made.Steps = remedy.PatchAhead(p, holder, func(live fields.Object) { fields.Spec.Copy(freed, live) })
	if heir.Live == nil {
		addSuccessor(made, p, heir, remedy.LeadingAsBefore(heir.Target, holder.Live))
		return true
	}
	if !takeOver(given, heir.Target, moves) {
		return false
	}
	if !selector.Same(holder.Live, heir.Live) {
		made.Risks = append(made.Risks, "The port leads to the pods of "+heir.Ref.String()+" from now on.")
	}
	giving := remedy.PatchAhead(p, heir, func(live fields.Object) { fields.Spec.Copy(given, live) })
	made.Steps = append(made.Steps, giving...)
	return true
}

// giveUp frees the ports that move, as the Service's next state does, which may be nil. It reports whether it can. The
// server keeps a node port that is only left out.
func giveUp(service, next fields.Object, moves func(fields.Object) bool) bool {
	all := ports.Items(service)
	replaced := 0
	for at, port := range all {
		if successor := samePort(next, port); moves(port) && nodePort.Int(successor) != 0 {
			ports.Item(at).Child("nodePort").Set(service, nodePort.Int(successor))
			replaced++
		}
	}
	if replaced > 0 {
		return !slices.ContainsFunc(ports.Items(service), moves)
	}
	stays := func(port fields.Object) bool { return !moves(port) }
	if serviceType.Text(service) != "NodePort" || slices.ContainsFunc(all, stays) {
		return false
	}
	remedy.MakeInternal(service)
	return true
}

// takeOver gives a live Service the node ports that move to it. It reports whether it has a port for each.
func takeOver(service, charted fields.Object, moves func(fields.Object) bool) bool {
	for _, wanted := range pick.Where(ports.Items(charted), moves) {
		at := slices.IndexFunc(ports.Items(service), func(port fields.Object) bool { return isSamePort(port, wanted) })
		if at < 0 {
			return false
		}
		ports.Item(at).Child("nodePort").Set(service, nodePort.Int(wanted))
	}
	if serviceType.Text(service) == "ClusterIP" {
		serviceType.Set(service, "NodePort")
	}
	return true
}

// samePort returns the entry that a Service, which may be nil, has for a port, or nil.
func samePort(service, port fields.Object) fields.Object {
	return pick.First(ports.Items(service), func(other fields.Object) bool { return isSamePort(port, other) })
}

func isSamePort(a, b fields.Object) bool {
	return fields.At("port").Same(a, b) && workload.Protocol(a) == workload.Protocol(b)
}
