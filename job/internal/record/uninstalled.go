package record

import (
	"context"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// replacedDescription is what an install writes over the uninstalled revision that it follows.
const replacedDescription = "superseded by new release"

func (r *Record) replaced() bool { return r.Payload.Info.Description == replacedDescription }

// Uninstalled returns the revision that an uninstall went by, unless one has succeeded since.
func (h *History) Uninstalled() *Record {
	if found := h.newest(endsSearch); found != nil && (found.Status() == Uninstalled || found.replaced()) {
		return found
	}
	return nil
}

// Overlooked loads the revisions whose objects may have been in the cluster when the release was uninstalled, newest
// first. An uninstall deletes by the newest manifest alone, even if that was never applied.
func (s *Store) Overlooked(ctx context.Context, history *History) ([]*Record, error) {
	uninstalled := history.Uninstalled()
	if uninstalled == nil {
		return nil, nil
	}
	var overlooked []*Record
	for _, listed := range slices.Backward(history.Records[:slices.Index(history.Records, uninstalled)]) {
		if len(overlooked) == mostLoaded || supersededBefore(listed, uninstalled) {
			break
		}
		record := *listed // loading reads through the planned repairs, which the history may be without
		if err := s.Load(ctx, &record); err != nil {
			return nil, err
		}
		overlooked = append(overlooked, &record)
		if endsSearch(&record) {
			break
		}
	}
	return overlooked, nil
}

// supersededBefore reports whether an upgrade superseded the revision, and so pruned what it dropped. The uninstall of
// a newer Helm gives a deployed revision the same status, but only after its own last write.
func supersededBefore(record, uninstalled *Record) bool {
	end := uninstalled.LastWritten()
	// A later install has written the record again, so only its payload still says when the uninstall was.
	if began, err := time.Parse(time.RFC3339, uninstalled.Payload.Info.Deleted); err == nil && uninstalled.replaced() {
		end = began.Truncate(time.Second)
	}
	since := func(entry metav1.ManagedFieldsEntry) bool { return entry.Time == nil || !entry.Time.Time.Before(end) }
	writes := record.Object.GetManagedFields()
	return record.Status() == Superseded && len(writes) > 0 && !slices.ContainsFunc(writes, since)
}
