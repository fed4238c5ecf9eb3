package record

import (
	"context"
	"fmt"
	"slices"

	"github.com/unsnag/unsnag/job/internal/snag"
)

// Rebase returns the repair that makes Helm diff against another manifest.
//
// It appends a failed revision and supersedes the deployed one, which makes the new one the baseline. No revision that
// really ran changes its manifest, so a rollback, automatic or not, still restores what was there.
// The method is the apply method for a release without records, and historyMax is the upgrade's --history-max.
func (s *Store) Rebase(
	ctx context.Context, history *History, manifest, method string, historyMax int,
) (*snag.Repair, error) {
	last, baseline := history.Last(), history.Baseline()
	if baseline == last && isBookkeeping(last) {
		step, err := last.Rewrite(last.Payload.Edit().WithManifest(manifest))
		summary := fmt.Sprintf("correct the baseline in revision %d", last.Revision)
		return &snag.Repair{Summary: summary, Steps: []snag.Step{step}}, err
	}
	draft := NewDraft(s.Release)
	if baseline != nil {
		draft, method = baseline.Payload.Edit().WithChart(), last.Payload.ApplyMethod
	}
	steps, err := s.standIn(ctx, history)
	if err != nil {
		return nil, err
	}
	revision, operation := history.NextRevision()+len(steps), s.Operation.Name()
	draft.AsOurs(revision, baselinePurpose+operation+", never deployed", s.world.Now())
	draft.WithManifest(manifest).WithApplyMethod(method)
	create, err := s.Create(revision, draft, last)
	if err != nil {
		return nil, err
	}
	summary := fmt.Sprintf("append revision %d as the baseline for the %s", revision, operation)
	repair := &snag.Repair{Summary: summary, Steps: append(steps, create)}
	if s.Operation.FromRecord() {
		return repair, supersedeCopied(baseline, repair)
	}
	if err := supersedeAll(history, repair); err != nil {
		return nil, err
	}
	if good := history.LastGood(); good != nil {
		risk := fmt.Sprintf("Revision %d is bookkeeping and was never deployed: to roll back, name revision %d.",
			revision, good.Revision)
		repair.Risks = []string{risk}
		return repair, s.spare(ctx, history, good, historyMax, repair)
	}
	return repair, nil
}

func isBookkeeping(stored *Record) bool {
	return stored != nil && stored.Payload.Ours() && !stored.Payload.WayBack()
}

// supersedeCopied is for an operation that goes by the newest record anyway. If that never runs, an upgrade must not
// take its baseline, and the values that it reuses, from the copy of a failed revision.
func supersedeCopied(copied *Record, repair *snag.Repair) error {
	if copied == nil || copied.Status() != Deployed {
		return nil
	}
	step, err := copied.SetStatus(Superseded)
	repair.Steps = append(repair.Steps, step)
	return err
}

func supersedeAll(history *History, repair *snag.Repair) error {
	for _, deployed := range history.Deployed() {
		step, err := deployed.SetStatus(Superseded)
		if err != nil {
			return err
		}
		repair.Steps = append(repair.Steps, step)
	}
	return nil
}

// spare keeps --history-max from pruning the last good revision, which Helm protects only while it is marked deployed.
// The oldest of the failed revisions after it are deleted instead, which Helm would otherwise have pruned.
func (s *Store) spare(ctx context.Context, history *History, good *Record, historyMax int, repair *snag.Repair) error {
	const keptBesides = 3 // the good revision, the appended one, and the upgrade's own
	failed := history.Records[slices.Index(history.Records, good)+1:]
	excess := len(failed) + keptBesides - historyMax
	if historyMax <= 0 || excess <= 0 {
		return nil
	}
	if excess > len(failed) {
		risk := fmt.Sprintf("With --history-max %d Helm prunes revision %d when it starts, "+
			"so nothing is left to roll back to.", historyMax, good.Revision)
		repair.Risks = []string{risk}
		return nil
	}
	for _, record := range failed[:excess] {
		if err := s.Load(ctx, record); err != nil {
			return err
		}
		repair.Steps = append(repair.Steps, record.Delete())
	}
	return nil
}
