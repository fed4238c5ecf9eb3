package repair

import (
	"context"
	"slices"
	"time"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/workload"
)

// routingLag is how long a controller is given to notice a write. It watches pods and what selects them apart, and so
// may learn of a later write first. Nothing tells what it has seen.
const routingLag = time.Second

// endpointsLag is how long a new Service is given to get its endpoints before a node port moves to it. It is well
// below kube-proxy's second between two syncs: the create sets one off, and the next must see the whole move.
const endpointsLag = 250 * time.Millisecond

// proxyLull lets kube-proxy work off earlier changes first, so that no sync of theirs falls within the move.
const proxyLull = 2 * time.Second

// awaitLull pauses before a repair that creates a Service, and then gives it the node port of another.
func awaitLull(ctx context.Context, steps []snag.Step) error {
	first := steps[0]
	exposes := func(step snag.Step) bool { return step.Op == snag.OpApply && step.Object == first.Object }
	if creates(first) && first.Object.Is(snag.Service) && slices.ContainsFunc(steps[1:], exposes) {
		return cluster.Sleep(ctx, proxyLull)
	}
	return nil
}

// routing spaces the writes to pods and to what selects them, so that no controller acts on half of a change.
type routing struct {
	// Each is the time by which the last such write has been noticed.
	podsNoticed, selectorNoticed, serviceNoticed time.Time
}

func changesSelector(step snag.Step) bool {
	return step.Op == snag.OpPatch && step.Object.Is(snag.Service, snag.NetworkPolicy) && !editsMetadata(step)
}

func (r *routing) note(step snag.Step) {
	switch {
	case step.Object.Is(snag.Pod):
		r.podsNoticed = time.Now().Add(routingLag)
	case creates(step) && step.Object.Is(snag.Service):
		r.serviceNoticed = time.Now().Add(endpointsLag)
	case changesSelector(step):
		r.selectorNoticed = time.Now().Add(routingLag)
	}
}

// await returns when the step may be written, and reports whether that took a pause.
func (r *routing) await(ctx context.Context, step snag.Step) (bool, error) {
	var pause time.Duration
	switch {
	case step.Op == snag.OpRelabel && step.Object.Is(snag.Pod):
		pause = time.Until(r.selectorNoticed)
	case changesSelector(step), adoptsPods(step):
		pause = max(time.Until(r.podsNoticed), time.Until(r.serviceNoticed))
	}
	if pause <= 0 {
		return false, nil
	}
	return true, cluster.Sleep(ctx, pause)
}

// adoptsPods reports whether a step makes a controller judge pods by their labels.
func adoptsPods(step snag.Step) bool {
	if step.Op == snag.OpPatch {
		return step.Object.Is(snag.StatefulSet, snag.DaemonSet) && !workload.UpdateStrategy.Same(step.Before, step.After)
	}
	return creates(step) && step.Object.Is(snag.ReplicaSet, snag.StatefulSet, snag.DaemonSet)
}
