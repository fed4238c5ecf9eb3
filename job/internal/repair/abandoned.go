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
	items, err := t.Client.List(ctx, cluster.Query{Resource: resource, Namespace: await.Object.Namespace, MetadataOnly: true})
	isOrphan := func(item fields.Object) bool { return awaitsAdoption(item, await.Before) }
	return slices.ContainsFunc(items, isOrphan), err
}

// deployedSince reports whether the release has got a revision that the run did not know, or has been uninstalled.
func (t Target) deployedSince(ctx context.Context, j *journal) (bool, error) {
	records, err := t.recordsOf(ctx, j)
	known := j.knownRecords()
	isNews := func(item fields.Object) bool {
		return !slices.Contains(known, item.GetName()) || item.GetLabels()["status"] == record.Uninstalled
	}
	isPurged := len(records) == 0 && len(j.Records) > 0
	return isPurged || slices.ContainsFunc(records, isNews), err
}

// recordsOf lists the release's records under the driver that the run used.
func (t Target) recordsOf(ctx context.Context, j *journal) ([]fields.Object, error) {
	driver, err := record.Driver(j.Driver)
	if err != nil || j.Driver == "" {
		return nil, err
	}
	return t.Client.List(ctx, record.Labelled(driver, t.Release))
}

// knownRecords returns the names of the records that the run found or wrote, among those of other objects.
func (j *journal) knownRecords() []string {
	known := slices.Clone(j.Records)
	for _, made := range j.entries {
		for _, step := range made.Steps {
			known = append(known, step.Object.Name)
		}
	}
	return known
}

// inHand returns the steps of the last repair that was begun.
func (j *journal) inHand() []snag.Step { return j.entries[len(j.Begun)-1].Steps }
