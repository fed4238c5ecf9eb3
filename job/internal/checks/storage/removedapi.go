package storage

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/unsnag/unsnag/job/internal/apiversion"
	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/manifest"
	"github.com/unsnag/unsnag/job/internal/record"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// RemovedAPIs finds the stored objects whose API version the server has dropped.
var RemovedAPIs = &diagnose.Check{
	Name:  "removed-apis",
	Codes: []*snag.Explanation{CodeRemovedAPI},
	Phase: diagnose.Storage,
	After: []string{"history-order"},
	Run:   removedAPIs,
}

// CodeRemovedAPI is the code that Modernise reports.
var CodeRemovedAPI = &snag.Explanation{
	Code:  "removed-api",
	Title: "The stored release uses an API that the server has dropped",
	Symptoms: []string{
		"unable to build kubernetes objects from current release manifest: resource mapping not found ... no " +
			"matches for kind",
		"current release manifest contains removed kubernetes api(s)",
		"unable to build kubernetes object for deleting hook",
	},
	Cause: "The cluster was upgraded, or a CRD or one of its versions is gone. Helm must be able to read the old " +
		"manifest to compare with it, and the old hooks to roll back or uninstall.",
	Repair: "unsnag rewrites the last good revision and all later ones to served versions, converts fields whose " +
		"schema changed, and drops kinds with no successor. An API that is registered but does not answer is an " +
		"error, and never counts as removed.",
	Risk: "Older revisions stay as they are, so a rollback to one needs `unsnag fix --rollback`.",
}

func removedAPIs(ctx context.Context, p *diagnose.Pass) error {
	needed := []*record.Record{p.History.Baseline(), p.History.Target()}
	if p.Deployer.EditableRecords() && !p.History.Installs() {
		needed = append(needed, p.History.Applied()...) // for a rollback, and to find what failed revisions left
	}
	for _, stored := range p.History.Records {
		if !stored.Sound() || !slices.Contains(needed, stored) {
			continue
		}
		if err := Modernise(ctx, p, stored); err != nil {
			return err
		}
	}
	return nil
}

// Modernise reports a record that holds objects in removed APIs, with the repair that rewrites it.
func Modernise(ctx context.Context, p *diagnose.Pass, stored *record.Record) error {
	text, changes, err := moderniseManifest(ctx, p, stored, stored.Payload.Manifest)
	if err != nil {
		return err
	}
	finding := diagnose.Finding{Code: CodeRemovedAPI, Object: stored.Ref()}
	needed := len(changes) > 0
	if needed {
		finding.HelmError = fmt.Sprintf(
			"unable to build kubernetes objects from current release manifest: no matches for %s in version %s",
			changes[0].Path, changes[0].From)
	}
	var hookTexts []string
	for _, hook := range stored.Payload.Hooks {
		hookText, hookChanges, err := moderniseManifest(ctx, p, stored, hook.Manifest)
		if err != nil {
			return err
		}
		// A test hook stays broken in a chart that nobody tests, and would be rewritten after every upgrade.
		if len(hookChanges) > 0 && !hook.FiresOn("test") && p.Deployer.EditableRecords() {
			needed = true
		}
		hookTexts = append(hookTexts, hookText)
		changes = append(changes, hookChanges...)
	}
	if !needed {
		return nil
	}

	step, err := stored.Rewrite(stored.Payload.Edit().WithManifest(text).WithHooks(hookTexts))
	if err != nil {
		return err
	}
	var versions []string
	for _, changed := range changes {
		versions = append(versions, changed.From)
	}
	slices.Sort(versions)
	finding.Message = fmt.Sprintf("Revision %d holds objects in %s, which the server does not serve for them.",
		stored.Revision, snag.List(versions))
	finding.Fields = changes
	finding.Repair = snag.RepairBy(fmt.Sprintf("rewrite revision %d to served APIs", stored.Revision), step)
	if dropped := droppedForGood(changes); len(dropped) > 0 && p.Operation != snag.Uninstalling {
		finding.Repair.Risks = []string{fmt.Sprintf("Revision %d loses %s: a rollback to it will not bring that back, "+
			"even if the kind is served again.", stored.Revision, snag.List(dropped))}
	}
	p.Report(finding)
	return nil
}

func droppedForGood(changes []snag.FieldChange) (objects []string) {
	for _, changed := range changes {
		if changed.To == "" {
			objects = append(objects, changed.Path)
		}
	}
	return objects
}

// moderniseManifest returns the text with every object in a served version or dropped, and a line for each change.
func moderniseManifest(
	ctx context.Context, p *diagnose.Pass, stored *record.Record, text string,
) (string, []snag.FieldChange, error) {
	docs, err := p.Parser.Parse(text)
	if err != nil {
		return "", nil, err
	}
	var changes []snag.FieldChange
	successors := map[fields.Object]fields.Object{}
	for _, doc := range manifest.Objects(docs) {
		successor, err := inServedVersion(ctx, p, doc)
		if err != nil {
			return "", nil, err
		}
		if stored == p.History.Target() && mayComeBack(doc, successor, docs) {
			successor = doc
		}
		successors[doc] = successor
		if successor == doc {
			continue
		}
		changed := snag.FieldChange{Path: snag.RefOf(doc).String(), From: doc.GetAPIVersion()}
		if successor != nil {
			changed.To = successor.GetAPIVersion()
		}
		changes = append(changes, changed)
	}
	if len(changes) == 0 {
		return text, nil, nil
	}
	text, err = manifest.Rewrite(docs, func(doc fields.Object) fields.Object { return successors[doc] })
	return text, changes, err
}

// mayComeBack reports whether a rollback is to have a custom resource as it was: its CRD is gone, or comes with it.
func mayComeBack(doc, successor fields.Object, revision []manifest.Doc) bool {
	gvk := doc.GroupVersionKind()
	if fields.BuiltIn(gvk) || apiversion.RemovedIn(gvk) != 0 {
		return false
	}
	return successor == nil || slices.ContainsFunc(manifest.Objects(revision), func(crd fields.Object) bool {
		return snag.RefOf(crd).Is(snag.CRD) && fields.Spec.Child("group").Text(crd) == gvk.Group
	})
}

// inServedVersion returns the document itself if it is served, else a converted one, or nil if its kind is gone.
func inServedVersion(ctx context.Context, p *diagnose.Pass, doc fields.Object) (fields.Object, error) {
	gvk := doc.GroupVersionKind()
	if _, served, err := p.World.Resolve(ctx, gvk); err != nil || served {
		return doc, err
	}
	home := schema.GroupKind{Group: apiversion.Home(gvk.GroupKind()), Kind: gvk.Kind}
	resource, served, err := p.World.Successor(ctx, home)
	if err != nil || !served {
		return nil, err
	}
	return apiversion.Convert(doc, resource.GroupVersion()), nil
}
