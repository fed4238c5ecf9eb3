package check

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/manifest"
	"github.com/unsnag/unsnag/job/internal/record"
	"github.com/unsnag/unsnag/job/internal/snag"
)

var codePending = explain(snag.Explanation{
	Code:     "pending-operation",
	Title:    "An operation began and never ended",
	Symptoms: []string{"another operation (install/upgrade/rollback) is in progress", "has no deployed releases"},
	Cause: "The newest record is pending-install, pending-upgrade, pending-rollback, uninstalling or of an unknown status. " +
		"Helm was killed, or is still at work: the record does not say which.",
	Repair: "Waits until the record has been silent for --stale-after by the server's clock and none of its hook Jobs runs, then marks it failed. " +
		"An operation that `unsnag run` started is known to be dead once its Lease has expired. Nothing is rolled back or uninstalled.",
	Risk: "If that Helm is alive after all, it can overwrite the next upgrade, so keep --stale-after above its --timeout. " +
		"After pending-install or uninstalling the next run is an upgrade, so install hooks do not run.",
})

const errPending = "another operation (install/upgrade/rollback) is in progress"

func pendingOperation(ctx context.Context, s *Scope) error {
	last := s.History.Last()
	if last == nil {
		return nil
	}
	status := last.Status()
	finding := snag.Finding{Code: codePending, Object: last.Ref(), HelmError: errPending}
	switch {
	case slices.Contains([]string{record.Deployed, record.Failed, record.Superseded, record.Uninstalled}, status):
		return nil
	case record.Pending(status) && s.sparesRecords():
		return nil // Flux unlocks by itself
	case !record.Pending(status) && len(s.History.Deployed()) == 0:
		finding.HelmError = fmt.Sprintf("%q has no deployed releases", s.Release.Name)
	case !record.Pending(status):
		finding.HelmError = ""
	}
	busy, err := s.stillAtWork(ctx, last)
	if err != nil {
		return err
	}
	if busy != "" {
		finding.Status, finding.Message = snag.StatusWaiting, fmt.Sprintf("Revision %d is %s, and %s.", last.Revision, status, busy)
		finding.Remedy = "Let the operation end, or lower --stale-after if you know that it is dead."
		return s.add(ctx, finding)
	}
	step, err := last.Rewrite(last.Payload.Edit().Abandoned(s.Release.Name, status))
	if err != nil {
		return err
	}
	finding.Message = fmt.Sprintf("Revision %d was left %s, and nothing is working on it.", last.Revision, status)
	finding.Repair = repairBy(fmt.Sprintf("mark revision %d failed", last.Revision), step)
	if status == record.Uninstalling {
		finding.Repair.Risks = []string{"Somebody meant to uninstall this release. The upgrade brings it back."}
	}
	if err := s.add(ctx, finding); err != nil {
		return err
	}
	if status == "pending-install" || status == record.Uninstalling {
		return s.warnOfSkippedHooks(ctx, last)
	}
	return nil
}

// stillAtWork says why the operation may be alive, or returns "".
func (s *Scope) stillAtWork(ctx context.Context, last *record.Record) (string, error) {
	for _, hook := range last.Payload.Hooks {
		docs, err := manifest.Served(ctx, s.Cluster, s.Parser, hook.Manifest, s.Release.Namespace)
		if err != nil {
			return "", err
		}
		for _, doc := range docs {
			if ref := snag.RefOf(doc); ref.Is(snag.Job, snag.Pod) && !hook.FiresOn("test") {
				live, _, err := s.peek(ctx, ref)
				if err != nil || live != nil && running(live) {
					return fmt.Sprintf("its hook %s is still running", ref), err
				}
			}
		}
	}
	silence := s.Cluster.Now().Sub(last.LastWritten()).Truncate(time.Second)
	if silence >= s.StaleAfter {
		return "", nil
	}
	if dead, err := s.KnownDead(ctx, last); dead || err != nil {
		return "", err
	}
	return fmt.Sprintf("its record has been silent for %s of the %s after which it counts as dead", max(silence, 0), s.StaleAfter), nil
}

// running reports whether the object is a Job or Pod that has not finished.
func running(obj object) bool {
	switch ref := snag.RefOf(obj); {
	case ref.Is(snag.Pod):
		phase := fields.At("status", "phase").Text(obj)
		return phase != "Succeeded" && phase != "Failed"
	case ref.Is(snag.Job):
		return !slices.ContainsFunc(fields.At("status", "conditions").Items(obj), func(condition object) bool {
			kind := fields.At("type").Text(condition)
			return (kind == "Complete" || kind == "Failed") && fields.At("status").Text(condition) == "True"
		})
	default:
		return false
	}
}
