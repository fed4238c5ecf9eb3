package storage

import (
	"context"
	"fmt"

	"github.com/unsnag/unsnag/job/internal/deployer"
	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/pick"
	"github.com/unsnag/unsnag/job/internal/record"
	"github.com/unsnag/unsnag/job/internal/rehearsal"
	"github.com/unsnag/unsnag/job/internal/remedy"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// ChangedGroup finds an object that the stored manifest and the chart name in different API groups.
var ChangedGroup = &diagnose.Check{
	Name:  "changed-group",
	Codes: []*snag.Explanation{codeChangedGroup},
	Phase: diagnose.Groundwork,
	Needs: deployer.Profile.KeepsRecords,
	Prune: changedGroup,
}

var codeChangedGroup = &snag.Explanation{
	Code:  "changed-group",
	Title: "An object moves to another API group, and Helm would delete it",
	Symptoms: []string{
		"No error: an Ingress is gone after the chart moves it from extensions to networking.k8s.io.",
	},
	Cause: "The server serves one object under both groups. Helm sees two objects, updates the new one and " +
		"deletes the old one.",
	Repair: "unsnag rewrites the object to the chart's API in the last good revision and all later ones. Under " +
		"Flux it annotates the object with helm.sh/resource-policy=keep instead.",
}

func changedGroup(ctx context.Context, p *diagnose.Pass, prune *rehearsal.Prune) (err error) {
	uid := prune.Live.GetUID()
	if prune.Kept || uid == "" {
		return nil
	}
	isSame := func(c *rehearsal.Change) bool { return c.Live != nil && c.Live.GetUID() == uid }
	twin := pick.First(p.Result.Changes, isSame)
	if twin == nil {
		return nil
	}
	made := remedy.Keep(p, prune.Live)
	if p.Deployer.EditableRecords() {
		if made, err = regroup(ctx, p, prune, twin); err != nil {
			return err
		}
	}
	p.Report(diagnose.Finding{
		Code: codeChangedGroup, Object: prune.Ref, Repair: made,
		Message: fmt.Sprintf("The chart moves it from %s to %s, and Helm would delete it as a dropped object.",
			prune.Ref.APIVersion, twin.Ref.APIVersion),
	})
	return nil
}

// regroup edits the revisions in place, since a rollback across the two groups would delete the object as well.
func regroup(
	ctx context.Context, p *diagnose.Pass, prune *rehearsal.Prune, twin *rehearsal.Change,
) (*snag.Repair, error) {
	history, err := p.Store.History(ctx) // with the edits for the objects before this one
	if err != nil {
		return nil, err
	}
	convert := func(doc fields.Object) fields.Object { return inVersionOf(twin, doc) }
	made := snag.RepairBy("rewrite the stored object to " + twin.Ref.APIVersion)
	for _, stored := range pick.Where(history.Applied(), (*record.Record).Sound) {
		steps, err := stored.RewriteObject(p.Parser, prune.Ref, p.Release.Namespace, convert)
		if err != nil {
			return nil, err
		}
		made.Steps = append(made.Steps, steps...)
	}
	return made, nil
}
