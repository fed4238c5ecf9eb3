package remedy

import (
	"context"
	"fmt"
	"slices"

	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/pick"
	"github.com/unsnag/unsnag/job/internal/rehearsal"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// The fields of a Service.
var (
	serviceSelector = fields.Spec.Child("selector")
	serviceType     = fields.Spec.Child("type")
	servicePorts    = fields.Spec.Child("ports")
	clusterIP       = fields.Spec.Child("clusterIP")
)

// externalFields are those of a Service's spec that only one with node ports may have.
var externalFields = []string{
	"externalTrafficPolicy", "healthCheckNodePort", "allocateLoadBalancerNodePorts",
	"loadBalancerClass", "loadBalancerSourceRanges", "loadBalancerIP",
}

// Succession returns the repair that puts the new Service in the place of the old, where there is no room for both.
func Succession(p *diagnose.Pass, c *rehearsal.Change, predecessor fields.Object) *snag.Repair {
	old := snag.RefOf(predecessor)
	made := snag.RepairBy("delete " + old.String() + " and create this one in its place")
	made.Risks = []string{"The name " + old.Name + " stops resolving now."}
	successor := successorOf(made, p, c, predecessor)
	Restate(made, p, old, func(fields.Object) fields.Object { return nil })
	made.Steps = []snag.Step{snag.Delete(old, predecessor), Create(p, c.ServerSide, successor)}
	return made
}

// Inheritance returns the repair that moves the addresses which a Service asks for from one that the upgrade prunes.
// That one goes on answering under its name.
func Inheritance(p *diagnose.Pass, c *rehearsal.Change, predecessor fields.Object) *snag.Repair {
	old := snag.RefOf(predecessor)
	made := snag.RepairBy("move the address from " + old.String() + " to this one")
	takesIP, takesPorts := false, false
	for _, path := range rehearsal.SharedAddresses(c.Target, predecessor) {
		isIP := path.Within(clusterIP) || path.Last() == "clusterIPs"
		takesIP, takesPorts = takesIP || isIP, takesPorts || !isIP
	}
	giveUp := func(service fields.Object) {
		if takesPorts {
			MakeInternal(service)
		}
		if takesIP {
			dropIPs(service)
		}
	}
	release := snag.Patch(predecessor, giveUp)
	Reshape(made, p, predecessor, giveUp)
	if takesPorts && losesMore(predecessor, c.Target) {
		made.Risks = append(made.Risks, fmt.Sprintf(
			"%s keeps only its name and cluster IP: its load balancer and its other node ports go now.", old))
	}

	successor := successorOf(made, p, c, predecessor)
	if takesIP {
		// An IP is freed only by a delete.
		made.Risks = append(made.Risks, fmt.Sprintf("%s gets a new cluster IP, and is absent for a moment.", old))
		made.Steps = []snag.Step{snag.Delete(old, predecessor)}
		if c.Live != nil {
			made.Steps = append(made.Steps, snag.Delete(c.Ref, c.Live))
		}
		made.Steps = append(made.Steps, Create(p, c.ServerSide, successor))
		made.Steps = append(made.Steps, snag.Restore(release.After, false)...)
		return made
	}
	made.Risks = append(made.Risks, "The node port is on neither Service between two writes. "+
		"A node whose proxy syncs just then refuses it until the next sync, about a second later.")
	// It is created first, so that it has endpoints by the time that the port leads to it.
	internal := successor.DeepCopy()
	MakeInternal(internal)
	expose := snag.Step{
		Op: snag.OpApply, Object: c.Ref, Before: internal, After: successor, Manager: p.Deployer.Manager,
	}
	made.Steps = []snag.Step{Create(p, c.ServerSide, internal), release, expose}
	return made
}

// successorOf returns the new Service as it is until the upgrade. It leads to its predecessor's pods, provided that
// the upgrade can be made to put the chart's selector in their place.
func successorOf(made *snag.Repair, p *diagnose.Pass, c *rehearsal.Change, predecessor fields.Object) fields.Object {
	charted := Ahead(c.Target)
	successor := charted
	if predecessor.GetNamespace() == c.Ref.Namespace && (c.ServerSide || CanRebase(p)) {
		successor = LeadingAsBefore(charted, predecessor)
	}
	reshapes := len(made.Reshapes)
	Restate(made, p, c.Ref, func(fields.Object) fields.Object { return successor })
	borrows := len(fields.Differing(charted, successor)) > 0
	if restated := len(made.Reshapes) > reshapes; borrows && !restated && !c.ServerSide {
		return Variant{Base: successor, Live: successor}.AddTo(made, p, c)
	}
	return successor
}

// LeadingAsBefore returns a copy of the chart's Service with the selector of the one whose address it takes, and with
// that one's target behind each port that they share.
func LeadingAsBefore(charted, holder fields.Object) fields.Object {
	successor := charted.DeepCopy()
	serviceSelector.Copy(holder, successor)
	number, nodePort, target := fields.At("port"), fields.At("nodePort"), fields.At("targetPort")
	for at, port := range servicePorts.Items(charted) {
		shared := number
		if nodePort.Has(port) {
			shared = nodePort
		}
		old := pick.First(servicePorts.Items(holder), func(held fields.Object) bool { return shared.Same(held, port) })
		isDefault := !target.Has(port) && target.Int(old) == number.Int(port)
		if value, has := target.Get(old); has && !isDefault {
			servicePorts.Item(at).Child("targetPort").Set(successor, value)
		}
	}
	return successor
}

// MakeInternal takes from a Service all that has to do with node ports.
func MakeInternal(service fields.Object) {
	serviceType.Set(service, "ClusterIP")
	for _, name := range externalFields {
		fields.Spec.Child(name).Remove(service)
	}
	for at := range servicePorts.Items(service) {
		servicePorts.Item(at).Child("nodePort").Remove(service)
	}
}

func dropIPs(service fields.Object) {
	clusterIP.Remove(service)
	fields.Spec.Child("clusterIPs").Remove(service)
}

// losesMore reports whether a Service has other ways in from outside than those that its successor takes.
func losesMore(predecessor, successor fields.Object) bool {
	taken := len(rehearsal.SharedAddresses(predecessor, successor))
	return serviceType.Text(predecessor) == "LoadBalancer" || len(servicePorts.Items(predecessor)) > taken
}

// Predecessors returns the Services that are to go, and whose addresses a new one may therefore take.
func Predecessors(ctx context.Context, p *diagnose.Pass) ([]fields.Object, error) {
	going, err := Unwanted(ctx, p)
	going = slices.Clone(going) // other checks share that slice
	for _, prune := range p.Result.Prunes {
		if !prune.Kept {
			going = append(going, prune.Live)
		}
	}
	return slices.DeleteFunc(going, func(live fields.Object) bool { return !snag.RefOf(live).Is(snag.Service) }), err
}

// AsksForAnotherIP reports whether the chart names a cluster IP that the live Service, if there is one, does not have.
func AsksForAnotherIP(c *rehearsal.Change) bool {
	ip := clusterIP.Text(c.Target)
	return ip != "" && ip != "None" && !clusterIP.Same(c.Target, c.Live)
}
