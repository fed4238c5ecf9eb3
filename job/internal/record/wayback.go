package record

import (
	"context"
	"fmt"

	"github.com/unsnag/unsnag/job/internal/snag"
)

// wayBackPurpose starts the description of a way back, after ourDescription. Stored revisions are told by it.
const wayBackPurpose = "the code of revision "

// WayBack returns the repair that records the last good revision with another manifest: its code, in the shape that
// the repairs give its objects. That revision is deployed, so Helm upgrades from it, and rolls back to it.
func (s *Store) WayBack(ctx context.Context, history *History, manifest string) (*snag.Repair, error) {
	good := history.LastGood()
	if good.Payload.WayBack() && !history.triedSince(good) {
		step, err := good.Rewrite(good.Payload.Edit().WithManifest(manifest))
		return snag.RepairBy(fmt.Sprintf("correct the way back in revision %d", good.Revision), step), err
	}
	steps, err := s.standIn(ctx, history)
	if err != nil {
		return nil, err
	}
	revision, last := history.NextRevision()+len(steps), history.Last()
	purpose := fmt.Sprintf("%s%d in the shape of the next chart, to roll back to", wayBackPurpose, good.Revision)
	draft := good.Payload.Edit().WithChart().AsOurs(revision, purpose, s.world.Now()).WithStatus(Deployed)
	create, err := s.Create(revision, draft.WithManifest(manifest).WithApplyMethod(last.Payload.ApplyMethod), last)
	if err != nil {
		return nil, err
	}
	repair := snag.RepairBy(fmt.Sprintf("append revision %d as the way back", revision), append(steps, create)...)
	risk := "Revision %d holds the code of revision %d in the new shape. Roll back to that: any earlier one would fail."
	if s.Operation == snag.RollingBack {
		risk = "Revision %d holds the code of revision %d in the old shape. To take the rollback back, go to that."
	}
	repair.Risks = []string{fmt.Sprintf(risk, revision, good.Revision)}
	return repair, supersedeAll(history, repair)
}

// triedSince reports whether Helm has made a revision after this one.
func (h *History) triedSince(good *Record) bool {
	return h.newest(func(stored *Record) bool {
		return stored.Revision > good.Revision && (!stored.Sound() || !stored.Payload.Ours())
	}) != nil
}
