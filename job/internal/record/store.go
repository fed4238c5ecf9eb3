package record

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/world"
)

// mostLoaded bounds how far back a run of failed revisions is read.
const mostLoaded = 25

// Driver returns the kind in which a Helm storage driver keeps its records.
func Driver(name string) (cluster.Resource, error) {
	switch strings.ToLower(strings.TrimSpace(name)) {
	case "", "secret", "secrets":
		return cluster.Secrets, nil
	case "configmap", "configmaps":
		return cluster.ConfigMaps, nil
	default:
		return cluster.Resource{}, snag.Invalidf("HELM_DRIVER=%s is not supported: "+
			"unsnag reads release records only from Secrets and ConfigMaps", name)
	}
}

// Store reads one release's records through a world, so that it sees planned repairs.
type Store struct {
	Resource cluster.Resource
	Release  snag.Release
	// Operation decides which records matter, and which of them is the baseline.
	Operation snag.Operation

	target   int
	world    *world.World
	listed   map[string]fields.Object
	complete bool
	decoded  sync.Map // object to *Record
}

// NewStore prepares to read a release's records.
func NewStore(view *world.World, driver cluster.Resource, release snag.Release) *Store {
	return &Store{Resource: driver, Release: release, world: view}
}

// OtherDriver returns the store in which the other storage driver would keep this release.
func (s *Store) OtherDriver() *Store {
	if s.Resource == cluster.Secrets {
		return NewStore(s.world, cluster.ConfigMaps, s.Release)
	}
	return NewStore(s.world, cluster.Secrets, s.Release)
}

// Listed tells the store all of the release's records, for a caller that has listed them already.
func (s *Store) Listed(items []fields.Object) {
	s.listed, s.complete = map[string]fields.Object{}, true
	s.note(items)
}

// Labelled selects the metadata of the records that Helm sees.
func Labelled(driver cluster.Resource, release snag.Release) cluster.Query {
	selector := "owner=helm,name=" + release.Name
	return cluster.Query{Resource: driver, Namespace: release.StorageNamespace, Labels: selector, MetadataOnly: true}
}

// All selects the metadata of every object that may be a record, whatever its labels.
func All(driver cluster.Resource, namespace string) cluster.Query {
	query := cluster.Query{Resource: driver, Namespace: namespace, MetadataOnly: true}
	if driver == cluster.Secrets {
		query.Fields = "type=" + SecretType
	}
	return query
}

// Versions returns the resourceVersion of each record that Helm sees, as first listed. It is nil if none was asked for.
func (s *Store) Versions() map[string]string {
	if s.listed == nil {
		return nil
	}
	versions := map[string]string{}
	for name, item := range s.listed {
		if s.labelled(item) {
			versions[name] = item.GetResourceVersion()
		}
	}
	return versions
}

func (s *Store) labelled(item fields.Object) bool { return Belongs(item, s.Release.Name) }

// Belongs reports whether Helm takes the object for a record of the release.
func Belongs(obj fields.Object, release string) bool {
	return labelsPath.Child("owner").Text(obj) == "helm" && labelsPath.Child("name").Text(obj) == release
}

func (s *Store) note(items []fields.Object) {
	for _, item := range items {
		if s.listed[item.GetName()] != nil {
			continue
		}
		if release, _ := ParseName(item.GetName()); release == s.Release.Name || s.labelled(item) {
			s.listed[item.GetName()] = item
		}
	}
}

func (s *Store) list(ctx context.Context, query cluster.Query) error {
	return s.world.StoredPages(ctx, query, func(items []fields.Object) error {
		s.note(items)
		return nil
	})
}

// History returns the records as they will be after the planned repairs.
func (s *Store) History(ctx context.Context) (*History, error) {
	if s.listed == nil {
		s.listed = map[string]fields.Object{}
		if err := s.list(ctx, Labelled(s.Resource, s.Release)); err != nil {
			return nil, err
		}
	}
	history := s.assemble()
	var hidden fields.Object
	var group errgroup.Group
	if !s.complete {
		next := s.Resource.Ref(s.Release.StorageNamespace, Name(s.Release.Name, history.NextRevision()))
		group.Go(func() (err error) {
			hidden, err = s.world.Stored(ctx, next)
			return err
		})
	}
	group.Go(func() error { return s.loadRelevant(ctx, history) })
	if err := group.Wait(); err != nil {
		return nil, err
	}
	// Records that lost their labels are found only by listing the whole namespace, which a healthy upgrade is spared.
	last := history.Last()
	looksHealthy := hidden == nil && last != nil && last.Status() == Deployed
	if !s.complete && (!looksHealthy || s.Operation.FromRecord()) {
		s.complete = true
		if hidden != nil {
			s.note([]fields.Object{hidden})
		}
		if err := s.list(ctx, All(s.Resource, s.Release.StorageNamespace)); err != nil {
			return nil, err
		}
		return s.History(ctx)
	}
	return history, nil
}

func (s *Store) assemble() *History {
	objects := map[string]fields.Object{}
	for name, item := range s.listed {
		objects[name] = item
	}
	for _, key := range s.world.Touched() {
		if key.GroupKind != s.Resource.GroupKind() || key.Namespace != s.Release.StorageNamespace {
			continue
		}
		if release, _ := ParseName(key.Name); release == s.Release.Name || objects[key.Name] != nil {
			objects[key.Name], _ = s.world.Planned(key)
		}
	}
	history := &History{operation: s.Operation, target: s.target}
	for name, obj := range objects {
		switch release, revision := ParseName(name); {
		case obj == nil:
		case release == s.Release.Name:
			history.Records = append(history.Records, &Record{Object: obj, Revision: revision})
		case s.labelled(obj):
			history.Copies = append(history.Copies, &Record{Object: obj})
		}
	}
	slices.SortFunc(history.Records, func(a, b *Record) int { return a.Revision - b.Revision })
	return history
}

// loadRelevant reads the newest records down to the last good one, and those that their labels or names make Helm
// look at.
func (s *Store) loadRelevant(ctx context.Context, history *History) error {
	var group errgroup.Group
	group.SetLimit(cluster.Parallel)
	byName := history.LastByName()
	for at, record := range history.Records {
		isNewest := at == len(history.Records)-1
		status := record.Label("status")
		labelsMatter := status == Deployed || !s.labelled(record.Object)
		nameMatters := record == byName && status != Superseded
		// An uninstall would leave behind a record that Helm cannot read.
		isPurged := s.Operation == snag.Uninstalling && len(history.Records)-at <= mostLoaded
		operationNeeds := isPurged || record.Revision == s.target
		anyOperationNeeds := isNewest || labelsMatter || nameMatters
		if anyOperationNeeds || operationNeeds {
			group.Go(func() error { return s.Load(ctx, record) })
		}
	}
	if err := group.Wait(); err != nil {
		return err
	}
	for at, record := range slices.Backward(history.Records) {
		if len(history.Records)-at > mostLoaded {
			break
		}
		if err := s.Load(ctx, record); err != nil || endsSearch(record) {
			return err
		}
	}
	return nil
}

// Load reads and decodes a record of the history, if that has not been done.
func (s *Store) Load(ctx context.Context, record *Record) error {
	if record.Loaded {
		return nil
	}
	obj, err := s.world.Object(ctx, record.Ref())
	if err != nil {
		return err
	}
	if obj == nil {
		return snag.Busyf("%s was deleted while it was being read: something else is at work on the release", record.Ref())
	}
	known, _ := s.decoded.Load(obj)
	loaded, found := known.(*Record)
	if !found {
		loaded = &Record{Object: obj, Revision: record.Revision, Loaded: true}
		if loaded.Payload, loaded.Damage = Decode(text(obj)); errors.Is(loaded.Damage, ErrTooLarge) {
			return fmt.Errorf("%s: %w", record.Ref(), loaded.Damage)
		}
		// A record with a single writer is in Helm's own encoding, so a healthy release is spared a second decoding.
		if loaded.Damage == nil && len(obj.GetManagedFields()) != 1 && !helmReads(loaded.Payload.raw) {
			loaded.Damage = errUnreadable
		}
		s.decoded.Store(obj, loaded)
	}
	*record = *loaded
	return nil
}
