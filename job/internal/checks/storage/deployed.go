package storage

import (
	"context"
	"fmt"
	"slices"

	"github.com/unsnag/unsnag/job/internal/deployer"
	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/record"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// SeveralDeployed finds the old revisions that are still marked deployed.
var SeveralDeployed = &diagnose.Check{
	Name:   "several-deployed",
	Codes:  []*snag.Explanation{codeSeveralDeployed},
	Phase:  diagnose.Storage,
	Except: []snag.Operation{snag.RollingBack, snag.Uninstalling},
	After:  []string{"record-labels"},
	Needs:  deployer.Profile.EditableRecords,
	Run:    severalDeployed,
}

var codeSeveralDeployed = &snag.Explanation{
	Code:  "several-deployed",
	Title: "An old revision is still marked deployed",
	Symptoms: []string{
		"no ConfigMap with the name \"x\" found",
		"No error: Helm deletes or leaks objects by an outdated manifest.",
	},
	Cause: "Helm supersedes only one revision per upgrade, so a second deployed one stays for ever. If the " +
		"current revision loses its status, Helm compares with the old one.",
	Repair: "unsnag marks all deployed revisions superseded, except the latest successful one.",
}

func severalDeployed(_ context.Context, p *diagnose.Pass) error {
	good := p.History.LastGood()
	since := "the release was uninstalled"
	if good != nil {
		since = fmt.Sprintf("revision %d was deployed", good.Revision)
	}
	for _, stored := range p.History.Deployed() {
		if stored == good {
			continue
		}
		made, err := supersede(stored)
		if err != nil {
			return err
		}
		// Helm goes by the newest deployed revision, so an older one only needs tidying.
		outranked := slices.Contains(p.History.Deployed(), good) && good.Revision > stored.Revision
		p.Report(diagnose.Finding{
			Code: codeSeveralDeployed, Object: stored.Ref(), Repair: made, Optional: outranked,
			Message: fmt.Sprintf("Revision %d is marked deployed, although %s after it.", stored.Revision, since),
		})
	}
	return nil
}

func supersede(stored *record.Record) (*snag.Repair, error) {
	step, err := stored.SetStatus(record.Superseded)
	return snag.RepairBy(fmt.Sprintf("mark revision %d superseded", stored.Revision), step), err
}
