package storage

import (
	"context"
	"fmt"

	"github.com/unsnag/unsnag/job/internal/deployer"
	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/record"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// HistoryOrder finds a history in which Helm would choose between install and upgrade by the wrong record.
var HistoryOrder = &diagnose.Check{
	Name:  "history-order",
	Codes: []*snag.Explanation{codeHistoryOrder},
	Phase: diagnose.Storage,
	Only:  []snag.Operation{snag.Upgrading},
	After: []string{"several-deployed"},
	Needs: deployer.Profile.EditableRecords,
	Run:   historyOrder,
}

var codeHistoryOrder = &snag.Explanation{
	Code:  "history-order",
	Title: "Helm sorts revision 9 after revision 10",
	Symptoms: []string{
		"has no deployed releases",
		"cannot re-use a name that is still in use",
		"cannot reuse a name that is still in use",
	},
	Cause: "`helm upgrade --install` sorts the records as text, and decides by the last whether to install or " +
		"upgrade. After `uninstall --keep-history` that can be the wrong record. Before 3.14.4 it never installs " +
		"over a kept history.",
	Repair: "If the release is uninstalled, unsnag appends an empty failed revision, so that an upgrade starts " +
		"from nothing. If only an old record says uninstalled, unsnag marks it superseded.",
	Risk: "In the first case install hooks do not run.",
}

func historyOrder(ctx context.Context, p *diagnose.Pass) (err error) {
	last, byName := p.History.Last(), p.History.LastByName()
	if last == nil {
		return nil
	}
	uninstalled := last.Status() == record.Uninstalled
	misled := uninstalled != (byName.Status() == record.Uninstalled)
	if !misled && (!uninstalled || installsOverHistory(p)) {
		return nil
	}
	finding := diagnose.Finding{
		Code: codeHistoryOrder,
		Message: fmt.Sprintf("Helm looks at revision %d (%s) to choose between install and upgrade, "+
			"but the newest is %d (%s).", byName.Revision, byName.Status(), last.Revision, last.Status()),
	}
	if !misled {
		finding.Message = "The release is uninstalled, and this Helm does not install over a history that was kept."
	}
	switch {
	case uninstalled:
		finding.Object, finding.HelmError = last.Ref(), noDeployedReleases(p)
		finding.Repair, err = p.Store.Rebase(ctx, p.History, "", last.Payload.ApplyMethod, 0)
	case byName.Sound():
		finding.Object, finding.HelmError = byName.Ref(), "cannot re-use a name that is still in use"
		finding.Repair, err = supersede(byName)
	default:
		return nil
	}
	if err != nil {
		return err
	}
	p.Report(finding)
	return nil
}

// installsOverHistory takes a scan, which has no chart and no Helm to ask, for a recent Helm.
func installsOverHistory(p *diagnose.Pass) bool {
	return p.Incoming == nil || p.Deployer.InstallsOverHistory()
}
