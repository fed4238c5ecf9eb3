package storage

import (
	"context"
	"fmt"
	"slices"

	"github.com/unsnag/unsnag/job/internal/deployer"
	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/harm"
	"github.com/unsnag/unsnag/job/internal/record"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/workload"
	"github.com/unsnag/unsnag/job/internal/world"
)

// RecordsElsewhere finds a running release whose records lie in another namespace. Its repair makes an upgrade of an
// install, so it must be the first check of its phase.
var RecordsElsewhere = &diagnose.Check{
	Name:  "records-elsewhere",
	Codes: []*snag.Explanation{codeRecordsElsewhere, harm.CodeDataLoss},
	Phase: diagnose.Groundwork,
	Needs: deployer.Profile.EditableRecords,
	Run:   recordsElsewhere,
}

var codeRecordsElsewhere = &snag.Explanation{
	Code:  "records-elsewhere",
	Title: "The release's records are in another namespace",
	Symptoms: []string{
		`key "meta.helm.sh/release-namespace" must equal "NS"`,
		"No error: Helm installs over the running release, and the old records can still uninstall it.",
	},
	Cause: "The release was deployed with another --namespace than that of its objects, or by Flux with its records " +
		"in another namespace. Helm finds no history, and installs.",
	Repair: "With --allow takeover, unsnag moves every revision here and updates the objects' ownership, so that " +
		"Helm upgrades. Objects in the old namespace that the chart no longer puts there stay with the old " +
		"records. A release is not moved if it shares only its name, or only cluster-scoped objects.",
	Risk: "Whatever deployed the release in the old place no longer finds it there. Stop that first.",
}

func recordsElsewhere(ctx context.Context, p *diagnose.Pass) error {
	isMove := func(planned snag.Finding) bool { return planned.Code == codeRecordsElsewhere.Code }
	if len(p.Found.Records) > 0 || slices.ContainsFunc(p.Planned, isMove) {
		return nil
	}
	leads, err := leadsOf(ctx, p)
	if err != nil {
		return err
	}
	for _, lead := range leads {
		former, err := findFormer(ctx, p, lead)
		switch {
		case world.Unseen(err):
			reportUnreadable(p, lead)
		case err != nil:
			return err
		case former != nil && former.isThisRelease():
			return reportMove(ctx, p, former)
		}
	}
	return nil
}

// reportUnreadable keeps an install from running over what looks like the same release, seen from another namespace.
func reportUnreadable(p *diagnose.Pass, lead lead) {
	at := slices.IndexFunc(lead.objects, func(ref snag.Ref) bool { return ref.Namespace == p.Release.Namespace })
	if at < 0 || lead.namespace == p.Release.Namespace {
		return
	}
	p.Report(diagnose.Finding{
		Code: codeRecordsElsewhere, Object: lead.objects[at], Optional: p.Flags.TakeOwnership,
		Message: fmt.Sprintf("It belongs to release %s/%s, whose records this job may not read or move.",
			lead.namespace, p.Release.Name),
		Remedy: fmt.Sprintf("Give it the rights to the records in %s, and add --allow takeover. "+
			"With --skip %s as well, the objects are adopted without their history.",
			lead.namespace, codeRecordsElsewhere.Code),
	})
}

func reportMove(ctx context.Context, p *diagnose.Pass, former *formerRelease) error {
	last := former.history.Last()
	granted := p.Granted(snag.Takeover, last.Ref())
	ungranted := func(ref snag.Ref) bool { return !p.Granted(snag.Takeover, ref) }
	if !granted && !slices.ContainsFunc(former.shared, ungranted) {
		return nil // the user has asked for the objects, and not for the release
	}
	finding := diagnose.Finding{
		Code: codeRecordsElsewhere, Object: last.Ref(),
		Needs: diagnose.Consent{Grant: snag.Takeover}, Optional: p.Flags.TakeOwnership && !granted,
		Message: fmt.Sprintf("The release has no records in %s. Those in %s hold %s, so Helm would install over it.",
			p.Release.StorageNamespace, last.Ref().Namespace, snag.Names(former.shared)),
	}
	if granted && !record.Ended(last.Status()) {
		alive, err := signOfLife(ctx, p, last, former.store.Release.Namespace)
		if err != nil {
			return err
		}
		if alive.sign != "" {
			alive.await(&finding)
			finding.Message += fmt.Sprintf(" Revision %d there is %s, and %s.",
				last.Revision, last.Status(), alive.sign)
			p.Report(finding)
			return nil
		}
	}
	if reportStrandedData(p, former) {
		return nil
	}
	var err error
	if finding.Repair, err = former.move(ctx, p); err == nil {
		p.Report(finding)
	}
	return err
}

// reportStrandedData tells of the claims that stay in the old namespace while the chart makes new ones here, and
// reports whether that stops the move. The judge of harm cannot see it, since no baseline will hold them.
func reportStrandedData(p *diagnose.Pass, former *formerRelease) (stops bool) {
	for _, live := range former.staying {
		ref := snag.RefOf(live)
		heir := ref
		heir.Namespace = p.Release.Namespace
		hasData := ref.Is(snag.Claim) && workload.Bound(live) || len(workload.ClaimTemplates.Items(live)) > 0
		c := p.Result.Change(heir.Key())
		if !hasData || c == nil {
			continue
		}
		if c.Live != nil || p.Granted(snag.DataLoss, ref) {
			continue
		}
		stops = true
		p.Report(diagnose.Finding{
			Code: harm.CodeDataLoss, Object: ref, Needs: diagnose.Consent{Grant: snag.DataLoss},
			Message: fmt.Sprintf("Its data lies in %s, and the chart would start it anew and empty in %s.",
				ref.Namespace, heir.Namespace),
			Remedy: "Give it its namespace in the chart.",
		})
	}
	return stops
}
