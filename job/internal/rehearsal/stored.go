package rehearsal

import (
	"cmp"
	"context"
	"slices"

	order3 "helm.sh/helm/v3/pkg/releaseutil"
	order4 "helm.sh/helm/v4/pkg/release/v1/util"

	"github.com/unsnag/unsnag/job/internal/deployer"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/record"
	"github.com/unsnag/unsnag/job/internal/redact"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// sourceRecord returns the record that stands in for a chart, or nil.
func (r *Rehearser) sourceRecord(history *record.History) *record.Record {
	switch r.Operation {
	case snag.RollingBack:
		return history.Target()
	case snag.Uninstalling:
		return history.Baseline()
	default:
		return nil
	}
}

// renderStored takes a rollback's objects and hooks from its target. An uninstall has hooks alone.
func (r *Rehearser) renderStored(ctx context.Context, request renderRequest) *Rendering {
	rendering := &Rendering{request: request, others: noOtherTakes}
	stored := request.stored
	if stored == nil {
		return rendering // the release is uninstalled, and only its records are left
	}
	redact.From(ctx).LearnStoredValues(string(stored.Config))
	rendering.Chart, rendering.hooks = stored.ChartName(), stored.Hooks
	if r.Operation == snag.RollingBack {
		rendering.Manifest = stored.Manifest
		return rendering
	}
	for _, file := range stored.CRDFiles() {
		rendering.crdFiles = append(rendering.crdFiles, File(file))
	}
	return rendering
}

func noOtherTakes() ([]take, error) { return nil, nil }

// uninstalled returns an object as an uninstall sees it. That goes by the stored document, and not by the live one.
func (r *Rehearser) uninstalled(doc, live fields.Object) deployer.Dropped {
	kept := record.Skipped(doc)
	if !record.Owned(live, r.Release) && r.Deployer.Prune.SparesUnowned.Is(deployer.Yes) {
		kept = true
	}
	return deployer.Dropped{Ref: snag.RefOf(doc), Live: live, Stored: doc, Kept: kept}
}

// inUninstallOrder sorts by Helm's list of kinds. Those that it lacks come last, by their names.
func (r *Rehearser) inUninstallOrder(dropped []deployer.Dropped) {
	kinds := []string(order4.UninstallOrder)
	if r.Deployer.Render.SDK == 3 {
		kinds = order3.UninstallOrder
	}
	place := func(kind string) int {
		if at := slices.Index(kinds, kind); at >= 0 {
			return at
		}
		return len(kinds)
	}
	slices.SortStableFunc(dropped, func(a, b deployer.Dropped) int {
		return cmp.Or(cmp.Compare(place(a.Ref.Kind), place(b.Ref.Kind)), cmp.Compare(a.Ref.Kind, b.Ref.Kind))
	})
}

// addPurge adds the end of an uninstall, which deletes every record or else marks the last one.
func (r *Rehearser) addPurge(result *Result, store *record.Store, history *record.History) {
	if last := history.Baseline(); r.Flags.KeepHistory && last != nil {
		shell := store.Shell(last.Revision, record.Uninstalled, last)
		result.closing = &Change{Ref: last.Ref(), Resource: store.Resource, Target: shell, Live: shell, Base: last.Object}
		return
	}
	for _, old := range history.Records {
		result.purged = append(result.purged, &Change{
			Ref: old.Ref(), Resource: store.Resource, Live: old.Object, Deletes: true,
		})
	}
}
