package repair

import (
	"context"
	"time"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/workload"
)

// routingLag is how long a controller is given to notice a write. It watches pods and what selects them apart, and so
// may learn of a later write first. Nothing tells what it has seen.
const routingLag = time.Second

// routing spaces the writes to pods and to what selects them, so that no controller acts on half of a change.
type routing struct {
	// podsWritten is also set by a new Service, whose endpoints are yet to be made.
	podsWritten, selectorWritten time.Time
}

func changesSelector(step snag.Step) bool {
	return step.Op == snag.OpPatch && step.Object.Is(snag.Service, snag.NetworkPolicy) && !editsMetadata(step)
}

func (r *routing) note(step snag.Step) {
	switch {
	case step.Object.Is(snag.Pod), creates(step) && step.Object.Is(snag.Service):
		r.podsWritten = time.Now()
	case changesSelector(step):
		r.selectorWritten = time.Now()
	}
}

// await returns when the step may be written, and reports whether that took a pause.
func (r *routing) await(ctx context.Context, step snag.Step) (bool, error) {
	var last time.Time
	switch {
	case step.Op == snag.OpRelabel && step.Object.Is(snag.Pod):
		last = r.selectorWritten
	case changesSelector(step), adoptsPods(step):
		last = r.podsWritten
	}
	pause := time.Until(last.Add(routingLag))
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
