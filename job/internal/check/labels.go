package check

import (
	"context"
	"fmt"

	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/snag"
)

var codeLabels = explain(snag.Explanation{
	Code:     "record-labels",
	Title:    "A record's labels disagree with its content",
	Symptoms: []string{"release: already exists", errPending, "No error: Helm diffs against the wrong revision and leaks objects."},
	Cause: "Helm finds records by their labels and trusts their payload. A label is missing or wrong, the payload's revision number " +
		"is not the one in the name, or a backup copy still carries the labels and counts as a revision.",
	Repair: "Sets the labels from the payload, and the payload's number from the name. A copy's owner label becomes helm-backup; it is not deleted.",
})

func recordLabels(ctx context.Context, s *Scope) error {
	for _, stored := range s.History.Records {
		if !stored.Sound() {
			continue
		}
		step := stored.Relabel()
		wrong := fields.Differing(step.Before, step.After)
		message := fmt.Sprintf("The labels of revision %d do not say what its payload says.", stored.Revision)
		if stored.Payload.Version != stored.Revision {
			var err error
			if step, err = stored.Rewrite(stored.Payload.Edit().WithVersion(stored.Revision)); err != nil {
				return err
			}
			message = fmt.Sprintf("The payload of revision %d calls itself revision %d.", stored.Revision, stored.Payload.Version)
		} else if len(wrong) == 0 {
			continue
		}
		if err := s.add(ctx, snag.Finding{
			Code: codeLabels, Object: stored.Ref(), Message: message, Fields: differences(step.Before, step.After, wrong),
			Repair: repairBy("make the name, labels and payload agree", step),
		}); err != nil {
			return err
		}
	}
	for _, backup := range s.History.Copies {
		obj, err := s.Cluster.Object(ctx, backup.Ref())
		if err != nil || obj == nil {
			return err
		}
		step := patch(obj, func(after object) { fields.At("metadata", "labels", "owner").Set(after, "helm-backup") })
		if err := s.add(ctx, snag.Finding{
			Code: codeLabels, Object: backup.Ref(), Message: "It is not named as a record but has a record's labels, so Helm counts it as a revision.",
			Repair: repairBy("hide the copy from Helm", step),
		}); err != nil {
			return err
		}
	}
	return nil
}
