package storage

import (
	"context"
	"fmt"

	"github.com/unsnag/unsnag/job/internal/apiversion"
	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/manifest"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// RemovedBy returns the check for APIs that the release uses and that Kubernetes 1.minor does not serve.
func RemovedBy(minor int) *diagnose.Check {
	return &diagnose.Check{
		Name:  "apis-to-be-removed",
		Codes: []*snag.Explanation{CodeRemovedAPI},
		Phase: diagnose.Storage,
		After: []string{"removed-apis"},
		Run:   func(_ context.Context, p *diagnose.Pass) error { return removedBy(p, minor) },
	}
}

func removedBy(p *diagnose.Pass, minor int) error {
	baseline := p.History.Baseline()
	if baseline == nil {
		return nil
	}
	text := baseline.Payload.Manifest
	for _, hook := range baseline.Payload.Hooks {
		text += "\n---\n" + hook.Manifest
	}
	docs, err := p.Parser.Parse(text)
	if err != nil {
		return err
	}
	var doomed []string
	for _, doc := range manifest.Objects(docs) {
		if removed := apiversion.RemovedIn(doc.GroupVersionKind()); removed != 0 && removed <= minor {
			doomed = append(doomed, fmt.Sprintf("%s (%s, removed in 1.%d)",
				snag.RefOf(doc), doc.GetAPIVersion(), removed))
		}
	}
	if len(doomed) == 0 {
		return nil
	}
	p.Report(diagnose.Finding{
		Code: CodeRemovedAPI, Object: baseline.Ref(), Optional: true,
		Message: fmt.Sprintf("Revision %d holds what Kubernetes 1.%d does not serve: %s.",
			baseline.Revision, minor, snag.List(doomed)),
		Remedy: "Upgrade the release to a chart that uses the newer APIs before you upgrade the cluster.",
	})
	return nil
}
