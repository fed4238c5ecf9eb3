package repair

import (
	"context"
	"slices"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/pick"
	"github.com/unsnag/unsnag/job/internal/record"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/world"
)

// abandoned reports whether the repair in hand recreates workloads that the deployer has since deleted, pods and all.
// To finish it would start code that the release no longer has.
func (t Target) abandoned(ctx context.Context, apis *world.World, j *journal) (bool, error) {
	awaits := pick.Where(j.inHand(), func(step snag.Step) bool { return step.Op == snag.OpAwaitOwner })
	if len(awaits) == 0 || j.Driver == "" {
		return false, nil
	}
	for _, await := range awaits {
		if remains, err := t.remains(ctx, apis, await); err != nil || remains {
			return false, err
		}
	}
	// Pods without a controller can also die by themselves, and then the workload must come back.
	return t.deployedSince(ctx, j)
}

// remains reports whether the workload of an await-owner step exists, or has left dependents to adopt.
func (t Target) remains(ctx context.Context, apis *world.World, await snag.Step) (bool, error) {
	live, err := apis.Fresh(ctx, snag.RefOf(await.Before))
	if err != nil || live != nil {
		return live != nil, err
	}
	resource, err := apis.ResourceOf(ctx, await.Object)
	if err != nil {
		return false, err
	}
	// No selector is sure to match, since the run may have died while it changed their labels.
	all := cluster.Query{Resource: resource, Namespace: await.Object.Namespace, MetadataOnly: true}
	items, err := t.Client.List(ctx, all)
	isOrphan := func(item fields.Object) bool { return awaitsAdoption(item, await.Before) }
	return slices.ContainsFunc(items, isOrphan), err
}

// deployedSince reports whether the deployer has added a revision since the run began, or marked one uninstalled.
func (t Target) deployedSince(ctx context.Context, j *journal) (bool, error) {
	driver, err := record.Driver(j.Driver)
	if err != nil {
		return false, err
	}
	history, err := record.NewStore(world.New(ctx, t.Client.Reader), driver, t.Release).History(ctx)
	if err != nil {
		return false, err
	}
	switch last := history.Last(); {
	case last == nil:
		return false, nil // the records may only be lost
	case last.Status() == record.Uninstalled:
		return true, nil
	default:
		return !slices.Contains(j.Records, last.Ref().Name) && !last.Payload.Ours(), nil
	}
}
