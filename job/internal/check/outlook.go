package check

import (
	"context"
	"fmt"

	"github.com/unsnag/unsnag/job/internal/apiversion"
	"github.com/unsnag/unsnag/job/internal/manifest"
	"github.com/unsnag/unsnag/job/internal/record"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// nearLimit is the size from which a record is worth a warning.
const nearLimit = record.MaxStored * 8 / 10

// NearSizeLimit warns of a release whose next record may not fit. It is for scan, which has no chart to measure.
func NearSizeLimit(ctx context.Context, s *Scope) error {
	last := s.History.Last()
	if last == nil || last.Size() < nearLimit {
		return nil
	}
	return s.add(ctx, snag.Finding{
		Code: codeTooLarge, Status: snag.StatusWarning, Object: last.Ref(), Remedy: shrinkRecord,
		Message: fmt.Sprintf("Revision %d takes %d KiB, and the limit is 1 MiB.", last.Revision, last.Size()>>10),
	})
}

// RemovedBy returns the check for APIs that the release uses and that Kubernetes 1.minor does not serve.
func RemovedBy(minor int) Check {
	return func(ctx context.Context, s *Scope) error {
		baseline := s.History.Baseline()
		if baseline == nil {
			return nil
		}
		text := baseline.Payload.Manifest
		for _, hook := range baseline.Payload.Hooks {
			text += "\n---\n" + hook.Manifest
		}
		docs, err := s.Parser.Parse(text)
		if err != nil {
			return err
		}
		var doomed []string
		for _, doc := range manifest.Objects(docs) {
			if removed := apiversion.RemovedIn(doc.GroupVersionKind()); removed != 0 && removed <= minor {
				doomed = append(doomed, fmt.Sprintf("%s (%s, removed in 1.%d)", snag.RefOf(doc), doc.GetAPIVersion(), removed))
			}
		}
		if len(doomed) == 0 {
			return nil
		}
		return s.add(ctx, snag.Finding{
			Code: codeRemovedAPI, Status: snag.StatusWarning, Object: baseline.Ref(),
			Message: fmt.Sprintf("Revision %d holds what Kubernetes 1.%d does not serve: %s.", baseline.Revision, minor, list(doomed)),
			Remedy:  "Upgrade the release to a chart that uses the newer APIs before you upgrade the cluster.",
		})
	}
}
