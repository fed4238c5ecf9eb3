package record

import (
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/unsnag/unsnag/job/internal/snag"
)

const ourDescription = "unsnag: "

// members is a JSON object whose values stay as they were written, numbers included.
type members map[string]json.RawMessage

// Draft is a payload being edited. The first error is kept for Encode.
type Draft struct {
	top members
	err error
}

// Edit starts a draft from the payload.
func (p *Payload) Edit() *Draft {
	draft := &Draft{top: members{}}
	draft.err = json.Unmarshal(p.raw, &draft.top)
	return draft
}

// NewDraft starts the payload of a release that has no readable record.
func NewDraft(release snag.Release) *Draft {
	draft := &Draft{top: members{}}
	set(draft, release.Name, "name")
	set(draft, release.Namespace, "namespace")
	return draft.WithChart()
}

// WithChart gives the draft a chart's metadata if it has none, since Helm takes that for granted.
func (d *Draft) WithChart() *Draft {
	var chart Chart
	if json.Unmarshal(d.top["chart"], &chart) != nil || chart.Metadata == nil {
		set(d, ChartMetadata{APIVersion: "v2", Name: "unknown", Version: "0.0.0"}, "chart", "metadata")
	}
	return d
}

// WithStatus sets the status.
func (d *Draft) WithStatus(status string) *Draft { return set(d, status, "info", "status") }

// Abandoned marks an operation that will never end as failed, in the words that Helm uses for one.
func (d *Draft) Abandoned(name, status string) *Draft {
	description := fmt.Sprintf("Release %q failed: abandoned in status %s", name, status)
	return set(d.WithStatus(Failed), description, "info", "description")
}

// WithVersion sets the revision number.
func (d *Draft) WithVersion(revision int) *Draft { return set(d, revision, "version") }

// WithNamespace sets the namespace that Helm gives as the release's.
func (d *Draft) WithNamespace(namespace string) *Draft { return set(d, namespace, "namespace") }

// WithManifest sets the manifest.
func (d *Draft) WithManifest(manifest string) *Draft { return set(d, manifest, "manifest") }

// WithApplyMethod sets the apply method, or removes it if that is empty.
func (d *Draft) WithApplyMethod(method string) *Draft {
	if method == "" {
		delete(d.top, "apply_method")
		return d
	}
	return set(d, method, "apply_method")
}

// WithHooks gives the stored hooks new manifests, in order. A hook whose manifest is empty is dropped.
func (d *Draft) WithHooks(manifests []string) *Draft {
	var hooks, kept []members
	if len(manifests) == 0 || d.top["hooks"] == nil {
		return d
	}
	d.err = errors.Join(d.err, json.Unmarshal(d.top["hooks"], &hooks))
	for at, hook := range hooks {
		if hook != nil && at < len(manifests) && manifests[at] != "" {
			hook["manifest"], _ = json.Marshal(manifests[at]) // a string always encodes
			kept = append(kept, hook)
		}
	}
	return set(d, kept, "hooks")
}

// AsOurs makes the draft a revision of unsnag's own. It is failed, so that no rollback takes it for a good one.
func (d *Draft) AsOurs(revision int, purpose string, now time.Time) *Draft {
	var old Info
	_ = json.Unmarshal(d.top["info"], &old) // the block may be missing or damaged; only its first date is worth keeping
	stamp := now.UTC().Format(time.RFC3339)
	if _, err := time.Parse(time.RFC3339, old.FirstDeployed); err != nil {
		old.FirstDeployed = stamp
	}
	// JSON decoding ignores the case of keys, so the old block has to go in every spelling.
	maps.DeleteFunc(d.top, func(key string, _ json.RawMessage) bool { return strings.EqualFold(key, "info") })
	set(d, old.FirstDeployed, "info", "first_deployed")
	set(d, stamp, "info", "last_deployed")
	set(d, ourDescription+purpose, "info", "description")
	return d.WithVersion(revision).WithStatus(Failed)
}

// Encode returns the record's text. If that would not fit, it gives up the chart's files and then its templates,
// which neither an upgrade nor a rollback reads.
func (d *Draft) Encode() (string, error) {
	for _, dispensable := range []string{"files", "templates", ""} {
		raw, err := json.Marshal(d.top)
		if err := errors.Join(d.err, err); err != nil {
			return "", fmt.Errorf("encoding a release record: %w", err)
		}
		if text := base64.StdEncoding.EncodeToString(Gzip(raw, gzip.BestCompression)); len(text) <= MaxStored {
			return text, nil
		}
		set(d, json.RawMessage("null"), "chart", dispensable)
	}
	return "", errors.New("the repaired release record would exceed 1 MiB")
}

// set stores a value at a top-level field, or at a field of the object there.
func set[Value any](d *Draft, value Value, path ...string) *Draft {
	raw, err := json.Marshal(value)
	if len(path) == 2 && err == nil {
		var inner members
		if json.Unmarshal(d.top[path[0]], &inner) != nil || inner == nil {
			inner = members{}
		}
		inner[path[1]] = raw
		raw, err = json.Marshal(inner)
	}
	d.top[path[0]], d.err = raw, errors.Join(d.err, err)
	return d
}
