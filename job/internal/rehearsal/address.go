package rehearsal

import (
	"context"
	"slices"
	"strings"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/guards"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// judgeNewService sends Helm's own request, unless the Service takes over an address from one that the plan deletes.
func (r *Rehearser) judgeNewService(ctx context.Context, change *Change, request cluster.Request) error {
	free, err := r.withoutHeldAddresses(ctx, change.Target.DeepCopy())
	if err != nil {
		return err
	}
	if len(fields.Differing(change.Target, free)) > 0 {
		return r.judgeCreate(ctx, change, change.Target)
	}
	return r.judge(ctx, change, request)
}

// withoutHeldAddresses takes from a Service the ports and IPs that its predecessor holds, which a dry run finds taken.
func (r *Rehearser) withoutHeldAddresses(ctx context.Context, obj fields.Object) (fields.Object, error) {
	ref := snag.RefOf(obj)
	if !ref.Is(snag.Service) {
		return obj, nil
	}
	for _, key := range append(r.world.Touched(), ref.Key()) {
		if key.GroupKind != snag.Service {
			continue
		}
		holder := snag.Ref{APIVersion: "v1", Kind: key.Kind, Namespace: key.Namespace, Name: key.Name}
		predecessor, err := r.world.Stored(ctx, holder)
		if err != nil {
			return nil, err
		}
		planned, _ := r.world.Planned(key)
		if key != ref.Key() && len(SharedAddresses(obj, planned)) > 0 {
			continue // it does not give them up
		}
		for _, path := range SharedAddresses(obj, predecessor) {
			path.Remove(obj)
		}
	}
	return obj, nil
}

// SharedAddresses returns the fields in which a Service asks for a node port or an IP that the holder has.
func SharedAddresses(service, holder fields.Object) []fields.Path {
	var shared []fields.Path
	ip := fields.At("spec", "clusterIP")
	asksForIP := ip.Text(service) != "" && ip.Text(service) != "None"
	if asksForIP && ip.Same(service, holder) {
		shared = append(shared, ip, fields.At("spec", "clusterIPs"))
	}
	for _, port := range nodePorts(service) {
		if hasNodePort(holder, port.Int(service)) {
			shared = append(shared, port)
		}
	}
	return shared
}

func nodePorts(service fields.Object) []fields.Path {
	paths := []fields.Path{fields.At("spec", "healthCheckNodePort")}
	for at := range fields.At("spec", "ports").Items(service) {
		paths = append(paths, fields.At("spec", "ports").Item(at).Child("nodePort"))
	}
	return slices.DeleteFunc(paths, func(path fields.Path) bool { return path.Int(service) == 0 })
}

// ofNodePorts finds the Services that give up a node port which the refused one asks for, if that is its only fault.
func (q reliefSearch) ofNodePorts(ctx context.Context) (reliefs []Relief) {
	own := q.refused
	for _, cause := range q.refusal.Causes {
		if !strings.HasSuffix(cause.Field, "odePort") { // nodePort or healthCheckNodePort
			return nil
		}
	}
	isOther := func(key snag.Key) bool { return key.GroupKind == snag.Service && key != own.Ref.Key() }
	for _, shift := range q.Shifts(ctx, isOther) {
		// Under an order of the deployer's own, only the chart's order is taken for granted here.
		if !q.timeline.Exact && shift.By != nil && shift.By.at >= own.at {
			continue
		}
		var freed []guards.Leaf
		for _, port := range nodePorts(own.Target) {
			if number := port.Int(own.Target); hasNodePort(shift.From, number) && !hasNodePort(shift.To, number) {
				freed = append(freed, guards.Leaf{Path: port, Value: number})
			}
		}
		if freed != nil {
			reliefs = append(reliefs, Relief{Shift: shift, Certain: true, Addresses: freed})
		}
	}
	return reliefs
}

func hasNodePort(service fields.Object, number int64) bool {
	return slices.ContainsFunc(nodePorts(service), func(port fields.Path) bool { return port.Int(service) == number })
}
