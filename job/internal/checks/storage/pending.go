// Package storage checks the release records: their state, their content, and where they are kept.
package storage

import (
	"context"
	"fmt"

	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/record"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// PendingOperation finds an operation that has not ended.
var PendingOperation = &diagnose.Check{
	Name:  "pending-operation",
	Codes: []*snag.Explanation{codePending},
	Phase: diagnose.Storage,
	Run:   pendingOperation,
}

var codePending = &snag.Explanation{
	Code:     "pending-operation",
	Title:    "An operation began and never ended",
	Symptoms: []string{"another operation (install/upgrade/rollback) is in progress", "has no deployed releases"},
	Cause: "The newest record is pending-install, pending-upgrade, pending-rollback, uninstalling or of an " +
		"unknown status. Helm was killed, or is still at work: the record does not say which.",
	Repair: "unsnag waits until the record has not changed for --stale-after and none of its hook Jobs runs, and " +
		"then marks it failed. If `unsnag run` started the operation, it waits only for that run's Lease to " +
		"expire. Nothing is rolled back or uninstalled. For an unfinished hook, the finding gives the reason and " +
		"the command that ends it.",
	Risk: "If that Helm is alive after all, it can overwrite the next upgrade, so keep --stale-after above its " +
		"--timeout. After pending-install or uninstalling the next run is an upgrade, so install hooks do not " +
		"run.",
}

const errPending = "another operation (install/upgrade/rollback) is in progress"

func pendingOperation(ctx context.Context, p *diagnose.Pass) error {
	last := p.History.Last()
	if last == nil {
		return nil
	}
	status := last.Status()
	if record.Ended(status) || record.Pending(status) && p.Deployer.Records.Unlocks {
		return nil
	}
	if p.Operation == snag.Uninstalling && !record.Pending(status) {
		return nil // Helm takes up an uninstall that has stopped
	}
	finding := diagnose.Finding{Code: codePending, Object: last.Ref()}
	switch {
	case p.Operation != snag.Upgrading: // only an upgrade refuses to run beside another operation
	case record.Pending(status):
		finding.HelmError = errPending
	case len(p.History.Deployed()) == 0:
		finding.HelmError = noDeployedReleases(p)
	}

	alive, err := signOfLife(ctx, p, last, p.Release.Namespace)
	if err != nil {
		return err
	}
	if alive.sign != "" {
		alive.await(&finding)
		finding.Message = fmt.Sprintf("Revision %d is %s, and %s.", last.Revision, status, alive.sign)
		p.Report(finding)
		return nil
	}

	if p.Operation == snag.Uninstalling {
		return nil // the record goes anyway
	}
	step, err := last.Rewrite(last.Payload.Edit().Abandoned(p.Release.Name, status))
	if err != nil {
		return err
	}
	finding.Message = fmt.Sprintf("Revision %d was left %s, and nothing is working on it.", last.Revision, status)
	finding.Repair = snag.RepairBy(fmt.Sprintf("mark revision %d failed", last.Revision), step)
	if status == record.Uninstalling {
		finding.Repair.Risks = []string{"Somebody meant to uninstall this release. The upgrade brings it back."}
	}
	p.Report(finding)
	return nil
}

func noDeployedReleases(p *diagnose.Pass) string {
	return fmt.Sprintf("%q has no deployed releases", p.Release.Name)
}
