package merge

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/unsnag/unsnag/job/internal/deployer"
	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/record"
	"github.com/unsnag/unsnag/job/internal/remedy"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/world"
)

// FailedLeftovers finds the objects that a failed revision created and that the upgrade would leave behind.
var FailedLeftovers = &diagnose.Check{
	Name:  "failed-leftovers",
	Codes: []*snag.Explanation{codeFailedLeftovers},
	Phase: diagnose.Objects,
	Needs: deployer.Profile.KeepsRecords,
	Run:   failedLeftovers,
}

var codeFailedLeftovers = &snag.Explanation{
	Code:  "failed-leftovers",
	Title: "A failed upgrade left objects or fields behind",
	Symptoms: []string{
		`no ConfigMap with the name "x" found`,
		"No error: what the failed revision added stays for ever.",
	},
	Cause: "Helm compares the chart with the last deployed revision, which lacks whatever a later, failed one " +
		"applied.",
	Repair: "unsnag adds the leftovers to the stored manifest, so that the upgrade removes them. Fields added by " +
		"hand stay. Claims, volumes, Namespaces and CRDs are only reported.",
	Risk: "The edit is appended as a failed revision, so name the last good revision when you roll back.",
}

// pastDocument is an object as a revision other than the baseline applied it.
type pastDocument struct {
	doc      fields.Object
	revision *record.Record
}

// pastDocuments returns, oldest first, what the revisions since the last good one applied, besides the baseline.
var pastDocuments = diagnose.Shared(func(ctx context.Context, p *diagnose.Pass) (map[snag.Key][]pastDocument, error) {
	past := map[snag.Key][]pastDocument{}
	for _, stored := range p.History.Applied() {
		if stored == p.History.Baseline() {
			continue
		}
		docs, err := p.Documents(ctx, stored)
		if err != nil {
			return nil, err
		}
		for _, doc := range docs {
			key := snag.RefOf(doc).Key()
			past[key] = append(past[key], pastDocument{doc, stored})
		}
	}
	return past, nil
})

func failedLeftovers(ctx context.Context, p *diagnose.Pass) error {
	past, err := pastDocuments(ctx, p)
	if err != nil {
		return err
	}
	for _, key := range slices.SortedFunc(maps.Keys(past), snag.Key.Compare) {
		if p.Result.Mentions(key) {
			continue
		}
		newest := past[key][len(past[key])-1]
		live, err := p.World.Peek(ctx, snag.RefOf(newest.doc), "what a failed revision has left behind")
		if err != nil && !world.Unseen(err) {
			return err
		}
		if record.DeployedFor(live, p.Release) && !meantToStay(live, newest.revision) {
			reportLeftover(p, live, newest)
		}
	}
	return nil
}

// meantToStay reports whether a keep annotation counts. The one from an adoption lapses once a chart with the object
// has been deployed.
func meantToStay(live fields.Object, revision *record.Record) bool {
	lapsed := record.Origin.Text(live) == record.Adopted && revision.Payload.Succeeded()
	return record.Kept(live) && !lapsed
}

func reportLeftover(p *diagnose.Pass, live fields.Object, newest pastDocument) {
	ref := snag.RefOf(newest.doc)
	finding := diagnose.Finding{
		Code: codeFailedLeftovers, Object: ref, Optional: true,
		Message: fmt.Sprintf(
			"Revision %d applied it, and neither the baseline nor the chart has it, so Helm would leave it behind.",
			newest.revision.Revision),
	}
	if remedy.SafeToPrune(p, live) && remedy.CanRebase(p) {
		finding.Repair = remedy.Prune(ref, newest.doc)
	} else {
		finding.Remedy = "Delete it yourself if nothing needs it."
	}
	p.Report(finding)
}
