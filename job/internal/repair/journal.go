package repair

import (
	"compress/gzip"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/pick"
	"github.com/unsnag/unsnag/job/internal/record"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// formatVersion is the newest of the journals that this program writes. Every later program must read them all.
const formatVersion = 2

// formatOf returns the oldest format that can hold the entries, so that an older program reads all that it can.
func formatOf(entries []entry) int {
	for _, made := range entries {
		for _, step := range made.Steps {
			if step.Owner.Name != "" || step.Loose || step.Closing {
				return 2
			}
		}
	}
	return 1
}

const (
	maxJournal = 512 << 20
	// mostTraceBytes is what a Secret has room for beside the first part of the repairs.
	mostTraceBytes = 400 << 10
)

// The states of a journal.
const (
	stateOpen     = "open"
	stateFinished = "finished"
	stateUndone   = "undone"
)

// header is the part of a journal that changes as the run goes on.
type header struct {
	Version int       `json:"version"`
	ID      string    `json:"id"`
	Command string    `json:"command"`
	Started time.Time `json:"started"`
	// Sequence orders the runs of a release without a clock.
	Sequence  int    `json:"sequence"`
	Release   string `json:"release"`
	Namespace string `json:"namespace"`
	// Driver is the kind of the release records, if the deployer has any, and Records names those that the run knew.
	Driver  string   `json:"driver,omitempty"`
	Records []string `json:"records,omitempty"`
	State   string   `json:"state"`
	// Begun holds the summaries of the repairs that were begun. All but the last of an open journal are complete.
	Begun []string `json:"begun"`
	// Left holds each object as the run left it, once the journal is closed.
	Left []trace `json:"left,omitempty"`
	// Undoes is the run that this one puts back. Such a journal is deleted when it is finished.
	Undoes string `json:"undoes,omitempty"`
	// Digest is that of the packed repairs, which fill Parts Secrets beside the first.
	Digest string `json:"digest"`
	Parts  int    `json:"parts,omitempty"`
}

// entry is one repair in a journal.
type entry struct {
	Summary      string      `json:"summary"`
	Irreversible string      `json:"irreversible,omitempty"`
	Steps        []snag.Step `json:"steps"`
}

// journal is what one run meant to write, and how far it got.
type journal struct {
	header

	entries []entry
	// first is the first part of the packed entries, and resourceVersion that of its Secret.
	first           []byte
	resourceVersion string
}

func digestOf(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

func pack(entries []entry) ([]byte, error) {
	entries = slices.Clone(entries)
	for at, made := range entries {
		entries[at].Steps = pick.Map(made.Steps, withoutUntouchedContent)
	}
	raw, err := json.Marshal(entries)
	return record.Gzip(raw, gzip.BestSpeed), err
}

// withoutUntouchedContent leaves only the metadata in a step that changes nothing else. That is all it takes to make
// the step or take it back, and an adopted Secret is then not copied.
func withoutUntouchedContent(step snag.Step) snag.Step {
	if !editsMetadata(step) {
		return step
	}
	step.Before, step.After = fields.MetadataOf(step.Before), fields.MetadataOf(step.After)
	return step
}

// noteLeft records how the run leaves each object of the repairs begun.
func (j *journal) noteLeft(seen map[snag.Key]trace) {
	places := map[snag.Key]int{}
	for at, left := range j.Left {
		places[left.Object.Key()] = at
	}
	for _, made := range j.entries[:len(j.Begun)] {
		for _, step := range made.Steps {
			key := step.Object.Key()
			left, wasSeen := seen[key]
			if !wasSeen || step.Final {
				continue
			}
			if at, known := places[key]; known {
				j.Left[at] = left
			} else {
				places[key], j.Left = len(j.Left), append(j.Left, left)
			}
		}
	}
	if raw, _ := json.Marshal(j.Left); len(raw) > mostTraceBytes { // a plain struct always encodes
		j.Left = nil // undo then goes by the steps alone, as it does after a kill
	}
}

func (j *journal) unpack(packed []byte) error {
	if digestOf(packed) != j.Digest {
		return errors.New("its repairs do not match their digest")
	}
	raw, err := record.Gunzip(packed, maxJournal)
	if err != nil || json.Unmarshal(raw, &j.entries) != nil || len(j.Begun) > len(j.entries) {
		return errors.New("its repairs cannot be read")
	}
	for _, made := range j.entries {
		for _, step := range made.Steps {
			if !wellFormed(step) {
				return fmt.Errorf("its step for %s writes something else", step.Object)
			}
		}
	}
	return nil
}

// wellFormed reports whether a step has the objects that its operation needs, and only ones that it names.
func wellFormed(step snag.Step) bool {
	names := func(obj fields.Object) bool { return obj != nil && snag.RefOf(obj).Key() == step.Object.Key() }
	switch step.Op {
	case snag.OpCreate, snag.OpApply, snag.OpOwn:
		beforeFits := step.Before == nil || names(step.Before)
		return names(step.After) && beforeFits && step.Subresource == ""
	case snag.OpPatch:
		subresourceFits := step.Subresource == "" || step.Subresource == "status"
		return names(step.Before) && names(step.After) && subresourceFits
	case snag.OpDelete:
		return names(step.Before) && step.Subresource == ""
	case snag.OpAwaitOwner:
		return step.Before != nil
	case snag.OpRelabel:
		return step.Owner.Name != "" && step.From.Selector != "" && step.To.Selector != ""
	case snag.OpRevise:
		return step.Before != nil && snag.RefOf(step.Before) == step.Owner && step.Object.Is(snag.Pod)
	case snag.OpEvict:
		return names(step.Before) && step.Owner.Name != "" && step.Object.Is(snag.Pod)
	default:
		return step.Op == snag.OpRewrite && step.Subresource == ""
	}
}

// inHand returns the steps of the last repair that was begun.
func (j *journal) inHand() []snag.Step { return j.entries[len(j.Begun)-1].Steps }
