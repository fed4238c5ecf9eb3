// Package storage checks the release records: their state, their content, and where they are kept.
package storage

import (
	"context"
	"fmt"
	"time"

	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/manifest"
	"github.com/unsnag/unsnag/job/internal/record"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/workload"
	"github.com/unsnag/unsnag/job/internal/world"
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
	Repair: "Waits until the record has been silent for --stale-after by the server's clock and none of its hook " +
		"Jobs runs, then marks it failed. An operation that `unsnag run` started is known to be dead once its " +
		"Lease has expired. Nothing is rolled back or uninstalled.",
	Risk: "If that Helm is alive after all, it can overwrite the next upgrade, so keep --stale-after above its " +
		"--timeout. After pending-install or uninstalling the next run is an upgrade, so install hooks do not " +
		"run.",
}

const (
	errPending = "another operation (install/upgrade/rollback) is in progress"
	waitRemedy = "Let the operation end, or lower --stale-after if you know that it is dead."
)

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
	if p.Operation != snag.Upgrading {
		finding.HelmError = "" // only an upgrade refuses to run beside another operation
	} else if record.Pending(status) {
		finding.HelmError = errPending
	} else if len(p.History.Deployed()) == 0 {
		finding.HelmError = noDeployedReleases(p)
	}

	sign, err := signOfLife(ctx, p, last, p.Release.Namespace)
	if err != nil {
		return err
	}
	if sign != "" {
		finding.Status = snag.StatusWaiting
		finding.Message = fmt.Sprintf("Revision %d is %s, and %s.", last.Revision, status, sign)
		finding.Remedy = waitRemedy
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

// signOfLife says why the operation may be alive, or returns "". The namespace is that of its release.
func signOfLife(ctx context.Context, p *diagnose.Pass, last *record.Record, namespace string) (string, error) {
	hook, err := runningHook(ctx, p, last, namespace)
	if err != nil {
		return "", err
	}
	if hook != nil {
		return fmt.Sprintf("its hook %s is still running", snag.RefOf(hook)), nil
	}
	silence := p.World.Now().Sub(last.LastWritten()).Truncate(time.Second)
	if silence >= p.StaleAfter {
		return "", nil
	}
	// The Lease knows only of the operations in its own namespace.
	if last.Ref().Namespace == p.Release.StorageNamespace {
		if dead, err := p.KnownDead(ctx, last); dead || err != nil {
			return "", err
		}
	}
	return fmt.Sprintf("its record has been silent for %s of the %s after which it counts as dead",
		max(silence, 0), p.StaleAfter), nil
}

// runningHook returns a Job or Pod of the revision's hooks that has not finished, or nil.
func runningHook(ctx context.Context, p *diagnose.Pass, last *record.Record, namespace string) (fields.Object, error) {
	for _, hook := range last.Payload.Hooks {
		if hook.FiresOn("test") {
			continue
		}
		docs, err := manifest.Served(ctx, p.World, p.Parser, hook.Manifest, namespace)
		if err != nil {
			return nil, err
		}
		for _, doc := range docs {
			if !snag.RefOf(doc).Is(snag.Job, snag.Pod) {
				continue
			}
			live, err := p.World.Peek(ctx, snag.RefOf(doc), "whether a hook of the pending operation still runs")
			if err != nil && !world.Unseen(err) {
				return nil, err
			}
			if live != nil && workload.Running(live) {
				return live, nil
			}
		}
	}
	return nil, nil //nolint:nilnil // none runs
}
