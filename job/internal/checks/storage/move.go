package storage

import (
	"context"
	"fmt"
	"slices"

	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/manifest"
	"github.com/unsnag/unsnag/job/internal/pick"
	"github.com/unsnag/unsnag/job/internal/record"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// move returns the repair that brings the release here. It is one repair, so that a run which is killed halfway is
// finished by the next, and the old records go last, so that the history is whole in one place at all times.
func (f *formerRelease) move(ctx context.Context, p *diagnose.Pass) (*snag.Repair, error) {
	var copies, stamps, retirements []snag.Step
	for _, stored := range f.history.Records {
		if err := f.store.Load(ctx, stored); err != nil {
			return nil, err
		}
		if !stored.Sound() {
			continue // Helm cannot use it in either place
		}
		copied, retired, err := f.moveRecord(ctx, p, stored)
		if err != nil {
			return nil, err
		}
		copies, retirements = append(copies, copied), append(retirements, retired)
	}
	slices.Reverse(copies) // a Helm that starts too early then finds the newest revision
	for _, live := range f.coming {
		if !record.Owned(live, p.Release) {
			stamps = append(stamps, snag.Patch(live, func(after fields.Object) { record.Stamp(after, p.Release) }))
		}
	}

	from := f.store.Release.StorageNamespace
	summary := fmt.Sprintf("move the release's records from %s to %s", from, p.Release.StorageNamespace)
	made := snag.RepairBy(summary, slices.Concat(copies, stamps, retirements)...)
	made.Risks = []string{"Whatever deploys the release from " + from + " no longer finds it there: stop that."}
	if len(f.staying) > 0 {
		staying := pick.Map(f.staying, snag.RefOf)
		made.Risks = append(made.Risks, fmt.Sprintf("The records in %s remain for %s, which the chart does not put "+
			"there. Uninstall that release, with --no-hooks, once nothing needs them.", from, snag.Names(staying)))
	}
	return made, nil
}

// moveRecord returns the step that stores a revision here, and the one that takes from the old record what has moved.
func (f *formerRelease) moveRecord(
	ctx context.Context, p *diagnose.Pass, stored *record.Record,
) (copied, retired snag.Step, err error) {
	coming, staying, err := f.divide(ctx, p, stored.Payload.Manifest)
	if err != nil {
		return copied, retired, err
	}
	settled := func() *record.Draft {
		if stored == f.history.Last() && !record.Ended(stored.Status()) {
			return stored.Payload.Edit().Abandoned(p.Release.Name, stored.Status())
		}
		return stored.Payload.Edit()
	}
	draft := settled().WithNamespace(p.Release.Namespace).WithManifest(coming)
	copied, err = p.Store.Create(stored.Revision, draft, stored)
	if err != nil || len(f.staying) == 0 {
		return copied, stored.Delete(), err
	}
	retired, err = stored.Rewrite(settled().WithManifest(staying))
	return copied, retired, err
}

// divide splits a manifest between the two releases. A document that moves gets the namespace in which its object
// lies, since Helm would otherwise take it for an object of that name here.
func (f *formerRelease) divide(
	ctx context.Context, p *diagnose.Pass, text string,
) (coming, staying string, err error) {
	docs, err := p.Parser.Parse(text)
	if err != nil {
		return "", "", err
	}
	namespace := f.store.Release.Namespace
	moved, left := map[fields.Object]fields.Object{}, map[fields.Object]fields.Object{}
	for _, doc := range manifest.Objects(docs) {
		resource, served, err := p.World.Resolve(ctx, doc.GroupVersionKind())
		if err != nil {
			return "", "", err
		}
		// Most kinds are namespaced, and Helm ignores the namespace on one that is not.
		resource.Namespaced = resource.Namespaced || !served
		placed := manifest.Place(doc, resource, namespace)
		switch {
		case len(f.staying) > 0 && leftBehind(p, snag.RefOf(placed)):
			left[doc] = doc
		case namespace == p.Release.Namespace || placed.GetNamespace() == doc.GetNamespace():
			moved[doc] = doc
		default:
			moved[doc] = placed
		}
	}
	if coming, err = manifest.Rewrite(docs, func(doc fields.Object) fields.Object { return moved[doc] }); err != nil {
		return "", "", err
	}
	staying, err = manifest.Rewrite(docs, func(doc fields.Object) fields.Object { return left[doc] })
	return coming, staying, err
}
