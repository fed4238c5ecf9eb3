// Package record reads and edits Helm's release records as raw JSON, so that fields it does not know survive.
package record

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"
)

const (
	// MaxStored is the most that Kubernetes lets one Secret or ConfigMap hold.
	MaxStored = 1 << 20
	// MaxDecompressed is the most that unsnag unpacks from one record.
	MaxDecompressed = 64 << 20
)

// ErrTooLarge is returned for a record beyond MaxDecompressed. Such a record is not corrupt: Helm would read it.
var ErrTooLarge = fmt.Errorf("it unpacks to more than %d MiB, which is unsnag's limit", MaxDecompressed>>20)

// The statuses of a revision.
const (
	Deployed        = "deployed"
	Failed          = "failed"
	PendingInstall  = "pending-install"
	PendingRollback = "pending-rollback"
	Superseded      = "superseded"
	Uninstalled     = "uninstalled"
	Uninstalling    = "uninstalling"
)

// ServerSide is the apply method of a release that uses server-side apply.
const ServerSide = "ssa"

// Payload holds the fields of a record that unsnag reads.
type Payload struct {
	Name        string          `json:"name"`
	Namespace   string          `json:"namespace"`
	Version     int             `json:"version"`
	Info        *Info           `json:"info"`
	Manifest    string          `json:"manifest"`
	Hooks       []Hook          `json:"hooks"`
	Config      json.RawMessage `json:"config"`
	ApplyMethod string          `json:"apply_method"`
	Chart       *Chart          `json:"chart"`

	raw []byte
}

// Info is the state of a revision.
type Info struct {
	Status        string `json:"status"`
	Description   string `json:"description"`
	FirstDeployed string `json:"first_deployed"`
	LastDeployed  string `json:"last_deployed"`
	Deleted       string `json:"deleted"`
}

// Chart is the stored chart, without its files.
type Chart struct {
	Metadata *ChartMetadata  `json:"metadata"`
	Values   json.RawMessage `json:"values,omitempty"`
}

// ChartMetadata names a chart.
type ChartMetadata struct {
	APIVersion string `json:"apiVersion"`
	Name       string `json:"name"`
	Version    string `json:"version"`
}

// Pending reports whether the status is that of an operation under way.
func Pending(status string) bool {
	return slices.Contains([]string{PendingInstall, "pending-upgrade", PendingRollback}, status)
}

// Ended reports whether the status is one that an operation leaves when it is over.
func Ended(status string) bool {
	return slices.Contains([]string{Deployed, Failed, Superseded, Uninstalled}, status)
}

// Decode reads a record's text. If the JSON is readable and Helm would still reject it, both results are set.
// No error quotes the content.
func Decode(text string) (*Payload, error) {
	raw, err := base64.StdEncoding.DecodeString(text)
	if err != nil {
		return nil, errors.New("it is not base64")
	}
	if bytes.HasPrefix(raw, []byte{0x1f, 0x8b, 0x08}) {
		if raw, err = Gunzip(raw, MaxDecompressed); errors.Is(err, ErrTooLarge) {
			return nil, err
		} else if err != nil {
			return nil, errors.New("its gzip data is cut off or damaged")
		}
	}
	payload := &Payload{raw: raw}
	if json.Unmarshal(raw, payload) != nil || !bytes.HasPrefix(bytes.TrimSpace(raw), []byte("{")) {
		return nil, errors.New("it is not a release in JSON")
	}
	if config := string(payload.Config); config != "" && config != "null" && config[0] != '{' {
		return nil, errors.New("its values are not a map")
	}
	if payload.Info == nil {
		return payload, errors.New("it has no info block")
	}
	for _, stamp := range []string{payload.Info.FirstDeployed, payload.Info.LastDeployed, payload.Info.Deleted} {
		if _, err := time.Parse(time.RFC3339, stamp); stamp != "" && err != nil {
			return payload, errors.New("one of its times does not parse")
		}
	}
	return payload, nil
}

// Gunzip unpacks at most limit bytes, and returns ErrTooLarge beyond them.
func Gunzip(packed []byte, limit int64) ([]byte, error) {
	reader, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, err
	}
	raw, err := io.ReadAll(io.LimitReader(reader, limit+1))
	if int64(len(raw)) > limit {
		return nil, ErrTooLarge
	}
	return raw, err
}

// Gzip packs bytes at one of package gzip's levels.
func Gzip(raw []byte, level int) []byte {
	var packed bytes.Buffer
	// With a valid level, writing to memory cannot fail.
	writer, _ := gzip.NewWriterLevel(&packed, level)
	_, _ = writer.Write(raw)
	_ = writer.Close()
	return packed.Bytes()
}

// Succeeded reports whether the revision was ever deployed. Superseded alone does not prove it: a failed rollback
// gives that status to a failed or unfinished revision too.
func (p *Payload) Succeeded() bool {
	if p.Info.Status != Superseded {
		return p.Info.Status == Deployed
	}
	unfinished := p.Info.Description == "Preparing upgrade" || p.Info.Description == "Initial install underway"
	failed := strings.Contains(p.Info.Description, `" failed: `)
	bookkeeping := p.Ours() && !p.WayBack()
	return !unfinished && !failed && !bookkeeping
}

// WasUninstalled reports whether the revision is the one that an uninstall went by.
func (p *Payload) WasUninstalled() bool {
	return p.Info.Status == Uninstalled || p.Info.Status == Uninstalling
}

// RolledBack reports whether a rollback has made the revision.
func (p *Payload) RolledBack() bool { return strings.HasPrefix(p.Info.Description, "Rollback to ") }

// Ours reports whether unsnag made this revision.
func (p *Payload) Ours() bool { return strings.HasPrefix(p.Info.Description, ourDescription) }

// WayBack reports whether unsnag made this revision to hold the code of an earlier one in the shape of a repair.
func (p *Payload) WayBack() bool {
	return strings.HasPrefix(p.Info.Description, ourDescription+wayBackPurpose)
}

// ByHelm4 reports whether Helm 4 wrote the record.
func (p *Payload) ByHelm4() bool { return p.ApplyMethod != "" }

// HasValues reports whether the user gave the revision any values.
func (p *Payload) HasValues() bool {
	var values map[string]json.RawMessage
	return json.Unmarshal(p.Config, &values) == nil && len(values) > 0
}
