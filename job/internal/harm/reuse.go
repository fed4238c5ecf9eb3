package harm

import (
	"context"
	"slices"

	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/record"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/world"
)

// unreachableValues finds an upgrade that is to reuse values, of a release whose records the deployer cannot see.
func (f *future) unreachableValues(ctx context.Context) error {
	if !f.Deployer.EditableRecords() || len(f.Found.Records) > 0 {
		return nil
	}
	var affected []snag.Ref
	for _, w := range f.writes {
		// A kept object also outlives a release that was properly uninstalled.
		running := record.DeployedFor(w.now, f.Release) && !record.Kept(w.now)
		if running && changesContent(w) {
			affected = append(affected, w.Ref)
		}
	}
	for _, deleted := range f.deletions {
		if deleted.prune != nil {
			affected = append(affected, deleted.ref)
		}
	}
	if len(affected) == 0 {
		return nil
	}
	reuses, err := f.reusesValues(ctx)
	if reuses {
		f.lose(loss{
			object: affected[0], field: fields.At("values"),
			message: "Helm is to reuse the release's values, and finds no record of them. " +
				"So the chart's defaults would change " + snag.Names(affected) + ".",
			remedy: "Set HELM_DRIVER as it was when the release was installed, or pass all values and --reset-values.",
		})
	}
	return err
}

func changesContent(w write) bool {
	changed := fields.Unmet(w.Target, w.now)
	if w.Accepted() && !w.Predicted {
		changed = append(changed, fields.Absent(w.now, w.After)...)
	}
	return slices.ContainsFunc(changed, fields.Path.BeyondMetadata)
}

// reusesValues reports whether the user counts on stored values. Helm reuses them unasked when it is given none.
func (f *future) reusesValues(ctx context.Context) (bool, error) {
	if f.Flags.ResetValues {
		return false, nil
	}
	if f.Flags.ReuseValues || f.Flags.ResetThenReuseValues {
		return true, nil
	}
	if len(f.Incoming.Values) > 0 {
		return false, nil
	}
	elsewhere, err := f.Store.OtherDriver().History(ctx)
	err = f.World.Optional(err, "whether the release's values are stored under the other driver")
	if world.Unseen(err) {
		return false, nil
	}
	return err == nil && elsewhere.Baseline() != nil && elsewhere.Baseline().Payload.HasValues(), err
}
