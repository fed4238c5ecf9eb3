// Package handover plans to recreate workloads around their running pods, in such a way that no pod restarts and
// nothing that selects them loses them for a moment.
package handover

import (
	"cmp"
	"context"
	"slices"

	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/pick"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// Group is the workloads that one repair recreates, since a Service that has to move selects pods of each.
type Group struct {
	Workloads []*Workload
	// Obstacle says why that cannot be done without an outage, if it cannot.
	Obstacle string

	moves []*move
}

// Groups divides the workloads, and keeps their order.
func Groups(ctx context.Context, p *diagnose.Pass, workloads []*Workload) ([]*Group, error) {
	var groups []*Group
	for _, w := range workloads {
		groups = append(groups, &Group{Workloads: []*Workload{w}})
	}
	moves, err := movesFor(ctx, p, workloads)
	for _, m := range moves {
		groups = join(groups, m)
	}
	return groups, err
}

// join makes one group of all those with a workload whose pods the Service selects, in the place of the first.
func join(groups []*Group, m *move) []*Group {
	concerned := pick.Where(groups, func(g *Group) bool {
		return slices.ContainsFunc(g.Workloads, func(w *Workload) bool { return slices.Contains(m.workloads, w) })
	})
	first, others := concerned[0], concerned[1:]
	for _, other := range others {
		first.Workloads, first.moves = append(first.Workloads, other.Workloads...), append(first.moves, other.moves...)
		first.Obstacle = cmp.Or(other.Obstacle, first.Obstacle)
	}
	first.moves, first.Obstacle = append(first.moves, m), cmp.Or(m.obstacle, first.Obstacle)
	return pick.Without(groups, func(g *Group) bool { return slices.Contains(others, g) })
}

// AddTo adds the handover to a repair. Undo makes the same steps backwards, which leaves no gap either.
//
// Where the value of a label changes, a pod cannot have both. So the pods get a bridge label first, by which the
// Services find them until they have been relabelled.
func (g *Group) AddTo(ctx context.Context, p *diagnose.Pass, made *snag.Repair) error {
	widen, err := g.widenPolicies(ctx, p, made)
	if err != nil {
		return err
	}
	var remove, letGo, bridge, relabel, takeOver, unbridge []snag.Step
	for _, w := range g.Workloads {
		remove = append(remove, snag.Step{Op: snag.OpDelete, Object: w.Ref, Before: w.Live, Orphan: true})
		letGo, relabel = append(letGo, w.letGo()...), append(relabel, w.relabel()...)
		takeOver = append(takeOver, w.takeOver()...)
		on, off := w.bridge(g.bridgedLabels())
		bridge, unbridge = append(bridge, on...), append(unbridge, off...)
	}
	var ontoBridge, onward []snag.Step
	for _, m := range g.moves {
		steps := m.steps(p, made)
		if m.bridged != nil {
			ontoBridge, steps = append(ontoBridge, steps[0]), steps[1:]
		}
		onward = append(onward, steps...)
	}
	for _, w := range g.Workloads {
		w.reshapeRecorded(p, made)
		made.Risks = append(made.Risks, w.gapsInUpgrade(p)...)
	}
	made.Steps = slices.Concat(made.Steps,
		remove, letGo, widen, bridge, ontoBridge, relabel, takeOver, onward, unbridge)
	return nil
}
