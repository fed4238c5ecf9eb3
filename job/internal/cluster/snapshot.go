package cluster

import (
	"context"
	"fmt"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// Snapshot is the cluster as one plan sees it: each object read once, with the planned repairs laid over it.
// The objects that it returns are shared: copy before changing one.
type Snapshot struct {
	*Client

	discover func() (*APIs, error)

	mutex sync.Mutex
	// apis is the discovery with what has been learnt or planned since.
	apis      *APIs
	removed   map[schema.GroupVersionKind]bool
	stored    map[snag.Ref]func() (fields.Object, error)
	planned   map[snag.Key]fields.Object // nil for a deleted object
	redefined map[snag.Key]bool
}

// NewSnapshot starts an empty snapshot. Discovery runs in the background.
func NewSnapshot(ctx context.Context, client *Client) *Snapshot {
	discover := sync.OnceValues(func() (*APIs, error) { return client.Discover(ctx) })
	go discover() //nolint:errcheck // whoever needs the result gets the error
	return newSnapshot(client, discover)
}

// Fork returns an empty snapshot that shares this one's discovery.
func (s *Snapshot) Fork() *Snapshot { return newSnapshot(s.Client, s.discover) }

func newSnapshot(client *Client, discover func() (*APIs, error)) *Snapshot {
	return &Snapshot{
		Client: client, discover: discover, removed: map[schema.GroupVersionKind]bool{}, redefined: map[snag.Key]bool{},
		stored: map[snag.Ref]func() (fields.Object, error){}, planned: map[snag.Key]fields.Object{},
	}
}

// APIs returns what the server serves, with the planned CRDs.
func (s *Snapshot) APIs() (*APIs, error) {
	discovered, err := s.discover()
	if err != nil {
		return nil, err
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.apis == nil {
		s.apis = discovered
	}
	return s.apis, nil
}

func (s *Snapshot) extendAPIs(extend func(*APIs)) error {
	if _, err := s.APIs(); err != nil {
		return err
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	extended := s.apis.clone()
	extend(extended)
	if len(extended.resources) > len(s.apis.resources) {
		s.apis = extended
	}
	return nil
}

// Expect adds the kinds of a CRD that is yet to be created or updated.
func (s *Snapshot) Expect(crd fields.Object) error {
	return s.extendAPIs(func(apis *APIs) {
		for _, resource := range ServedBy(crd) {
			if _, served := apis.resources[resource.GroupVersionKind]; !served {
				resource.Coming = true
				apis.add(resource)
			}
		}
	})
}

// Resolve returns how a kind is served. It says "not served" only when the server has confirmed that directly,
// since discovery may be partial or lag behind.
func (s *Snapshot) Resolve(ctx context.Context, gvk schema.GroupVersionKind) (Resource, bool, error) {
	for _, resource := range []Resource{Secrets, ConfigMaps, Namespaces} {
		if resource.GroupVersionKind == gvk {
			return resource, true, nil
		}
	}
	apis, err := s.APIs()
	if err != nil {
		return Resource{}, false, err
	}
	s.mutex.Lock()
	removed := s.removed[gvk]
	s.mutex.Unlock()
	if resource, served := apis.Resource(gvk); served || removed || gvk.Version == "" {
		return resource, served, nil
	}
	list, err := s.askGroup(ctx, gvk.GroupVersion(), apis.unavailable[gvk.GroupVersion()] != nil)
	if err != nil {
		return Resource{}, false, err
	}
	if list != nil {
		if err := s.extendAPIs(func(apis *APIs) { apis.addList(list) }); err != nil {
			return Resource{}, false, err
		}
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	resource, served := s.apis.Resource(gvk)
	s.removed[gvk] = !served
	return resource, served, nil
}

// Successor returns the newest version in which the kind is served, asking for the group anew in case discovery was partial.
func (s *Snapshot) Successor(ctx context.Context, kind schema.GroupKind) (Resource, bool, error) {
	apis, err := s.APIs()
	if err != nil {
		return Resource{}, false, err
	}
	if resource, served := apis.Newest(kind); served {
		return resource, true, nil
	}
	for gv := range apis.unavailable {
		if gv.Group == kind.Group {
			if resource, served, err := s.Resolve(ctx, gv.WithKind(kind.Kind)); served || err != nil {
				return resource, served, err
			}
		}
	}
	return s.Resolve(ctx, kind.WithVersion("v1"))
}

// ResourceOf returns how the object's kind is served, or an error if it is not.
func (s *Snapshot) ResourceOf(ctx context.Context, ref snag.Ref) (Resource, error) {
	resource, served, err := s.Resolve(ctx, ref.GVK())
	if err == nil && !served {
		err = fmt.Errorf("%s: the server does not serve %s", ref, ref.APIVersion)
	}
	return resource, err
}

// Stored returns the object as the server held it when first asked, or nil.
func (s *Snapshot) Stored(ctx context.Context, ref snag.Ref) (fields.Object, error) {
	s.mutex.Lock()
	read, known := s.stored[ref]
	if !known {
		read = sync.OnceValues(func() (fields.Object, error) { return s.Fresh(ctx, ref) })
		s.stored[ref] = read
	}
	s.mutex.Unlock()
	return read()
}

// Fresh reads the object from the server, past the snapshot. It returns nil if there is none.
func (s *Snapshot) Fresh(ctx context.Context, ref snag.Ref) (fields.Object, error) {
	resource, served, err := s.Resolve(ctx, ref.GVK())
	if err != nil || !served || resource.Coming || !Addressable(ref.Name) {
		return nil, err
	}
	return s.Get(ctx, resource, ref.Namespace, ref.Name)
}

// Object returns the object as it will be after the planned repairs, or nil.
func (s *Snapshot) Object(ctx context.Context, ref snag.Ref) (fields.Object, error) {
	if obj, planned := s.Planned(ref.Key()); planned {
		return obj, nil
	}
	return s.Stored(ctx, ref)
}

// Planned returns what the plan makes of an object, and whether it touches it at all.
func (s *Snapshot) Planned(key snag.Key) (fields.Object, bool) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	obj, planned := s.planned[key]
	return obj, planned
}

// Touched returns the keys of the objects that the plan changes.
func (s *Snapshot) Touched() []snag.Key {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	keys := make([]snag.Key, 0, len(s.planned))
	for key := range s.planned {
		keys = append(keys, key)
	}
	return keys
}

// Simulate lays a step over the snapshot.
func (s *Snapshot) Simulate(ctx context.Context, step snag.Step) error {
	if step.Op == snag.OpAwaitOwner || step.Dependent {
		return nil
	}
	current, err := s.Object(ctx, step.Object)
	if err != nil {
		return err
	}
	next := Advance(current, step)
	s.mutex.Lock()
	s.planned[step.Object.Key()] = next
	s.mutex.Unlock()
	if step.Object.Is(snag.CRD) && next != nil && !fields.At("spec").Same(current, next) {
		return s.Redefine(next)
	}
	return nil
}

// Redefine notes that a CRD will be as given by the time of the upgrade.
func (s *Snapshot) Redefine(crd fields.Object) error {
	s.mutex.Lock()
	s.redefined[snag.RefOf(crd).Key()] = true
	s.mutex.Unlock()
	return s.Expect(crd)
}

// Redefines reports whether a CRD will change, so that the server's verdicts on its resources do not hold.
func (s *Snapshot) Redefines(crd snag.Key) bool {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.redefined[crd]
}

// Advance returns what a step makes of an object, short of the server's defaults.
func Advance(current fields.Object, step snag.Step) fields.Object {
	switch {
	case step.Op == snag.OpDelete:
		return nil
	case step.Op == snag.OpCreate || step.Op == snag.OpApply && current == nil:
		return fields.ForCreate(step.After)
	case current == nil:
		return nil
	}
	next := current.DeepCopy()
	switch {
	case step.Op == snag.OpApply:
		fields.At("spec").Copy(step.After, next) // only CRDs are applied over an existing object
	case step.Op == snag.OpRewrite:
		next.SetManagedFields(fields.Retire(current, step.Retired))
	case step.Op == snag.OpOwn && step.Before == nil:
		next.SetManagedFields(step.After.GetManagedFields())
	case step.Op == snag.OpOwn:
		fields.Reown(next, step.Before, step.After)
	default:
		for _, path := range fields.Differing(step.Before, step.After) {
			path.Copy(step.After, next)
		}
	}
	return next
}
