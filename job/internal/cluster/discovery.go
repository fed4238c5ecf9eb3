package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilversion "k8s.io/apimachinery/pkg/util/version"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/discovery"

	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// Resource is a kind as the server serves it.
type Resource struct {
	schema.GroupVersionKind
	Plural     string
	Namespaced bool
	Listable   bool
	// Coming marks a kind that a planned CRD will serve, and that the server does not know yet.
	Coming bool
}

// Resources that every server has, so that they can be read before discovery has answered.
var (
	Secrets    = wellKnown("v1", "Secret", "secrets")
	ConfigMaps = wellKnown("v1", "ConfigMap", "configmaps")
	Pods       = wellKnown("v1", "Pod", "pods")
	Events     = wellKnown("v1", "Event", "events")
	Leases     = wellKnown("coordination.k8s.io/v1", "Lease", "leases")
	Namespaces = Resource{
		GroupVersionKind: schema.FromAPIVersionAndKind("v1", "Namespace"), Plural: "namespaces", Listable: true,
	}
)

func wellKnown(apiVersion, kind, plural string) Resource {
	gvk := schema.FromAPIVersionAndKind(apiVersion, kind)
	return Resource{GroupVersionKind: gvk, Plural: plural, Namespaced: true, Listable: true}
}

// Path returns the URL path of an object or, without a name, of its collection.
func (r Resource) Path(namespace, name string) string {
	parts := []string{groupVersionPath(r.GroupVersion())}
	if r.Namespaced && namespace != "" {
		parts = append(parts, "namespaces", namespace)
	}
	return path.Join(append(parts, r.Plural, name)...)
}

// Ref returns the reference to an object of this kind.
func (r Resource) Ref(namespace, name string) snag.Ref {
	if !r.Namespaced {
		namespace = ""
	}
	return snag.Ref{APIVersion: r.GroupVersion().String(), Kind: r.Kind, Namespace: namespace, Name: name}
}

// CRD returns the reference to the definition that this kind has if it is a custom one.
func (r Resource) CRD() snag.Ref { return snag.CRDRef(r.Plural + "." + r.Group) }

// Rule returns the RBAC rule for verbs on this kind.
func (r Resource) Rule(namespace string, verbs ...string) snag.Rule {
	return snag.Rule{Namespace: r.Ref(namespace, "").Namespace, APIGroup: r.Group, Resource: r.Plural, Verbs: verbs}
}

// RuleOn returns the RBAC rule for verbs on one object of this kind.
func (r Resource) RuleOn(ref snag.Ref, verbs ...string) snag.Rule {
	rule := r.Rule(ref.Namespace, verbs...)
	if ref.Name != "" {
		rule.ResourceNames = []string{ref.Name}
	}
	return rule
}

func groupVersionPath(gv schema.GroupVersion) string {
	if gv.Group == "" {
		return "/api/" + gv.Version
	}
	return "/apis/" + gv.String()
}

// APIs is what a server serves. It is not changed once made.
type APIs struct {
	Version   version.Info
	resources map[schema.GroupVersionKind]Resource
	// capabilities is what templates see in .Capabilities.APIVersions.
	capabilities map[string]bool
	// unavailable are the APIs that are registered and did not answer.
	unavailable map[schema.GroupVersion]error
}

// Discover asks the server what it serves: in two requests where it has aggregated discovery.
func (c *Reader) Discover(ctx context.Context) (*APIs, error) {
	apis := &APIs{resources: map[schema.GroupVersionKind]Resource{}, capabilities: map[string]bool{}}
	var group errgroup.Group
	group.Go(func() error {
		reply, err := c.Read(ctx, "/version", nil)
		if err != nil {
			return err
		}
		return json.Unmarshal(reply.Body, &apis.Version)
	})
	group.Go(func() error {
		client, err := discovery.NewDiscoveryClientForConfig(c.ReadOnlyConfig(ctx, nil))
		if err != nil {
			return err
		}
		groups, lists, err := discovery.ServerGroupsAndResources(client)
		if partial, isPartial := errors.AsType[*discovery.ErrGroupDiscoveryFailed](err); isPartial {
			apis.unavailable = partial.Groups
		} else if err != nil {
			return err
		}
		for _, group := range groups {
			for _, served := range group.Versions {
				apis.capabilities[served.GroupVersion] = true
			}
		}
		for _, list := range lists {
			apis.addList(list)
		}
		return nil
	})
	if err := group.Wait(); err != nil {
		return nil, fmt.Errorf("the Kubernetes cluster is unreachable: %w", err)
	}
	return apis, nil
}

func (a *APIs) addList(list *metav1.APIResourceList) {
	for _, served := range list.APIResources {
		a.capabilities[list.GroupVersion+"/"+served.Kind] = true
		if !strings.Contains(served.Name, "/") {
			a.add(Resource{
				GroupVersionKind: schema.FromAPIVersionAndKind(list.GroupVersion, served.Kind),
				Plural:           served.Name, Namespaced: served.Namespaced, Listable: slices.Contains(served.Verbs, "list"),
			})
		}
	}
}

func (a *APIs) add(resource Resource) {
	a.resources[resource.GroupVersionKind] = resource
	a.capabilities[resource.GroupVersion().String()] = true
	a.capabilities[resource.GroupVersion().String()+"/"+resource.Kind] = true
}

// extended returns a copy with more kinds, or a itself if none is new, so that equal APIs compare equal.
func (a *APIs) extended(extend func(*APIs)) *APIs {
	more := *a
	more.resources, more.capabilities = maps.Clone(a.resources), maps.Clone(a.capabilities)
	extend(&more)
	if len(more.resources) == len(a.resources) {
		return a
	}
	return &more
}

// WithList adds what the server has said of one API version.
func (a *APIs) WithList(list *metav1.APIResourceList) *APIs {
	return a.extended(func(more *APIs) { more.addList(list) })
}

// WithComing adds the kinds of a CRD that the server does not serve yet.
func (a *APIs) WithComing(crd fields.Object) *APIs {
	return a.extended(func(more *APIs) {
		for _, resource := range ServedBy(crd) {
			if _, served := more.resources[resource.GroupVersionKind]; !served {
				resource.Coming = true
				more.add(resource)
			}
		}
	})
}

// Unavailable returns the API versions that are registered and did not answer.
func (a *APIs) Unavailable() []schema.GroupVersion { return slices.Collect(maps.Keys(a.unavailable)) }

// In returns the kinds of one API version.
func (a *APIs) In(gv schema.GroupVersion) []Resource {
	var kinds []Resource
	for gvk, resource := range a.resources {
		if gvk.GroupVersion() == gv {
			kinds = append(kinds, resource)
		}
	}
	return kinds
}

// Resource returns how a kind is served in that very version.
func (a *APIs) Resource(gvk schema.GroupVersionKind) (Resource, bool) {
	resource, served := a.resources[gvk]
	return resource, served
}

// Newest returns the most stable version in which a kind is served.
func (a *APIs) Newest(kind schema.GroupKind) (Resource, bool) {
	var newest Resource
	for gvk, resource := range a.resources {
		if gvk.GroupKind() != kind {
			continue
		}
		if newest.Kind == "" || version.CompareKubeAwareVersionStrings(gvk.Version, newest.Version) > 0 {
			newest = resource
		}
	}
	return newest, newest.Kind != ""
}

// Kinds returns every kind once, in its newest version.
func (a *APIs) Kinds() []Resource {
	var kinds []Resource
	for gvk, resource := range a.resources {
		if newest, _ := a.Newest(gvk.GroupKind()); newest.Version == gvk.Version {
			kinds = append(kinds, resource)
		}
	}
	slices.SortFunc(kinds, func(a, b Resource) int { return strings.Compare(a.String(), b.String()) })
	return kinds
}

// Capabilities returns the names that .Capabilities.APIVersions holds.
func (a *APIs) Capabilities() []string { return slices.Sorted(maps.Keys(a.capabilities)) }

// Before reports whether the server is older than 1.minor.
func (a *APIs) Before(minor uint) bool {
	own, err := utilversion.ParseGeneric(a.Version.GitVersion)
	return err == nil && own.LessThan(utilversion.MajorMinor(1, minor))
}

// ServedBy returns the kinds that a CRD serves.
func ServedBy(crd fields.Object) []Resource {
	var names []string
	for _, listed := range fields.At("spec", "versions").Items(crd) {
		if served, _ := fields.At("served").Get(listed); served == true {
			names = append(names, fields.At("name").Text(listed))
		}
	}
	if only := fields.At("spec", "version").Text(crd); len(names) == 0 && only != "" {
		names = []string{only}
	}
	var resources []Resource
	for _, name := range names {
		resources = append(resources, Resource{
			GroupVersionKind: KindOf(crd).WithVersion(name),
			Plural:           fields.At("spec", "names", "plural").Text(crd),
			Namespaced:       fields.At("spec", "scope").Text(crd) != "Cluster", Listable: true,
		})
	}
	return resources
}

// KindOf returns the kind that a CRD defines.
func KindOf(crd fields.Object) schema.GroupKind {
	group := fields.At("spec", "group").Text(crd)
	kind := fields.At("spec", "names", "kind").Text(crd)
	return schema.GroupKind{Group: group, Kind: kind}
}

// StorageVersion returns the version in which a CRD stores its resources.
func StorageVersion(crd fields.Object) string {
	for _, listed := range fields.At("spec", "versions").Items(crd) {
		if fields.At("storage").True(listed) {
			return fields.At("name").Text(listed)
		}
	}
	return ""
}

// AskGroup reads one API version directly. It returns nil if the server says that there is none.
// If discovery has listed the version, a 404 is not enough for that: the list of groups must have dropped it too.
func (c *Reader) AskGroup(ctx context.Context, gv schema.GroupVersion, listed bool) (*metav1.APIResourceList, error) {
	var err error
	for attempt := range webhookAttempts {
		if err := Sleep(ctx, firstPause*(1<<attempt-1)); err != nil {
			return nil, err
		}
		var body []byte
		if body, err = c.rest.Get().AbsPath(groupVersionPath(gv)).MaxRetries(0).Do(ctx).Raw(); err == nil {
			list := &metav1.APIResourceList{}
			return list, json.Unmarshal(body, list)
		}
		if apierrors.IsNotFound(err) && (!listed || c.delisted(ctx, gv)) {
			return nil, nil //nolint:nilnil // no list and no error is the answer "not served"
		}
	}
	return nil, fmt.Errorf("the API %s is registered but unavailable, which is not the same as removed: %w", gv, err)
}

// delisted reports whether the server's list of groups now lacks the version.
func (c *Reader) delisted(ctx context.Context, gv schema.GroupVersion) bool {
	var groups metav1.APIGroupList
	reply, err := c.Read(ctx, "/apis", nil)
	if err != nil || json.Unmarshal(reply.Body, &groups) != nil {
		return false
	}
	if gv.Group == "" {
		return false // the core group is never in that list
	}
	return !slices.Contains(metav1.ExtractGroupVersions(&groups), gv.String())
}
