package scene

import (
	"bytes"
	"slices"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
)

// knownKinds remembers the resource behind each bare kind, by plane and version.
var knownKinds sync.Map

// resolve returns the client and the name for a reference, waiting for a kind whose CRD is new.
// A bare kind, without a name, serves for lists.
func (s *Scene) resolve(ref string) (client dynamic.ResourceInterface, name string) {
	s.T.Helper()
	s.Expect(That("the server has the kind of "+ref, func() bool {
		client, name = s.lookUp(ref)
		return client != nil
	}))
	return client, name
}

// lookUp is like resolve, but returns no client for a kind that is not served now.
func (s *Scene) lookUp(ref string) (dynamic.ResourceInterface, string) {
	s.T.Helper()
	qualified, name, _ := strings.Cut(s.Expand(ref), "/")
	kind := schema.ParseGroupKind(qualified)
	if kind.Group == "" {
		key := [3]string{s.Plane.Dir, s.Plane.Version, kind.Kind}
		cached, _ := knownKinds.Load(key)
		resource, known := cached.(metav1.APIResource)
		if !known {
			resource = s.preferred(kind.Kind)
			knownKinds.Store(key, resource)
		}
		return s.clientFor(resource, ""), name
	}
	// Tests change the versions of their CRDs, so these are looked up each time.
	var group metav1.APIGroup
	err := s.Client.Discovery().RESTClient().Get().AbsPath("/apis", kind.Group).Do(s.T.Context()).Into(&group)
	if !apierrors.IsNotFound(err) {
		s.Must(err)
	}
	for _, version := range group.Versions {
		if resource, ok := s.find(version.GroupVersion, kind.Kind); ok {
			return s.clientFor(resource, ""), name
		}
	}
	return nil, name
}

func (s *Scene) find(apiVersion, kind string) (metav1.APIResource, bool) {
	s.T.Helper()
	list, err := s.Client.Discovery().ServerResourcesForGroupVersion(apiVersion)
	if apierrors.IsNotFound(err) {
		return metav1.APIResource{}, false
	}
	s.Must(err)
	return findKind(list, kind)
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
		resource, ok = s.find(apiVersion, kind)
		return ok
	}))
	return resource
}

// Published claims that the OpenAPI document, against which Helm checks a chart on an old server, has an API group.
func (s *Scene) Published(group string) Claim {
	return That("the OpenAPI document has "+group, func() bool {
		document, err := s.Client.Discovery().RESTClient().Get().AbsPath("/openapi/v2").DoRaw(s.T.Context())
		s.Must(err)
		return bytes.Contains(document, []byte(`"group":"`+s.Expand(group)+`"`))
	})
}

// Unserved claims that discovery no longer lists an API version.
func (s *Scene) Unserved(apiVersion string) Claim {
	return That(apiVersion+" is not served", func() bool {
		groups, err := s.Client.Discovery().ServerGroups()
		s.Must(err)
		return !slices.Contains(metav1.ExtractGroupVersions(groups), s.Expand(apiVersion))
	})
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
