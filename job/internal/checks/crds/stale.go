package crds

import (
	"context"

	"github.com/unsnag/unsnag/job/internal/deployer"
	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/manifest"
	"github.com/unsnag/unsnag/job/internal/pick"
	"github.com/unsnag/unsnag/job/internal/rehearsal"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/world"
)

// Stale finds the installed definitions that differ from those in crds/.
var Stale = &diagnose.Check{
	Name:   "stale-crds",
	Codes:  []*snag.Explanation{codeStale},
	Phase:  diagnose.Groundwork,
	Except: []snag.Operation{snag.Uninstalling},
	After:  []string{"missing-crds"},
	Needs:  deployer.Profile.ReadsCRDFolder,
	Run:    stale,
}

var codeStale = &snag.Explanation{
	Code:     "stale-crd",
	Title:    "An installed CRD differs from the chart's",
	Symptoms: []string{"field not declared in schema", "Warning: unknown field", "no matches for kind"},
	Cause:    "Helm never updates a CRD from crds/, so new fields are dropped or refused.",
	Repair: "With --allow crds, unsnag updates it by server-side apply and migrates stored versions. Otherwise it " +
		"warns, or blocks if the chart's own resources would lose fields. A definition that only removes versions " +
		"or fields counts as older, and is never applied. One that adds some and removes others needs --allow " +
		"crds=NAME if a stored resource uses what is removed.",
	Risk: "A CRD is shared by the whole cluster. Dropped fields are pruned from the stored resources.",
}

func stale(ctx context.Context, p *diagnose.Pass) error {
	doubtful := pick.Where(folderCRDs(p), func(crd rehearsal.FolderCRD) bool {
		_, planned := p.World.Planned(snag.RefOf(crd.Outline).Key())
		return planned || crd.Installed == nil || !sameOutline(p, crd, crd.Installed)
	})
	p.World.Prefetch(ctx, pick.Map(doubtful, func(crd rehearsal.FolderCRD) fields.Object { return crd.Outline }), nil)
	for _, crd := range doubtful {
		if err := compare(ctx, p, crd); err != nil && !world.Unseen(err) {
			return err
		}
	}
	return nil
}

func compare(ctx context.Context, p *diagnose.Pass, crd rehearsal.FolderCRD) error {
	ref := snag.RefOf(crd.Outline)
	live, err := p.World.Peek(ctx, ref, currentQuestion)
	if err != nil || live == nil || upToDate(p, crd, live) {
		return err
	}
	wanted := crd.Whole()
	if p.World.Redefines(ref.Key()) {
		warnOfDroppedFields(p, wanted, live)
		return nil
	}
	if !deployerUpdates(p) {
		return update(ctx, p, wanted, live, false)
	}
	// No deployer migrates stored versions.
	if deployerConflicts(p, wanted, live) || len(droppedStoredVersions(wanted, live)) > 0 {
		return update(ctx, p, wanted, live, true)
	}
	return p.World.Redefine(wanted)
}

// upToDate reports whether the live definition is the chart's.
func upToDate(p *diagnose.Pass, crd rehearsal.FolderCRD, live fields.Object) bool {
	return sameOutline(p, crd, live) || len(fields.Changed(defining(crd.Whole()), defining(live))) == 0
}

// sameOutline reports whether the two agree but for descriptions, and that is enough. Descriptions count only where
// something would apply them: on their own they are not worth a warning.
func sameOutline(p *diagnose.Pass, crd rehearsal.FolderCRD, live fields.Object) bool {
	applied := p.Granted(snag.CRDs, snag.RefOf(live)) || p.Rehearser.InstallsCRDs(p.Result.Install)
	return !applied && manifest.SameButDescriptions(defining(crd.Outline).Object, defining(live).Object)
}

// deployerUpdates reports whether the deployer itself writes crds/ over the installed definitions.
func deployerUpdates(p *diagnose.Pass) bool {
	overwrites := p.Result.ServerSide || p.Deployer.CRDs == deployer.Replaced
	return overwrites && p.Rehearser.InstallsCRDs(p.Result.Install)
}

// deployerConflicts reports whether that write would fail on another manager's fields.
func deployerConflicts(p *diagnose.Pass, crd, live fields.Object) bool {
	if p.Deployer.Apply.ForcesConflicts {
		return false
	}
	changed := fields.Wholes(fields.Unmet(crd, live))
	return len(fields.OwnersOf(live).Besides(p.Deployer.Manager).Holding(changed...)) > 0
}

// warnOfDroppedFields tells what is lost when the deployer itself applies the definition.
func warnOfDroppedFields(p *diagnose.Pass, crd, live fields.Object) {
	if drops := onlyIn(live, crd); len(drops) > 0 {
		p.Report(diagnose.Finding{
			Code: codeStale, Object: snag.RefOf(crd), Optional: true,
			Message: "The deployer applies the chart's definition, which lacks " + snag.Names(drops) +
				". The server prunes that from every stored resource.",
			Remedy: "If other releases need that, use a newer chart, or --skip-crds.",
		})
	}
}
