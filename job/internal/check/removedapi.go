package check

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/unsnag/unsnag/job/internal/apiversion"
	"github.com/unsnag/unsnag/job/internal/manifest"
	"github.com/unsnag/unsnag/job/internal/record"
	"github.com/unsnag/unsnag/job/internal/snag"
)

var codeRemovedAPI = explain(snag.Explanation{
	Code:  "removed-api",
	Title: "The stored release uses an API that the server has dropped",
	Symptoms: []string{
		"unable to build kubernetes objects from current release manifest: resource mapping not found ... no matches for kind",
		"current release manifest contains removed kubernetes api(s)", "unable to build kubernetes object for deleting hook",
	},
	Cause: "Helm must understand the old manifest to diff against it, and its hooks to roll back or uninstall. " +
		"The cluster was upgraded, or a CRD or one of its versions is gone.",
	Repair: "Rewrites the last good revision and all after it to versions that the server serves, converting the fields where the schema changed, " +
		"and drops kinds that have no successor. An API that is registered and does not answer is an error, never taken for removed.",
	Risk: "Older revisions stay as they are, so a rollback to them fails.",
})

func removedAPIs(ctx context.Context, s *Scope) error {
	needed := []*record.Record{s.History.Baseline()}
	if !s.sparesRecords() && !s.History.Installs() {
		needed = append(needed, s.History.Applied()...) // for a rollback, and to find what failed revisions left
	}
	for _, stored := range s.History.Records {
		if stored.Sound() && slices.Contains(needed, stored) {
			if err := s.modernise(ctx, stored); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *Scope) modernise(ctx context.Context, stored *record.Record) error {
	text, changes, err := s.moderniseManifest(ctx, stored.Payload.Manifest)
	if err != nil {
		return err
	}
	finding := snag.Finding{Code: codeRemovedAPI, Object: stored.Ref()}
	needed := len(changes) > 0
	if needed {
		finding.HelmError = fmt.Sprintf("unable to build kubernetes objects from current release manifest: no matches for %s in version %s", changes[0].Path, changes[0].From)
	}
	var hooks []string
	for _, hook := range stored.Payload.Hooks {
		hookText, hookChanges, err := s.moderniseManifest(ctx, hook.Manifest)
		if err != nil {
			return err
		}
		// A test hook stays broken in a chart that nobody tests, and would be rewritten after every upgrade.
		needed = needed || len(hookChanges) > 0 && !hook.FiresOn("test") && !s.sparesRecords()
		hooks, changes = append(hooks, hookText), append(changes, hookChanges...)
	}
	if !needed {
		return nil
	}
	step, err := stored.Rewrite(stored.Payload.Edit().WithManifest(text).WithHooks(hooks))
	if err != nil {
		return err
	}
	var versions []string
	for _, changed := range changes {
		versions = append(versions, changed.From)
	}
	slices.Sort(versions)
	finding.Message = fmt.Sprintf("Revision %d holds objects in %s, which the server does not serve for them.", stored.Revision, list(versions))
	finding.Fields, finding.Repair = changes, repairBy(fmt.Sprintf("rewrite revision %d to served APIs", stored.Revision), step)
	return s.add(ctx, finding)
}

// moderniseManifest returns the text with every object in a served version or dropped, and a line for each that changed.
func (s *Scope) moderniseManifest(ctx context.Context, text string) (string, []snag.FieldChange, error) {
	docs, err := s.Parser.Parse(text)
	if err != nil {
		return "", nil, err
	}
	var changes []snag.FieldChange
	replaced := map[object]object{}
	for _, doc := range manifest.Objects(docs) {
		if _, served, err := s.Cluster.Resolve(ctx, doc.GroupVersionKind()); err != nil {
			return "", nil, err
		} else if served {
			continue
		}
		if replaced[doc], err = s.successorOf(ctx, doc); err != nil {
			return "", nil, err
		}
		changed := snag.FieldChange{Path: snag.RefOf(doc).String(), From: doc.GetAPIVersion()}
		if replaced[doc] != nil {
			changed.To = replaced[doc].GetAPIVersion()
		}
		changes = append(changes, changed)
	}
	if len(changes) == 0 {
		return text, nil, nil
	}
	text, err = manifest.Rewrite(docs, func(doc object) object {
		if successor, isReplaced := replaced[doc]; isReplaced {
			return successor
		}
		return doc
	})
	return text, changes, err
}

// successorOf returns the document in a served version, or nil if its kind is gone.
func (s *Scope) successorOf(ctx context.Context, doc object) (object, error) {
	gvk := doc.GroupVersionKind()
	resource, served, err := s.Cluster.Successor(ctx, schema.GroupKind{Group: apiversion.Home(gvk.GroupKind()), Kind: gvk.Kind})
	if err != nil || !served {
		return nil, err
	}
	return apiversion.Convert(doc, resource.GroupVersion()), nil
}
