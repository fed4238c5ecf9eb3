package crds

import (
	"context"

	"github.com/unsnag/unsnag/job/internal/deployer"
	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/rehearsal"
	"github.com/unsnag/unsnag/job/internal/remedy"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// Moved finds a definition that Helm would prune because it has moved to crds/.
var Moved = &diagnose.Check{
	Name:   "moved-crds",
	Codes:  []*snag.Explanation{codeMoved},
	Phase:  diagnose.Objects,
	Except: []snag.Operation{snag.Uninstalling},
	Needs:  deployer.Profile.ReadsCRDFolder,
	Prune:  moved,
}

var codeMoved = &snag.Explanation{
	Code:     "crd-moved",
	Title:    "A CRD moves from templates/ to crds/",
	Symptoms: []string{"No error: the CRD and all its resources are deleted."},
	Cause:    "The old manifest has the CRD and the new one does not, so Helm prunes it.",
	Repair:   "unsnag annotates the live CRD with helm.sh/resource-policy=keep.",
}

func moved(_ context.Context, p *diagnose.Pass, prune *rehearsal.Prune) error {
	if !prune.Kept && p.Result.InCRDFolder(prune.Ref) {
		p.Report(diagnose.Finding{
			Code: codeMoved, Object: prune.Ref, Repair: remedy.Keep(p, prune.Live),
			Message: "It moves from templates/ to crds/, so the upgrade would delete it with all its resources.",
		})
	}
	return nil
}
