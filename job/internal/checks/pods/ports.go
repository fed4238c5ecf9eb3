package pods

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/pick"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/workload"
)

// servicePort is a port of a Service, and where in a pod it leads: to a name, or else to a number.
type servicePort struct {
	number       int64
	target       portName
	targetNumber int64
}

func portsOf(service fields.Object) []servicePort {
	var ports []servicePort
	for _, port := range servicePorts.Items(service) {
		number, target := fields.At("port").Int(port), fields.At("targetPort")
		ports = append(ports, servicePort{
			number:       number,
			target:       portName{target.Text(port), workload.Protocol(port)},
			targetNumber: cmp.Or(target.Int(port), number),
		})
	}
	return ports
}

// unserved returns the ports of a Service that lead to none of the pods or workloads.
func unserved(service fields.Object, candidates []fields.Object) []servicePort {
	matching := selected(service, candidates)
	return pick.Where(portsOf(service), func(port servicePort) bool {
		return !slices.ContainsFunc(matching, func(backend fields.Object) bool {
			// A number needs no container to declare it.
			return port.target.name == "" || namedPorts(backend)[port.target] != 0
		})
	})
}

func unnamedPorts(service fields.Object, ports []servicePort) diagnose.Finding {
	var numbers, names []string
	for _, port := range ports {
		name := port.target.name
		if port.target.protocol != "TCP" {
			name += " for " + port.target.protocol
		}
		numbers, names = append(numbers, fmt.Sprint(port.number)), append(names, name)
	}
	return diagnose.Finding{
		Code: codeNoEndpoints, Object: snag.RefOf(service), Optional: true,
		Message: fmt.Sprintf("After the upgrade its port %s leads nowhere: no container has a port named %s.",
			snag.List(numbers), snag.List(names)),
		Remedy: "Make its targetPort and protocol agree with the container's port.",
	}
}

// movedPort returns the finding for a Service that stays with a number while the pods' port of that number gets
// another, or nil.
func (b backends) movedPort(service fields.Object) *diagnose.Finding {
	after := selected(service, b.after)
	for _, port := range portsOf(service) {
		declares := func(backend fields.Object) bool { return declaresPort(backend, port.targetNumber) }
		if port.target.name != "" || slices.ContainsFunc(after, declares) {
			continue
		}
		for _, next := range after {
			if moved := renumbered(sameIn(b.before, next), next, port.targetNumber); moved != 0 {
				return &diagnose.Finding{
					Code: codeNoEndpoints, Object: snag.RefOf(service), Optional: true,
					Message: fmt.Sprintf("Its port %d still leads to %d, which %s moves to %d.",
						port.number, port.targetNumber, snag.RefOf(next), moved),
					Remedy: "Give the name of the container's port as its targetPort.",
				}
			}
		}
	}
	return nil
}

// renumbered returns the new number of a named port of a workload, which may be nil, or 0.
func renumbered(live, next fields.Object, number int64) (moved int64) {
	if live == nil {
		return 0
	}
	for name, old := range namedPorts(live) {
		if old == number {
			moved = max(moved, namedPorts(next)[name])
		}
	}
	return moved
}
