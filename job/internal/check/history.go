package check

import (
	"context"
	"fmt"

	"github.com/unsnag/unsnag/job/internal/record"
	"github.com/unsnag/unsnag/job/internal/snag"
)

var codeSeveralDeployed = explain(snag.Explanation{
	Code:     "several-deployed",
	Title:    "An old revision is still marked deployed",
	Symptoms: []string{"no ConfigMap with the name \"x\" found", "No error: Helm deletes or leaks objects by an outdated manifest."},
	Cause:    "Helm supersedes one revision per upgrade, so a second deployed one stays for ever, and becomes the baseline when the real one loses its status.",
	Repair:   "Marks every deployed revision but the latest successful one superseded.",
})

func severalDeployed(ctx context.Context, s *Scope) error {
	good := s.History.LastGood()
	if s.sparesRecords() {
		return nil
	}
	for _, stored := range s.History.Deployed() {
		if stored == good {
			continue
		}
		since := "the release was uninstalled"
		if good != nil {
			since = fmt.Sprintf("revision %d was deployed", good.Revision)
		}
		step, err := stored.SetStatus(record.Superseded)
		if err != nil {
			return err
		}
		if err := s.add(ctx, snag.Finding{
			Code: codeSeveralDeployed, Object: stored.Ref(),
			Message: fmt.Sprintf("Revision %d is marked deployed, although %s after it.", stored.Revision, since),
			Repair:  repairBy(fmt.Sprintf("mark revision %d superseded", stored.Revision), step),
		}); err != nil {
			return err
		}
	}
	return nil
}

var codeHistoryOrder = explain(snag.Explanation{
	Code:     "history-order",
	Title:    "Helm takes revision 9 for newer than revision 10",
	Symptoms: []string{"has no deployed releases", "cannot re-use a name that is still in use", "cannot reuse a name that is still in use"},
	Cause:    "`helm upgrade --install` chooses between install and upgrade by the last record in text order. After `uninstall --keep-history` that can be the wrong one.",
	Repair: "If the release is uninstalled, appends an empty failed revision, so that an upgrade starts from nothing. " +
		"If only an old record says so, marks that one superseded.",
	Risk: "In the first case install hooks do not run.",
})

func historyOrder(ctx context.Context, s *Scope) error {
	last, byName := s.History.Last(), s.History.LastByName()
	if last == nil || s.sparesRecords() || (last.Status() == record.Uninstalled) == (byName.Status() == record.Uninstalled) {
		return nil
	}
	finding := snag.Finding{
		Code: codeHistoryOrder, Object: last.Ref(),
		Message: fmt.Sprintf("Helm looks at revision %d (%s) to choose between install and upgrade, but the newest is %d (%s).",
			byName.Revision, byName.Status(), last.Revision, last.Status()),
	}
	if last.Status() == record.Uninstalled {
		repair, err := s.Store.Rebase(ctx, s.History, "", last.Payload.ApplyMethod, 0)
		if err != nil {
			return err
		}
		finding.HelmError, finding.Repair = fmt.Sprintf("%q has no deployed releases", s.Release.Name), repair
		if err := s.add(ctx, finding); err != nil {
			return err
		}
		return s.warnOfSkippedHooks(ctx, last)
	}
	if !byName.Sound() {
		return nil
	}
	step, err := byName.Rewrite(byName.Payload.Edit().WithStatus(record.Superseded))
	if err != nil {
		return err
	}
	finding.Object, finding.HelmError = byName.Ref(), "cannot re-use a name that is still in use"
	finding.Repair = repairBy(fmt.Sprintf("mark revision %d superseded", byName.Revision), step)
	return s.add(ctx, finding)
}
