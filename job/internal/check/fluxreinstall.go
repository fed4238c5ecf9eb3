package check

import (
	"context"
	"fmt"
	"slices"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/record"
	"github.com/unsnag/unsnag/job/internal/snag"
)

var codeFluxReinstall = explain(snag.Explanation{
	Code:     "flux-reinstall",
	Title:    "Flux will uninstall the release and install it anew",
	Symptoms: []string{"No error: every object of the release is deleted and created again."},
	Cause:    "The HelmRelease changes its chart name, release name, target namespace or storage namespace.",
	Repair: "None. The install is rehearsed as if the old release were gone. If the uninstall deletes data, or the new release walks away from it, " +
		"that blocks as data-loss. For a new chart name, spec.upgrade.chartNameChangeStrategy: InPlaceUpdate avoids the uninstall.",
	Risk: "The application is down between the two.",
})

const remedyReinstall = "Keep the old names, or first deploy the object with the annotation helm.sh/resource-policy=keep."

// uninstall lays Flux's uninstall over the snapshot, and reports the data that goes with it.
func (f *fluxChecks) uninstall(ctx context.Context, s *Scope) error {
	if err := s.add(ctx, snag.Finding{
		Code: codeFluxReinstall, Status: snag.StatusWarning, Object: f.Ref, Message: f.Reinstalls + ", so Flux deletes the release's objects and installs anew.",
	}); err != nil {
		return err
	}
	old := *s
	old.Release, _ = f.Installed()
	store := record.NewStore(s.Cluster, cluster.Secrets, old.Release)
	history, err := store.History(ctx)
	if err != nil || history.Installs() {
		return err
	}
	// An uninstall, too, must understand the stored manifest.
	if err := old.modernise(ctx, history.Last()); err != nil {
		return err
	}
	if history, err = store.History(ctx); err != nil {
		return err
	}
	docs, err := old.documents(ctx, history.Last())
	if err != nil {
		return err
	}
	// An uninstall reads the resource policy in the manifest, not on the live object.
	docs = slices.DeleteFunc(docs, record.Kept)
	s.Cluster.Prefetch(ctx, docs, nil)
	for _, doc := range docs {
		live, err := s.Cluster.Object(ctx, snag.RefOf(doc))
		if err == nil && live != nil {
			f.uninstalled = append(f.uninstalled, live)
			err = s.uninstalledData(ctx, live)
		}
		if err != nil {
			return err
		}
	}
	gone := slices.Clone(f.uninstalled)
	for _, stored := range history.Records {
		gone = append(gone, stored.Object)
	}
	for _, obj := range gone {
		if err := s.Cluster.Simulate(ctx, snag.Step{Op: snag.OpDelete, Object: snag.RefOf(obj), Before: obj}); err != nil {
			return err
		}
	}
	return nil
}

func (s *Scope) uninstalledData(ctx context.Context, live object) error {
	what, err := s.DataIn(ctx, live)
	if err != nil {
		return err
	}
	if len(claimTemplates.Items(live)) > 0 && deletesClaims(live, "whenDeleted") {
		what = "its claims, as its retention policy says"
	}
	if what == "" {
		return nil
	}
	return s.add(ctx, s.DataLoss(snag.RefOf(live), "Flux's uninstall deletes it, with "+what+".", remedyReinstall))
}

// abandonedClaims finds the claims that outlast the uninstall and that the new release does not use.
func (f *fluxChecks) abandonedClaims(ctx context.Context, s *Scope) error {
	inUse := map[snag.Ref]bool{}
	for _, c := range s.Result.Changes {
		for _, name := range allStorageOf(c.Target) {
			inUse[claimRef(c.Ref.Namespace, name)] = true
		}
	}
	for _, workload := range f.uninstalled {
		user := snag.RefOf(workload)
		for _, name := range allStorageOf(workload) {
			claim := claimRef(user.Namespace, name)
			// For a workload that keeps its name, the check of every upgrade has done this.
			if inUse[claim] || s.Result.Change(user.Key()) != nil || user.Is(snag.Job, snag.CronJob) || deletesClaims(workload, "whenDeleted") {
				continue
			}
			live, _, err := s.peek(ctx, claim)
			if err == nil && bound(live) {
				inUse[claim] = true
				err = s.add(ctx, s.DataLoss(claim, fmt.Sprintf("It holds the data of %s, and nothing in the new release uses it.", user),
					"Keep the old names, or point the chart at the existing claim.", user))
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}
