package storage

import (
	"context"
	"fmt"

	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/record"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// NameInUse finds a `helm install` under a name that has records.
var NameInUse = &diagnose.Check{
	Name:  "name-in-use",
	Codes: []*snag.Explanation{codeNameInUse},
	Phase: diagnose.Storage,
	Only:  []snag.Operation{snag.Installing},
	Run:   nameInUse,
}

var codeNameInUse = &snag.Explanation{
	Code:     "name-in-use",
	Title:    "helm install is given a name that is taken",
	Symptoms: []string{"INSTALLATION FAILED: cannot re-use a name that is still in use"},
	Cause: "The release has records. `helm install` takes the name only with --replace, and only if the newest " +
		"revision has failed or is uninstalled.",
	Repair: "None: unsnag deletes no history. Use `helm upgrade --install`, or uninstall the release first.",
}

func nameInUse(_ context.Context, p *diagnose.Pass) error {
	newest := p.History.Revision(p.History.NextRevision() - 1)
	if newest == nil {
		return nil
	}
	// A damaged record and an abandoned operation are marked failed by their own repairs.
	status := newest.Status()
	replaceable := !newest.Sound() || status != record.Deployed && status != record.Superseded
	if replaceable && p.Flags.Replace {
		return nil
	}
	finding := diagnose.Finding{
		Code: codeNameInUse, Object: newest.Ref(), HelmError: "cannot re-use a name that is still in use",
		Message: fmt.Sprintf("The release exists: its revision %d is %s.", newest.Revision, status),
		Remedy:  "Use `helm upgrade --install`, or another name.",
	}
	if replaceable {
		finding.Remedy = "Use `helm upgrade --install`, or add --replace."
	}
	p.Report(finding)
	return nil
}
