package immutable

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/unsnag/unsnag/job/internal/checks/admission"
	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/rehearsal"
	"github.com/unsnag/unsnag/job/internal/remedy"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// RenamedServices finds a new Service that asks for an address which Helm frees only afterwards.
var RenamedServices = &diagnose.Check{
	Name:   "renamed-services",
	Codes:  append(slices.Clip(admission.RejectionCodes), codeServiceRenamed),
	Phase:  diagnose.Objects,
	After:  []string{"taken-addresses", "foreign-prunes"},
	Change: renamedService,
}

var codeServiceRenamed = &snag.Explanation{
	Code:     "service-renamed",
	Title:    "A new Service wants an address that its predecessor still holds",
	Symptoms: []string{"provided port is already allocated", "provided IP is already allocated"},
	Cause: "Helm creates before it deletes, so a renamed Service collides with itself over a fixed node port or " +
		"cluster IP.",
	Repair: "With --allow recreate, unsnag creates the new Service with the old selector, and moves the address " +
		"to it. The old one answers under its name until Helm prunes it.",
	Risk: "The old Service loses its load balancer and its other node ports, or gets a new cluster IP.",
}

func renamedService(ctx context.Context, p *diagnose.Pass, c *rehearsal.Change) error {
	if !c.Ref.Is(snag.Service) || c.Live != nil && !remedy.AsksForAnotherIP(c) {
		return nil
	}
	predecessors, err := remedy.Predecessors(ctx, p)
	if err != nil {
		return err
	}
	for _, old := range predecessors {
		// A live Service need not be recreated for a node port, so WrongOrder deals with that.
		onlyPorts := c.Live != nil && !clusterIP.Same(c.Target, old)
		if onlyPorts || p.Withheld(snag.RefOf(old).Key()) {
			continue
		}
		if shared := rehearsal.SharedAddresses(c.Target, old); len(shared) > 0 {
			return reportSuccession(ctx, p, c, old, shared)
		}
	}
	return nil
}

// reportSuccession offers to move the shared addresses to the new Service, if nothing else about it is refused.
func reportSuccession(
	ctx context.Context, p *diagnose.Pass, c *rehearsal.Change, predecessor fields.Object, shared []fields.Path,
) error {
	probe := c.Target.DeepCopy()
	for _, path := range shared {
		path.Remove(probe)
	}
	objection, err := remedy.ObjectionTo(ctx, p, c, probe)
	if err != nil {
		return err
	}
	if objection != nil {
		p.Report(admission.Rejection(c, objection))
		return nil
	}
	old := snag.RefOf(predecessor)
	finding := diagnose.Refusal(codeServiceRenamed, c)
	finding.HelmError = cmp.Or(finding.HelmError, "provided port or IP is already allocated")
	finding.Message = fmt.Sprintf("It asks for an address that %s holds, which Helm deletes only afterwards.", old)
	if c.Live == nil && p.Rehearser.PrunesBefore(p.Result, predecessor, c) {
		finding.Optional = true
		finding.Message = fmt.Sprintf("It asks for an address that %s holds. Helm deletes that first, so nothing "+
			"answers there for a moment. If the address is freed too late, only a second attempt passes.", old)
	}
	finding.Fields = diagnose.Differences(nil, c.Target, shared[0])
	finding.Needs = diagnose.Consent{Grant: snag.Recreate, Objects: []snag.Ref{old, c.Ref}}
	finding.Repair = remedy.Inheritance(p, c, predecessor)
	remedy.StateWayBack(finding.Repair, p)
	p.Report(finding)
	return nil
}
