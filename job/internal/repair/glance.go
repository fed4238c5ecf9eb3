package repair

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/record"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// annotationAhead lists what a run has created ahead of the deployer. It is on the journal's first Secret, so that a
// plan finds those objects without reading any journal.
const annotationAhead = "unsnag/created-ahead"

// Glance is what the metadata of a release's journals says.
type Glance struct {
	// Open says that a run is writing, or was stopped while it did.
	Open bool
	// Ahead are the objects that earlier runs set out to create ahead of the deployer.
	Ahead []snag.Ref

	// versions gives the resourceVersion of each journal.
	versions map[string]string
}

// Glance looks at the journals, as a rule with one request.
func (t Target) Glance(ctx context.Context) (Glance, error) {
	secrets, err := t.Client.List(ctx, t.journalQuery(labelState))
	if cluster.Refused(err, cluster.Forbidden) {
		return Glance{}, nil // with these rights no run could have written one
	}
	glance := Glance{versions: map[string]string{}}
	for _, secret := range secrets {
		glance.Open = glance.Open || secret.GetLabels()[labelState] == stateOpen
		glance.versions[secret.GetName()] = secret.GetResourceVersion()
		var ahead []snag.Ref
		_ = json.Unmarshal([]byte(secret.GetAnnotations()[annotationAhead]), &ahead) // most journals have none
		glance.Ahead = append(glance.Ahead, ahead...)
	}
	if err == nil && glance.Open {
		glance.Open, err = t.HasOpenJournal(ctx) // only its header tells a journal from a copy of one
	}
	return glance, err
}

// QuietSince reports whether no run has repaired or undone anything since the glance. Each writes its journal first.
func (t Target) QuietSince(ctx context.Context, earlier Glance) (bool, error) {
	now, err := t.Glance(ctx)
	if err != nil || earlier.Open {
		return false, err
	}
	return maps.Equal(earlier.versions, now.versions), nil
}

// journalQuery selects the metadata of the release's journal Secrets that have the further labels.
func (t Target) journalQuery(labels ...string) cluster.Query {
	return cluster.Query{
		Resource: cluster.Secrets, Namespace: t.Release.StorageNamespace, MetadataOnly: true,
		Labels: strings.Join(append([]string{t.Label()}, labels...), ","),
		Fields: "type=" + secretType,
	}
}

// annotations returns those of the journal's first Secret.
func (j *journal) annotations() map[string]string {
	var ahead []snag.Ref
	for _, made := range j.entries {
		for _, step := range made.Steps {
			if creates(step) && record.Origin.Text(step.After) == record.Created && !slices.Contains(ahead, step.Object) {
				ahead = append(ahead, step.Object)
			}
		}
	}
	if len(ahead) == 0 {
		return nil
	}
	raw, _ := json.Marshal(ahead) // a plain struct always encodes
	return map[string]string{annotationAhead: string(raw)}
}
