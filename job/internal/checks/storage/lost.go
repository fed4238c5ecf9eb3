package storage

import (
	"context"
	"fmt"

	"github.com/unsnag/unsnag/job/internal/deployer"
	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/owners"
	"github.com/unsnag/unsnag/job/internal/pick"
	"github.com/unsnag/unsnag/job/internal/rehearsal"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// LostStorage finds a running release that has no records.
var LostStorage = &diagnose.Check{
	Name:  "lost-storage",
	Codes: []*snag.Explanation{codeLostStorage},
	Phase: diagnose.Groundwork,
	After: []string{"unknown-kinds"},
	Needs: deployer.Profile.EditableRecords,
	Run:   lostStorage,
}

var codeLostStorage = &snag.Explanation{
	Code:  "lost-storage",
	Title: "The release's records are gone, but its objects still exist",
	Symptoms: []string{
		"No error: Helm installs over the running release, runs its install hooks again and never removes what " +
			"the chart has dropped.",
	},
	Cause: "The release's Secrets were deleted, or restored from a backup without them.",
	Repair: "unsnag writes a failed revision from the fields that Helm set on the live objects, so that Helm " +
		"upgrades them. It leaves out claims, volumes, Namespaces, CRDs and objects with an owner reference.",
	Risk: "The stored values are gone for good: pass all values to the upgrade.",
}

func lostStorage(ctx context.Context, p *diagnose.Pass) error {
	if len(p.History.Records) > 0 {
		return nil
	}
	evidence := pick.Where(p.Result.Changes, func(c *rehearsal.Change) bool {
		return owners.ShowsRunning(c.Live, p.Release)
	})
	if len(evidence) == 0 {
		return nil
	}
	elsewhere, err := recordsIn(ctx, p, p.Store.OtherDriver())
	if err != nil || len(elsewhere) > 0 {
		return err // OtherStorage reports them
	}

	var targets []fields.Object
	for _, c := range p.Result.Changes {
		targets = append(targets, c.Target)
	}
	docs, _, err := sweep(ctx, p, targets)
	if err != nil {
		return err
	}
	swept := snag.KeysOf(docs)
	for _, c := range evidence {
		if !swept[c.Ref.Key()] {
			docs = append(docs, fields.Stub(c.Target))
		}
	}
	made := snag.RepairBy("rebuild a baseline from the live objects")
	made.Risks = []string{"The stored values are lost: pass all values to the upgrade."}
	for _, doc := range docs {
		made.Baseline = append(made.Baseline, snag.BaselineEdit{Object: snag.RefOf(doc), Doc: doc})
	}
	p.Report(diagnose.Finding{
		Code: codeLostStorage, Object: evidence[0].Ref, Repair: made,
		Optional: p.Operation == snag.Installing, // the user has asked for an install, which passes
		Message: fmt.Sprintf("The release has no records, yet Helm deployed this object for it. "+
			"%d live objects belong to it.", len(docs)),
	})
	return nil
}
