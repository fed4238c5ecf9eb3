package record

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/unsnag/unsnag/job/internal/snag"
)

// These start the descriptions of unsnag's own revisions, after ourDescription. Stored revisions are told by them.
const (
	baselinePurpose = "baseline for the next "
	standInPurpose  = "a copy of revision "
)

// appended reports whether unsnag has added the revision to the history, and not merely rebuilt it in place.
func (p *Payload) appended() bool {
	return p.WayBack() || p.standsInFor() != 0 || strings.HasPrefix(p.Info.Description, ourDescription+baselinePurpose)
}

// standsInFor returns the revision of which this one is unsnag's copy, or 0.
func (p *Payload) standsInFor() (revision int) {
	_, _ = fmt.Sscanf(p.Info.Description, ourDescription+standInPurpose+"%d", &revision) // any other leaves 0
	return revision
}

// Revision returns the record with that number, or nil.
func (h *History) Revision(number int) *Record {
	return h.newest(func(record *Record) bool { return record.Revision == number })
}

// Target returns the revision that a rollback goes to. It is nil for any other operation.
func (h *History) Target() *Record { return h.Revision(h.target) }

// Aim settles the revision that a rollback goes to, of which 0 asks for the previous one. The history that the store
// returns from then on has it loaded.
func (s *Store) Aim(ctx context.Context, history *History, asked int) (revision int, err error) {
	if revision = asked; asked == 0 {
		if revision, err = s.previous(ctx, history); err != nil {
			return 0, err
		}
	}
	switch {
	case revision == 0:
		return 0, snag.Invalidf("release %s has no earlier revision to roll back to; %s",
			s.Release.Name, revisionsOf(history))
	case history.Revision(revision) == nil:
		return 0, snag.Invalidf("release %s has no revision %d; %s", s.Release.Name, revision, revisionsOf(history))
	}
	target, err := s.peek(ctx, history.Revision(revision))
	if err != nil {
		return 0, err
	}
	if !target.Sound() {
		return 0, snag.Invalidf("revision %d of release %s is damaged, as %w; %s",
			revision, s.Release.Name, target.Damage, revisionsOf(history))
	}
	s.target = revision
	return revision, nil
}

// previous returns the revision that a bare rollback would go to if no repair had appended one. A way back takes the
// place of the revision whose code it holds.
func (s *Store) previous(ctx context.Context, history *History) (int, error) {
	current := 0
	for _, listed := range slices.Backward(history.Records) {
		record, err := s.peek(ctx, listed)
		if err != nil {
			return 0, err
		}
		if current = record.Revision; !record.Sound() || !record.Payload.appended() {
			break
		}
	}
	for number := current - 1; ; number-- {
		if history.Revision(number) == nil {
			return number, nil
		}
		record, err := s.peek(ctx, history.Revision(number))
		if err != nil {
			return 0, err
		}
		if !record.Sound() || !record.Payload.appended() || record.Payload.WayBack() {
			return number, nil
		}
	}
}

// peek loads a copy of a record, so that the checks get no more of the history than Helm would read.
func (s *Store) peek(ctx context.Context, listed *Record) (*Record, error) {
	record := *listed
	return &record, s.Load(ctx, &record)
}

// LastRunBefore returns the newest revision below a number that Helm has deployed, or 0.
func (s *Store) LastRunBefore(ctx context.Context, history *History, number int) (int, error) {
	for _, listed := range slices.Backward(history.Records) {
		if listed.Revision >= number || listed.Status() == Failed {
			continue
		}
		record, err := s.peek(ctx, listed)
		if err != nil || record.Sound() && record.Payload.Succeeded() {
			return record.Revision, err
		}
	}
	return 0, nil
}

// revisionsOf names the newest revisions with their statuses.
func revisionsOf(history *History) string {
	const most = 20
	older := max(len(history.Records)-most, 0)
	var texts []string
	if older > 0 {
		texts = append(texts, fmt.Sprintf("%d older ones", older))
	}
	for _, record := range history.Records[older:] {
		texts = append(texts, fmt.Sprintf("%d (%s)", record.Revision, record.Status()))
	}
	return "its revisions are " + strings.Join(texts, ", ")
}

// standIn returns the step that appends a copy of the rollback's target, if a bare `helm rollback` now goes there.
// Helm takes the revision before the newest, so one that is appended would otherwise send it to what runs now.
func (s *Store) standIn(ctx context.Context, history *History) ([]snag.Step, error) {
	target, revision := history.Target(), history.NextRevision()
	if target == nil || history.Revision(revision-2) == nil {
		return nil, nil
	}
	bare, err := s.peek(ctx, history.Revision(revision-2))
	if err != nil || !bare.Sound() {
		return nil, err
	}
	if bare.Revision != target.Revision && bare.Payload.standsInFor() != target.Revision {
		return nil, nil
	}
	purpose := fmt.Sprintf("%s%d, for a rollback that names none", standInPurpose, target.Revision)
	create, err := s.Create(revision, target.Payload.Edit().AsOurs(revision, purpose, s.world.Now()), target)
	return []snag.Step{create}, err
}
