package world

import (
	"context"
	"encoding/json"
	"net/http"
	"regexp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// apiPath matches the group, version, namespace, resource and name at the end of a URL path.
var apiPath = regexp.MustCompile(`/(?:api|apis/([^/]+))/(v[^/]*)(?:(?:/namespaces/([^/]+))?/([^/]+)(?:/([^/]+))?)?$`)

// LookupConfig returns the connection for Helm's lookup function, through which templates see the planned repairs.
func (w *World) LookupConfig(ctx context.Context) *rest.Config {
	return w.reader.ReadOnlyConfig(ctx, func(request *http.Request) *http.Response { return w.answer(ctx, request) })
}

// LookupTarget returns what a request of the lookup function reads. The reference has no name for a list, and only an
// API version for the request that asks which kinds that has.
func (w *World) LookupTarget(request *http.Request) (snag.Ref, bool) {
	match := apiPath.FindStringSubmatch(request.URL.Path)
	apis, err := w.APIs()
	if match == nil || err != nil {
		return snag.Ref{}, false
	}
	gv := schema.GroupVersion{Group: match[1], Version: match[2]}
	for _, resource := range apis.In(gv) {
		if resource.Plural == match[4] {
			return resource.Ref(match[3], match[5]), true
		}
	}
	if match[4] != "" {
		return snag.Ref{}, false
	}
	return snag.Ref{APIVersion: gv.String()}, true
}

// answer returns nil for what only the server can answer, and for a read that fails: the server then says why.
func (w *World) answer(ctx context.Context, request *http.Request) *http.Response {
	match := apiPath.FindStringSubmatch(request.URL.Path)
	apis, err := w.APIs()
	if match == nil || err != nil {
		return nil
	}
	gv := schema.GroupVersion{Group: match[1], Version: match[2]}
	namespace, plural, name := match[3], match[4], match[5]
	if plural == "" {
		return answerKinds(request, gv, apis.In(gv))
	}
	for _, resource := range apis.In(gv) {
		if resource.Plural != plural {
			continue
		}
		w.noteLookup(resource.Ref(namespace, name).Key())
		switch {
		case name == "":
			return w.answerList(ctx, request, cluster.Query{Resource: resource, Namespace: namespace})
		case resource.Namespaced == (namespace != ""):
			if obj, err := w.Object(ctx, resource.Ref(namespace, name)); err == nil {
				return cluster.ObjectResponse(request, obj)
			}
		}
	}
	return nil
}

func (w *World) noteLookup(key snag.Key) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.lookedUp[key] = true
}

// LookedUp reports whether a template has read the object, by its name or in a list.
func (w *World) LookedUp(key snag.Key) bool {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	inNamespace, anywhere := snag.Key{GroupKind: key.GroupKind, Namespace: key.Namespace}, snag.Key{GroupKind: key.GroupKind}
	return w.lookedUp[key] || w.lookedUp[inNamespace] || w.lookedUp[anywhere]
}

func (w *World) answerList(ctx context.Context, request *http.Request, query cluster.Query) *http.Response {
	if len(w.touchedBy(query)) == 0 {
		return nil // the server's own answer is right
	}
	items, err := w.List(ctx, query)
	if err != nil {
		return nil
	}
	var list unstructured.UnstructuredList
	list.SetGroupVersionKind(query.Resource.GroupVersion().WithKind(query.Resource.Kind + "List"))
	for _, item := range items {
		list.Items = append(list.Items, *item)
	}
	body, _ := list.MarshalJSON() // it was decoded from JSON
	return cluster.Response(request, http.StatusOK, body)
}

func answerKinds(request *http.Request, gv schema.GroupVersion, kinds []cluster.Resource) *http.Response {
	if len(kinds) == 0 {
		return nil
	}
	list := metav1.APIResourceList{GroupVersion: gv.String()}
	list.APIVersion, list.Kind = "v1", "APIResourceList"
	for _, kind := range kinds {
		served := metav1.APIResource{Name: kind.Plural, Kind: kind.Kind, Namespaced: kind.Namespaced}
		list.APIResources = append(list.APIResources, served)
	}
	body, _ := json.Marshal(list) // a plain struct always encodes
	return cluster.Response(request, http.StatusOK, body)
}
