package admission

import (
	"context"
	"fmt"
	"slices"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/pick"
	"github.com/unsnag/unsnag/job/internal/rehearsal"
	"github.com/unsnag/unsnag/job/internal/remedy"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/world"
)

// TakenAddresses finds the Services that ask for another's cluster IP or node port. A dry run allocates nothing, so it
// sees neither a taken IP nor two newcomers that want the same.
var TakenAddresses = &diagnose.Check{
	Name:   "taken-addresses",
	Codes:  []*snag.Explanation{codeRejected, codeWrongOrder},
	Phase:  diagnose.Objects,
	After:  WrongOrder.After,
	Change: takenAddress,
}

var clusterIP = fields.Spec.Child("clusterIP")

func takenAddress(ctx context.Context, p *diagnose.Pass, c *rehearsal.Change) error {
	if !c.Ref.Is(snag.Service) {
		return nil
	}
	finding := diagnose.Finding{Code: codeRejected, Object: c.Ref, Remedy: changeTheChart, Explains: c.Refusal}
	holder, err := holderOfIP(ctx, p, c)
	if err != nil && !world.Unseen(err) {
		return err
	}
	if holder != nil {
		finding.Message = fmt.Sprintf("It asks for the cluster IP of Service %s/%s.",
			holder.GetNamespace(), holder.GetName())
		finding.HelmError = "provided IP is already allocated"
		finding.Fields = diagnose.Differences(c.Live, c.Target, clusterIP)
		p.Report(finding)
	} else if rival, shared := rivalInChart(p, c); rival != nil {
		finding.Message = fmt.Sprintf("It asks for the same address as %s.", rival.Ref)
		finding.HelmError = "provided port is already allocated"
		finding.Fields = diagnose.Differences(nil, c.Target, shared)
		p.Report(finding)
	} else if c.Live != nil && c.Refusal.For(cluster.Invalid) {
		// Left to WrongOrder, a node port that is freed too late would first be taken for a fault of the chart.
		return bringAhead(ctx, p, p.Result.Timeline.Of(c))
	}
	return nil
}

// holderOfIP returns the Service that has the cluster IP which the chart asks for, and goes on having it, or nil.
func holderOfIP(ctx context.Context, p *diagnose.Pass, c *rehearsal.Change) (fields.Object, error) {
	if !remedy.AsksForAnotherIP(c) {
		return nil, nil
	}
	predecessors, err := remedy.Predecessors(ctx, p)
	if err != nil {
		return nil, err
	}
	const question = "whether the cluster IP that a Service asks for is free"
	services, err := p.World.Browse(ctx, c.Resource.Ref("", ""), cluster.Query{}, question)
	if world.Unseen(err) {
		services, err = p.World.Browse(ctx, c.Resource.Ref(c.Ref.Namespace, ""), cluster.Query{}, question)
	}
	going := snag.KeysOf(predecessors)
	return pick.First(services, func(service fields.Object) bool {
		return clusterIP.Same(c.Target, service) && !going[snag.RefOf(service).Key()]
	}), err
}

// rivalInChart returns a Service of the chart that gets an address before this new one asks for it, and that field.
func rivalInChart(p *diagnose.Pass, c *rehearsal.Change) (*rehearsal.Change, fields.Path) {
	if c.Live != nil {
		return nil, nil
	}
	own := slices.Index(p.Result.Changes, c)
	for at, other := range p.Result.Changes {
		if !other.Ref.Is(snag.Service) || other.Live == nil && at >= own {
			continue
		}
		if shared := rehearsal.SharedAddresses(c.Target, other.Target); len(shared) > 0 {
			return other, shared[0]
		}
	}
	return nil, nil
}
