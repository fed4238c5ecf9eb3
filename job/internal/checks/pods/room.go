package pods

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/guards"
	"github.com/unsnag/unsnag/job/internal/rehearsal"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/workload"
	"github.com/unsnag/unsnag/job/internal/world"
)

// turnover is how many pods of one workload have gone by some time, and how many have come.
type turnover struct {
	*rehearsal.Write

	gone, come int64
}

// getsRoom reports whether a full quota refuses a pod only because it still counts pods that the operation stops.
func getsRoom(ctx context.Context, p *diagnose.Pass, write *rehearsal.Write, refusal *cluster.Refusal) (bool, error) {
	isFull := refusal.From(cluster.ResourceQuota) && !refusal.LacksRequests()
	if !isFull || write.Hook != nil {
		return false, nil
	}
	settled, first := turnovers(p, write)
	if !slices.ContainsFunc(first, func(t turnover) bool { return t.gone > 0 }) {
		return false, nil
	}
	ref := snag.Key{GroupKind: snag.ResourceQuota, Namespace: write.Ref.Namespace, Name: refusal.Subject}.V1()
	quota, err := p.World.Peek(ctx, ref, "whether a quota has room for new pods once the old ones are gone")
	if world.Unseen(err) {
		return true, nil // the report names the missing right
	}
	return fits(quota, write.Leaves(), first) && fits(quota, write.Leaves(), settled), err
}

// turnovers returns what becomes of the pods in a workload's namespace: in the end, and by the time of its first new
// pod. The others count as settled by then, since its controller tries again.
func turnovers(p *diagnose.Pass, own *rehearsal.Write) (settled, first []turnover) {
	for _, write := range p.Result.Timeline.Distinct() {
		isNeighbour := write.Hook == nil && write.Ref.Namespace == own.Ref.Namespace
		if !isNeighbour || workload.PodSpec(write.Ref) == nil {
			continue
		}
		end := turnoverOf(write)
		start := end
		if write == own {
			start.come = 1
			if write.Ref.Is(snag.Deployment) && surgesFirst(write.Change) {
				start.gone = max(end.gone-end.come, 0)
			}
		} else if end.gone == end.come && !startsPods(write) {
			continue
		}
		settled, first = append(settled, end), append(first, start)
	}
	return settled, first
}

func turnoverOf(write *rehearsal.Write) turnover {
	t := turnover{Write: write}
	switch {
	case write.Ref.Is(snag.DaemonSet):
		t.gone = fields.At("status", "currentNumberScheduled").Int(write.Live)
		t.come = t.gone
	case write.Ref.Is(snag.Deployment, snag.StatefulSet, snag.ReplicaSet):
		t.gone, t.come = runningReplicas.Int(write.Live), write.ReplicasAfter()
	}
	if write.Deletes {
		t.come = 0
	}
	return t
}

// fits reports whether a quota then holds, in all that the pods of a workload take of it.
func fits(quota, obj fields.Object, turnovers []turnover) bool {
	used := guards.Used(quota)
	for name, hard := range guards.Hard(quota) {
		total := used[name]
		needed := total.AsApproximateFloat64()
		for _, t := range turnovers {
			needed += float64(t.come)*takes(t.Leaves(), name) - float64(t.gone)*takes(t.Live, name)
		}
		const rounding = 1e-6
		if takes(obj, name) > 0 && needed > hard.AsApproximateFloat64()+rounding {
			return false
		}
	}
	return true
}

// takes returns how much of a quota's resource one pod of a workload, which may be nil, asks for.
func takes(obj fields.Object, name string) float64 {
	switch {
	case obj == nil:
		return 0
	case name == "pods" || name == "count/pods":
		return 1
	}
	var together, alone float64
	for _, container := range lasting(obj) {
		together += asks(container, name)
	}
	for _, container := range podSpec(obj).Child("initContainers").Items(obj) {
		alone = max(alone, asks(container, name))
	}
	return max(together, alone)
}

func asks(container fields.Object, name string) float64 {
	kind, onLimits := strings.CutPrefix(strings.TrimPrefix(name, "requests."), "limits.")
	given, stated := fields.At("resources", "requests", kind).Get(container)
	// A request that is left out is as high as the limit.
	if onLimits || !stated {
		given, _ = fields.At("resources", "limits", kind).Get(container)
	}
	amount, _ := resource.ParseQuantity(fmt.Sprint(given)) // zero if there is none
	return amount.AsApproximateFloat64()
}
