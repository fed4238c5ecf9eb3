package record

import (
	"slices"
	"strings"

	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// History is a release's records, oldest first. Those that cannot affect the next upgrade are not loaded.
type History struct {
	Records []*Record
	// Copies carry the release's labels under another name, such as a backup. Helm counts them as revisions.
	Copies []*Record

	operation snag.Operation
	target    int
}

// newest returns the highest record that passes the test, or nil.
func (h *History) newest(test func(*Record) bool) *Record {
	for _, record := range slices.Backward(h.Records) {
		if test(record) {
			return record
		}
	}
	return nil
}

// Last returns the newest record that Helm can read, or nil.
func (h *History) Last() *Record { return h.newest((*Record).Sound) }

// NextRevision returns the number of the revision to come.
func (h *History) NextRevision() int {
	if len(h.Records) == 0 {
		return 1
	}
	return h.Records[len(h.Records)-1].Revision + 1
}

// LastByName returns the record from which `helm upgrade --install` chooses between install and upgrade.
// It takes the server's order, in which v9 follows v10.
func (h *History) LastByName() *Record {
	if len(h.Records) == 0 {
		return nil
	}
	byName := func(a, b *Record) int { return strings.Compare(a.Object.GetName(), b.Object.GetName()) }
	return slices.MaxFunc(h.Records, byName)
}

// Installs reports whether the next operation is an install.
func (h *History) Installs() bool {
	if h.operation != snag.Upgrading {
		return h.operation == snag.Installing
	}
	last := h.Last()
	return last == nil || last.Status() == Uninstalled
}

// Deployed returns the records whose status is deployed.
func (h *History) Deployed() []*Record {
	notDeployed := func(record *Record) bool { return !record.Sound() || record.Status() != Deployed }
	return slices.DeleteFunc(slices.Clone(h.Records), notDeployed)
}

// Baseline returns the record that Helm diffs against and takes reused values from. It is nil for an install, and
// for the uninstall of a release that is uninstalled.
func (h *History) Baseline() *Record {
	last := h.Last()
	if h.Installs() || last == nil {
		return nil
	}
	if h.operation == snag.Uninstalling && last.Status() == Uninstalled {
		return nil
	}
	if deployed := h.Deployed(); len(deployed) > 0 && !h.operation.FromRecord() {
		return deployed[len(deployed)-1]
	}
	return last
}

// LastGood returns the newest revision that succeeded since the release was last uninstalled, or nil.
func (h *History) LastGood() *Record {
	if found := h.newest(isOutcome); found != nil && found.Status() != Uninstalled {
		return found
	}
	return nil
}

// Applied returns the revisions whose objects may be in the cluster: the last that Helm completed, and all after it.
func (h *History) Applied() []*Record {
	var applied []*Record
	for _, record := range h.Records[max(slices.Index(h.Records, h.newest(endsSearch)), 0):] {
		if record.Loaded && record.Status() != Uninstalled {
			applied = append(applied, record)
		}
	}
	return applied
}

func isOutcome(record *Record) bool {
	return record.Sound() && (record.Payload.Succeeded() || record.Status() == Uninstalled)
}

// endsSearch reports whether nothing is left of the revisions before this one. A way back has pruned nothing.
func endsSearch(record *Record) bool { return isOutcome(record) && !record.Payload.WayBack() }

// WrittenBy reports whether the field manager wrote the newest record.
func (h *History) WrittenBy(manager string) bool {
	return len(h.Records) > 0 && slices.Contains(fields.OwnersOf(h.Records[len(h.Records)-1].Object).Managers(), manager)
}

// Untouched reports whether nobody but the field manager has written the baseline.
func (h *History) Untouched(manager string) bool {
	baseline := h.Baseline()
	return baseline != nil && slices.Equal(fields.OwnersOf(baseline.Object).Managers(), []string{manager})
}
