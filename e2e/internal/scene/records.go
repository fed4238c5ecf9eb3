package scene

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/unsnag/unsnag/e2e/internal/doc"
)

// Record is the payload of a release record, as raw JSON so that an edit loses no field.
type Record map[string]any

// Manifest returns the rendered objects.
func (r Record) Manifest() string {
	manifest, _ := r["manifest"].(string)
	return manifest
}

// Info returns the part that holds the status.
func (r Record) Info() map[string]any {
	info, _ := r["info"].(map[string]any)
	return info
}

// Status returns the status in the payload.
func (r Record) Status() string {
	status, _ := r.Info()["status"].(string)
	return status
}

func (s *Scene) recordKind() string {
	if strings.HasPrefix(s.Driver, "configmap") {
		return "ConfigMap"
	}
	return "Secret"
}

// RecordRef names the object that stores a revision.
func (s *Scene) RecordRef(revision int) string {
	return fmt.Sprintf("%s/sh.helm.release.v1.%s.v%d", s.recordKind(), s.Release, revision)
}

// Record reads a revision.
func (s *Scene) Record(revision int) Record {
	s.T.Helper()
	stored := s.Field(s.RecordRef(revision), ".data.release")
	if stored == "" {
		s.T.Fatalf("%s holds no record", s.RecordRef(revision))
	}
	encoded := base64.NewDecoder(base64.StdEncoding, strings.NewReader(stored))
	if s.recordKind() == "Secret" {
		encoded = base64.NewDecoder(base64.StdEncoding, encoded)
	}
	plain, err := gzip.NewReader(encoded)
	s.Must(err)
	decoder := json.NewDecoder(plain)
	decoder.UseNumber()
	var record Record
	s.Must(decoder.Decode(&record))
	return record
}

// EditRecord changes a revision as Helm would write it, with the status label following the payload.
func (s *Scene) EditRecord(revision int, edit func(Record)) {
	s.T.Helper()
	record := s.Record(revision)
	edit(record)
	s.SetPayload(revision, s.Encode(record))
	if status := record.Status(); status != "" {
		s.Patch("helm", s.RecordRef(revision), "metadata: {labels: {status: "+status+"}}")
	}
}

// SetStatus changes the status of a revision.
func (s *Scene) SetStatus(revision int, status string) {
	s.T.Helper()
	s.EditRecord(revision, func(r Record) { r.Info()["status"] = status })
}

// SetManifest replaces the manifest of a revision, as if an older chart had rendered it.
func (s *Scene) SetManifest(revision int, docs ...doc.Doc) {
	s.T.Helper()
	s.EditRecord(revision, func(r Record) { r["manifest"] = s.Expand(doc.Join(docs...)) })
}

// Encode returns a record as Helm's drivers store it: gzip in base64.
func (s *Scene) Encode(record Record) string {
	s.T.Helper()
	var zipped bytes.Buffer
	writer := gzip.NewWriter(&zipped)
	s.Must(json.NewEncoder(writer).Encode(record))
	s.Must(writer.Close())
	return base64.StdEncoding.EncodeToString(zipped.Bytes())
}

// SetPayload stores any text in the place of a revision's encoded record.
func (s *Scene) SetPayload(revision int, text string) {
	s.T.Helper()
	s.Patch("helm", s.RecordRef(revision), fmt.Sprintf("%s: {release: %q}", s.payloadField(), text))
}

// CopyRecord stores a revision again under another number and status, which is much faster than an upgrade.
func (s *Scene) CopyRecord(from, to int, status string) {
	s.T.Helper()
	record := s.Record(from)
	record["version"], record.Info()["status"] = to, status
	kind, name, _ := strings.Cut(s.RecordRef(to), "/")
	stored := doc.New("v1", kind, name).
		Meta(fmt.Sprintf("labels: {owner: helm, name: %s, status: %s, version: '%d'}", s.Release, status, to)).
		With(fmt.Sprintf("%s: {release: %q}", s.payloadField(), s.Encode(record)))
	if kind == "Secret" {
		stored = stored.With("type: helm.sh/release.v1")
	}
	s.Create(stored)
}

func (s *Scene) payloadField() string {
	if s.recordKind() == "Secret" {
		return "stringData"
	}
	return "data"
}

// Revisions returns the numbers of the records that Helm can find, in order.
func (s *Scene) Revisions() []int {
	s.T.Helper()
	var revisions []int
	for _, stored := range s.List(s.recordKind(), "owner=helm", "name="+s.Release) {
		revision, err := strconv.Atoi(stored.GetLabels()["version"])
		s.Must(err)
		revisions = append(revisions, revision)
	}
	slices.Sort(revisions)
	return revisions
}

// Statuses returns the status of each of the Revisions.
func (s *Scene) Statuses() []string {
	s.T.Helper()
	var statuses []string
	for _, revision := range s.Revisions() {
		statuses = append(statuses, s.Record(revision).Status())
	}
	return statuses
}

// History claims that the revisions have these statuses.
func (s *Scene) History(want ...string) Claim {
	return func() error {
		if got := s.Statuses(); !slices.Equal(got, want) {
			return fmt.Errorf("the history is %v, want %v", got, want)
		}
		return nil
	}
}

// AwaitSilence waits until the records' last write is that old by the server's timestamps, which count whole seconds.
func (s *Scene) AwaitSilence(silence time.Duration) {
	time.Sleep(time.Until(time.Now().Truncate(time.Second).Add(silence + 2*time.Second)))
}
