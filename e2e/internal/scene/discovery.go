package scene

import (
	"slices"
	"strings"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
)

// knownKinds remembers the resource behind each bare kind, by plane and version.
var knownKinds sync.Map

// resolve returns the client and the name for a reference. A bare kind, without a name, serves for lists.
func (s *Scene) resolve(ref string) (dynamic.ResourceInterface, string) {
	s.T.Helper()
	qualified, name, _ := strings.Cut(s.Expand(ref), "/")
	kind := schema.ParseGroupKind(qualified)
	if kind.Group != "" {
		// Tests change the versions of their CRDs, so these are looked up each time.
		var group metav1.APIGroup
		s.Must(s.Client.Discovery().RESTClient().Get().AbsPath("/apis", kind.Group).Do(s.T.Context()).Into(&group))
		return s.clientFor(s.served(group.PreferredVersion.GroupVersion, kind.Kind), ""), name
	}
	key := [3]string{s.Plane.Dir, s.Plane.Version, kind.Kind}
	cached, _ := knownKinds.Load(key)
	resource, known := cached.(metav1.APIResource)
	if !known {
		resource = s.preferred(kind.Kind)
		knownKinds.Store(key, resource)
	}
	return s.clientFor(resource, ""), name
}

func (s *Scene) preferred(kind string) metav1.APIResource {
	s.T.Helper()
	lists, err := s.Client.Discovery().ServerPreferredResources()
	if !discovery.IsGroupDiscoveryFailedError(err) {
		s.Must(err)
	}
	for _, list := range lists {
		if resource, ok := findKind(list, kind); ok {
			return resource
		}
	}
	s.T.Fatalf("the server has no kind %s", kind)
	return metav1.APIResource{}
}

// served waits for the kind, whose CRD may be new.
func (s *Scene) served(apiVersion, kind string) (resource metav1.APIResource) {
	s.T.Helper()
	s.Expect(That(apiVersion+" serves "+kind, func() (ok bool) {
		if list, err := s.Client.Discovery().ServerResourcesForGroupVersion(apiVersion); err == nil {
			resource, ok = findKind(list, kind)
		}
		return ok
	}))
	return resource
}

func findKind(list *metav1.APIResourceList, kind string) (metav1.APIResource, bool) {
	i := slices.IndexFunc(list.APIResources, func(r metav1.APIResource) bool { return r.Kind == kind && !strings.Contains(r.Name, "/") })
	if i < 0 {
		return metav1.APIResource{}, false
	}
	resource, gvk := list.APIResources[i], schema.FromAPIVersionAndKind(list.GroupVersion, kind)
	resource.Group, resource.Version = gvk.Group, gvk.Version
	return resource, true
}

func (s *Scene) clientFor(resource metav1.APIResource, namespace string) dynamic.ResourceInterface {
	client := s.Dynamic.Resource(schema.GroupVersionResource{Group: resource.Group, Version: resource.Version, Resource: resource.Name})
	if !resource.Namespaced {
		return client
	}
	if namespace == "" {
		namespace = s.Namespace
	}
	return client.Namespace(namespace)
}
