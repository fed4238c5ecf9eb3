package storage

import (
	"context"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/manifest"
	"github.com/unsnag/unsnag/job/internal/owners"
	"github.com/unsnag/unsnag/job/internal/pick"
	"github.com/unsnag/unsnag/job/internal/record"
	"github.com/unsnag/unsnag/job/internal/snag"
)

const elsewhereQuestion = "whether the release has records in another namespace"

// lead is a namespace that objects of the chart give as that of a release with this one's name.
type lead struct {
	namespace string
	objects   []snag.Ref
	// storedIn are the namespaces in which the objects suggest that the records are.
	storedIn []string
}

// formerRelease is a release of this name whose records lie in another namespace.
type formerRelease struct {
	store   *record.Store
	history *record.History
	// shared are its namespaced objects that the chart has too.
	shared []snag.Ref
	// coming are the live objects that would move to this release, and staying those that would not.
	coming, staying []fields.Object
	// hasRoots says that one of the shared objects is in this release's namespace.
	hasRoots bool
}

// isThisRelease tells the release itself, deployed from another namespace, from a twin with a life of its own.
func (f *formerRelease) isThisRelease() bool {
	if len(f.staying) == 0 {
		return len(f.shared) > 0
	}
	return f.hasRoots && countNamespaced(f.coming) >= countNamespaced(f.staying)
}

func countNamespaced(objects []fields.Object) int {
	return len(pick.Where(objects, func(obj fields.Object) bool { return obj.GetNamespace() != "" }))
}

// leadsOf goes by the objects as found, so that a verdict stands in every round whatever else is planned for them.
func leadsOf(ctx context.Context, p *diagnose.Pass) ([]lead, error) {
	byNamespace := map[string]lead{}
	for _, c := range p.Result.Changes {
		if c.Live == nil || c.Ref.Namespace == "" {
			continue
		}
		stored, err := p.World.Stored(ctx, c.Ref) // the rehearsal has read it
		if err != nil {
			return nil, err
		}
		named := snag.Release{Name: p.Release.Name, Namespace: record.ReleaseNamespace.Text(stored)}
		if !record.DeployedFor(stored, named) {
			continue
		}
		// An object that is kept, or that unsnag put there, is no sign that a release runs in this namespace.
		if named.Namespace == p.Release.Namespace && (record.Kept(stored) || record.Origin.Has(stored)) {
			continue
		}
		found := byNamespace[named.Namespace]
		found.namespace, found.objects = named.Namespace, append(found.objects, c.Ref)
		// Flux keeps the records beside its HelmRelease unless told otherwise.
		found.storedIn = append(found.storedIn, named.Namespace, owners.HelmRelease.Namespace(stored))
		byNamespace[named.Namespace] = found
	}
	var leads []lead
	for _, namespace := range slices.Sorted(maps.Keys(byNamespace)) {
		leads = append(leads, byNamespace[namespace])
	}
	return leads, nil
}

// placesOf returns the other namespaces in which the records may lie.
func placesOf(p *diagnose.Pass, lead lead) []string {
	places := slices.Compact(slices.Sorted(slices.Values(lead.storedIn)))
	return slices.DeleteFunc(places, func(namespace string) bool {
		return namespace == p.Release.StorageNamespace || len(validation.IsDNS1123Label(namespace)) > 0
	})
}

// findFormer returns the installed release that a lead points to, or nil.
func findFormer(ctx context.Context, p *diagnose.Pass, lead lead) (*formerRelease, error) {
	for _, place := range placesOf(p, lead) {
		release := snag.Release{Name: p.Release.Name, Namespace: lead.namespace, StorageNamespace: place}
		for _, driver := range []cluster.Resource{p.Store.Resource, p.Store.OtherDriver().Resource} {
			store := record.NewStore(p.World.AsFound(), driver, release)
			history, err := store.History(ctx)
			if err != nil {
				return nil, p.World.Optional(err, elsewhereQuestion)
			}
			if history.Installs() || history.Last().Payload.Namespace != lead.namespace {
				continue
			}
			former := &formerRelease{store: store, history: history}
			if restored, err := former.isRestoredCopy(ctx, p); err != nil {
				return nil, err
			} else if !restored {
				return former, former.survey(ctx, p)
			}
		}
	}
	return nil, nil
}

// isRestoredCopy reports whether the records were copied to their namespace along with the objects, as from a backup.
// Such records still name the old namespace, just as those in Flux's storageNamespace name another. But they belong to
// a release that runs where they lie.
func (f *formerRelease) isRestoredCopy(ctx context.Context, p *diagnose.Pass) (bool, error) {
	release := f.store.Release
	if release.Namespace == release.StorageNamespace {
		return false, nil
	}
	const unplaced = "*"
	docs, err := manifest.Served(ctx, p.World, p.Parser, f.history.Baseline().Payload.Manifest, unplaced)
	if err != nil {
		return false, err
	}
	for _, doc := range docs {
		if ref := snag.RefOf(doc); ref.Namespace == unplaced {
			ref.Namespace = release.StorageNamespace
			if live, err := p.World.Peek(ctx, ref, elsewhereQuestion); err != nil || record.Annotated(live, release) {
				return err == nil, err
			}
		}
	}
	return false, nil
}

// survey divides the former release's live objects between the two releases.
func (f *formerRelease) survey(ctx context.Context, p *diagnose.Pass) error {
	lives, err := f.liveObjects(ctx, p)
	if err != nil {
		return err
	}
	outlying := outlyingFor(p, f.store.Release)
	// What lives on in the old place may need the cluster-scoped objects that the chart lacks.
	livesOn := slices.ContainsFunc(lives, func(live fields.Object) bool { return outlying(snag.RefOf(live)) })
	for _, live := range lives {
		ref := snag.RefOf(live)
		if livesOn && leftBehind(p, ref) {
			f.staying = append(f.staying, live)
			continue
		}
		f.coming = append(f.coming, live)
		if ref.Namespace != "" && p.Result.Change(ref.Key()) != nil {
			f.shared = append(f.shared, ref)
			f.hasRoots = f.hasRoots || ref.Namespace == p.Release.Namespace
		}
	}
	return nil
}

// leftBehind reports whether an object stays with a former release that lives on.
func leftBehind(p *diagnose.Pass, ref snag.Ref) bool {
	return ref.Namespace != p.Release.Namespace && p.Result.Change(ref.Key()) == nil
}

// outlyingFor returns the test for an object that shows a former release to have a life of its own: the chart lacks
// it, and it lies in that release's namespace or in one that the chart does not use.
func outlyingFor(p *diagnose.Pass, former snag.Release) func(snag.Ref) bool {
	used := map[string]bool{"": true}
	for _, c := range p.Result.Changes {
		used[c.Ref.Namespace] = c.Ref.Namespace != former.Namespace
	}
	return func(ref snag.Ref) bool {
		return former.Namespace != p.Release.Namespace && leftBehind(p, ref) && !used[ref.Namespace]
	}
}

// liveObjects returns the objects that the release has applied and that still name it, as found.
func (f *formerRelease) liveObjects(ctx context.Context, p *diagnose.Pass) ([]fields.Object, error) {
	var lives []fields.Object
	seen := map[snag.Key]bool{}
	for _, stored := range pick.Where(f.history.Applied(), (*record.Record).Sound) {
		docs, err := manifest.Served(ctx, p.World, p.Parser, stored.Payload.Manifest, f.store.Release.Namespace)
		if err != nil {
			return nil, err
		}
		p.World.Prefetch(ctx, docs, nil)
		for _, doc := range docs {
			ref := snag.RefOf(doc)
			live, err := p.World.Stored(ctx, ref)
			if err != nil {
				return nil, p.World.Optional(err, elsewhereQuestion)
			}
			if !seen[ref.Key()] && record.Annotated(live, f.store.Release) {
				lives, seen[ref.Key()] = append(lives, live), true
			}
		}
	}
	return lives, nil
}
