package storage

import (
	"context"
	"fmt"

	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/pick"
	"github.com/unsnag/unsnag/job/internal/record"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// RecordLabels finds the records that Helm would miss or misplace.
var RecordLabels = &diagnose.Check{
	Name:  "record-labels",
	Codes: []*snag.Explanation{codeLabels},
	Phase: diagnose.Storage,
	After: []string{"corrupt-records"},
	Run:   recordLabels,
}

var codeLabels = &snag.Explanation{
	Code:  "record-labels",
	Title: "A record's labels disagree with its content",
	Symptoms: []string{
		"release: already exists",
		errPending,
		"No error: Helm diffs against the wrong revision and leaks objects.",
	},
	Cause: "Helm finds records by their labels, and then trusts their content. A label is missing or wrong, the " +
		"revision number differs from the record's name, or a backup copy still has the labels and counts as a " +
		"revision.",
	Repair: "unsnag sets the labels from the content, and the revision number from the name. It keeps a backup " +
		"copy, and changes its owner label to helm-backup.",
}

func recordLabels(ctx context.Context, p *diagnose.Pass) error {
	for _, stored := range pick.Where(p.History.Records, (*record.Record).Sound) {
		if err := relabel(p, stored); err != nil {
			return err
		}
	}
	for _, backup := range p.History.Copies {
		obj, err := p.World.Object(ctx, backup.Ref())
		if err != nil || obj == nil {
			return err
		}
		hide := snag.Patch(obj, func(after fields.Object) { fields.Labels.Child("owner").Set(after, "helm-backup") })
		p.Report(diagnose.Finding{
			Code: codeLabels, Object: backup.Ref(),
			Message: "It is not named as a record but has a record's labels, so Helm counts it as a revision.",
			Repair:  snag.RepairBy("hide the copy from Helm", hide),
		})
	}
	return nil
}

func relabel(p *diagnose.Pass, stored *record.Record) (err error) {
	step := stored.Relabel()
	wrong := fields.Differing(step.Before, step.After)
	message := fmt.Sprintf("The labels of revision %d do not say what its payload says.", stored.Revision)
	if claimed := stored.Payload.Version; claimed != stored.Revision {
		message = fmt.Sprintf("The payload of revision %d calls itself revision %d.", stored.Revision, claimed)
		if step, err = stored.Rewrite(stored.Payload.Edit().WithVersion(stored.Revision)); err != nil {
			return err
		}
	} else if len(wrong) == 0 {
		return nil
	}
	p.Report(diagnose.Finding{
		Code: codeLabels, Object: stored.Ref(), Message: message,
		Fields: diagnose.Differences(step.Before, step.After, wrong...),
		Repair: snag.RepairBy("make the name, labels and payload agree", step),
	})
	return nil
}
