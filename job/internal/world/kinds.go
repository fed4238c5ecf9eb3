package world

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// APIs returns what the server serves, with the planned CRDs.
func (w *World) APIs() (*cluster.APIs, error) {
	return w.extendAPIs(func(apis *cluster.APIs) *cluster.APIs { return apis })
}

func (w *World) extendAPIs(extend func(*cluster.APIs) *cluster.APIs) (*cluster.APIs, error) {
	discovered, err := w.discover()
	if err != nil {
		return nil, err
	}
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if w.apis == nil {
		w.apis = discovered
	}
	w.apis = extend(w.apis)
	return w.apis, nil
}

// Before reports whether the server is known to be older than Kubernetes 1.minor.
func (w *World) Before(minor uint) bool {
	apis, err := w.APIs()
	return err == nil && apis.Before(minor)
}

// Expect adds the kinds of a CRD that is yet to be created or updated.
func (w *World) Expect(crd fields.Object) error {
	_, err := w.extendAPIs(func(apis *cluster.APIs) *cluster.APIs { return apis.WithComing(crd) })
	return err
}

// Resolve returns how a kind is served. It says "not served" only when the server has confirmed that directly,
// since discovery may be partial or lag behind.
func (w *World) Resolve(ctx context.Context, gvk schema.GroupVersionKind) (cluster.Resource, bool, error) {
	for _, resource := range []cluster.Resource{cluster.Secrets, cluster.ConfigMaps, cluster.Namespaces} {
		if resource.GroupVersionKind == gvk {
			return resource, true, nil
		}
	}
	apis, err := w.APIs()
	if err != nil {
		return cluster.Resource{}, false, err
	}
	w.mutex.Lock()
	confirmed := w.unserved[gvk]
	w.mutex.Unlock()
	if resource, served := apis.Resource(gvk); served || confirmed || gvk.Version == "" {
		return resource, served, nil
	}

	registered := slices.Contains(apis.Unavailable(), gvk.GroupVersion())
	list, err := w.reader.AskGroup(ctx, gvk.GroupVersion(), registered)
	if err == nil && list != nil {
		apis, err = w.extendAPIs(func(apis *cluster.APIs) *cluster.APIs { return apis.WithList(list) })
	}
	if err != nil {
		return cluster.Resource{}, false, err
	}
	resource, served := apis.Resource(gvk)
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.unserved[gvk] = !served
	return resource, served, nil
}

// Successor returns the newest version in which the kind is served. It asks for the group anew in case discovery
// was partial.
func (w *World) Successor(ctx context.Context, kind schema.GroupKind) (cluster.Resource, bool, error) {
	apis, err := w.APIs()
	if err != nil {
		return cluster.Resource{}, false, err
	}
	if resource, served := apis.Newest(kind); served {
		return resource, true, nil
	}
	for _, gv := range apis.Unavailable() {
		if gv.Group != kind.Group {
			continue
		}
		if resource, served, err := w.Resolve(ctx, gv.WithKind(kind.Kind)); served || err != nil {
			return resource, served, err
		}
	}
	return w.Resolve(ctx, kind.WithVersion("v1"))
}

// ResourceOf returns how the object's kind is served, or an error if it is not.
func (w *World) ResourceOf(ctx context.Context, ref snag.Ref) (cluster.Resource, error) {
	resource, served, err := w.Resolve(ctx, ref.GVK())
	if err == nil && !served {
		err = fmt.Errorf("%s: the server does not serve %s", ref, ref.APIVersion)
	}
	return resource, err
}

// anyVersion returns how a kind is served, in the given version or else in another.
func (w *World) anyVersion(ctx context.Context, gvk schema.GroupVersionKind) (cluster.Resource, bool, error) {
	if resource, served, err := w.Resolve(ctx, gvk); err == nil && served {
		return resource, true, nil
	}
	return w.Successor(ctx, gvk.GroupKind())
}
