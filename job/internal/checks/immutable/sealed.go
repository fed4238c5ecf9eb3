package immutable

import (
	"context"
	"fmt"
	"slices"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/pick"
	"github.com/unsnag/unsnag/job/internal/rehearsal"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/workload"
	"github.com/unsnag/unsnag/job/internal/world"
)

var sealed = fields.At("immutable")

func isData(path fields.Path) bool { return path.Under("data") || path.Under("binaryData") }

// sealedKeys returns the keys that leave the stringData of an immutable Secret. Helm's patch misses them, and no other
// may remove them.
func sealedKeys(c *rehearsal.Change) []fields.Path {
	if !c.Ref.Is(snag.Secret) || !sealed.True(c.Live) {
		return nil
	}
	return pick.Where(fields.Absent(c.Base, c.Target), func(path fields.Path) bool {
		return path.Under("data") && path.Has(c.After)
	})
}

// changesData reports whether the upgrade gives a Secret or ConfigMap other data.
func changesData(c *rehearsal.Change) bool {
	return slices.ContainsFunc(slices.Concat(fields.Unmet(c.Target, c.Live), fields.Absent(c.Base, c.Target)), isData)
}

// requireUncached refuses new data for an immutable Secret or ConfigMap that running pods use. A kubelet stops watching
// such an object, and gives its old data to new pods too for as long as any pod on the node refers to it.
func requireUncached(ctx context.Context, p *diagnose.Pass, c *rehearsal.Change) error {
	if !sealed.True(c.Live) || !changesData(c) {
		return nil
	}
	users, err := p.World.Browse(ctx, cluster.Pods.Ref(c.Ref.Namespace, ""), cluster.Query{},
		"whether running pods use an immutable Secret or ConfigMap whose data change")
	users = pick.Where(users, workload.OnNode)
	if world.Unseen(err) {
		users, err = runningWorkloads(p), nil
	}
	var names []snag.Ref
	for _, user := range users {
		if workload.Refers(user, c.Ref) {
			names = append(names, snag.RefOf(user))
		}
	}
	if err != nil || len(names) == 0 {
		return err
	}
	return obstacleError(fmt.Sprintf("%s is in use by %s. Their nodes keep its data even if it is recreated, and "+
		"would give new pods the old. Give it a new name in the chart, such as one with a hash of its data.",
		c.Ref, snag.Names(names)))
}

func runningWorkloads(p *diagnose.Pass) (running []fields.Object) {
	for _, c := range p.Result.Changes {
		if fields.At("status", "readyReplicas").Int(c.Live)+fields.At("status", "numberReady").Int(c.Live) > 0 {
			running = append(running, c.Live)
		}
	}
	return running
}
