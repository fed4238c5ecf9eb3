package check

import (
	"context"
	"fmt"
	"slices"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/rehearsal"
	"github.com/unsnag/unsnag/job/internal/snag"
)

var codeServiceRenamed = explain(snag.Explanation{
	Code:     "service-renamed",
	Title:    "A new Service wants an address that its predecessor still holds",
	Symptoms: []string{"provided port is already allocated", "provided IP is already allocated"},
	Cause:    "Helm creates before it deletes, so a renamed Service collides with itself over a fixed node port or cluster IP.",
	Repair:   "With --allow recreate, deletes the old Service and creates the new one at once, with the old selector, so that the address keeps reaching the running pods.",
	Risk:     "The old name stops resolving before the upgrade.",
})

// takenIPs finds the Services that ask for another's cluster IP, which a dry run does not notice.
func takenIPs(ctx context.Context, s *Scope) error {
	ip := spec.Child("clusterIP")
	return each(ctx, s.changes(), func(ctx context.Context, c change) error {
		if !c.Ref.Is(snag.Service) || ip.Text(c.Target) == "" || ip.Text(c.Target) == "None" || ip.Same(c.Target, c.Live) {
			return nil
		}
		services, allowed, err := s.browse(ctx, c.Resource.Ref("", ""), cluster.Query{})
		if err == nil && !allowed {
			services, _, err = s.browse(ctx, c.Resource.Ref(c.Ref.Namespace, ""), cluster.Query{})
		}
		at := slices.IndexFunc(services, func(service object) bool { return ip.Same(c.Target, service) })
		if err != nil || at < 0 {
			return err
		}
		holder := snag.RefOf(services[at])
		if c.Live == nil && slices.ContainsFunc(s.Result.Prunes, func(p *rehearsal.Prune) bool { return !p.Kept && p.Ref.Key() == holder.Key() }) {
			return nil // renamed
		}
		return s.add(ctx, snag.Finding{
			Code: codeRejected, Object: c.Ref, Fields: differences(c.Live, c.Target, []fields.Path{ip}), HelmError: "provided IP is already allocated",
			Message: fmt.Sprintf("It asks for the cluster IP of Service %s/%s.", holder.Namespace, holder.Name), Remedy: "Change the chart or its values.",
		})
	})
}

func renamedServices(ctx context.Context, s *Scope) error {
	var fresh []change
	return each(ctx, s.changes(), func(ctx context.Context, c change) error {
		if !c.Ref.Is(snag.Service) || c.Live != nil {
			return nil
		}
		// A dry run allocates nothing, so it sees neither a taken IP nor two newcomers that want the same.
		for _, rival := range append(where(s.Result.Changes, func(other change) bool { return other.Ref.Is(snag.Service) && other.Live != nil }), fresh...) {
			if shared := rehearsal.SharedAddresses(c.Target, rival.Target); len(shared) > 0 {
				return s.add(ctx, snag.Finding{
					Code: codeRejected, Object: c.Ref, Fields: differences(nil, c.Target, shared[:1]), HelmError: "provided port is already allocated",
					Message: fmt.Sprintf("It asks for the same address as %s.", rival.Ref), Remedy: "Change the chart or its values.",
				})
			}
		}
		fresh = append(fresh, c)
		for prune := range s.prunes() {
			if prune.Ref.Is(snag.Service) && !prune.Kept && len(rehearsal.SharedAddresses(c.Target, prune.Live)) > 0 {
				return s.succeedService(ctx, c, prune)
			}
		}
		return nil
	})
}

func (s *Scope) succeedService(ctx context.Context, c change, predecessor *rehearsal.Prune) error {
	shared := rehearsal.SharedAddresses(c.Target, predecessor.Live)
	successor, probe := c.Target.DeepCopy(), c.Target.DeepCopy()
	for _, path := range shared {
		path.Remove(probe)
	}
	objection, err := s.objectionTo(ctx, c, probe)
	if err != nil {
		return err
	}
	if objection != nil {
		return s.add(ctx, s.rejection(c, objection))
	}
	repair := repairBy("delete " + predecessor.Ref.String() + " and create this one in its place")
	repair.Risks = []string{"The name " + predecessor.Ref.Name + " stops resolving now.", "`helm rollback` will fail on the same address."}
	selector := spec.Child("selector")
	if !selector.Same(predecessor.Live, successor) && predecessor.Ref.Namespace == c.Ref.Namespace && (c.ServerSide || s.canRebase()) {
		selector.Copy(predecessor.Live, successor)
		if !c.ServerSide { // so that the upgrade drops the old selector's keys
			successor = s.rebase(c, variant{base: successor, live: successor}, repair)
		}
	}
	repair.Steps = []snag.Step{{Op: snag.OpDelete, Object: predecessor.Ref, Before: predecessor.Live}, s.create(c.ServerSide, successor)}
	finding := snag.Finding{
		Code: codeServiceRenamed, Object: c.Ref, Repair: repair, Fields: differences(nil, c.Target, shared[:1]), HelmError: "provided port or IP is already allocated",
		Message: fmt.Sprintf("It asks for an address that %s holds, which Helm deletes only afterwards.", predecessor.Ref),
	}
	if c.Refusal != nil {
		finding.HelmError = helmError(c, c.Refusal)
	}
	s.withheld[predecessor.Ref.Key()] = true
	if !s.Consent.Allows(snag.Recreate, predecessor.Ref) && !s.Consent.Allows(snag.Recreate, c.Ref) {
		finding = lacking(finding, snag.Recreate.For(predecessor.Ref), true)
	}
	return s.add(ctx, finding)
}
