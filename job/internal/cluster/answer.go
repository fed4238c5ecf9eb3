package cluster

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"regexp"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/unsnag/unsnag/job/internal/fields"
)

// apiPath matches the group, version, namespace, resource and name at the end of a URL path.
var apiPath = regexp.MustCompile(`/(?:api|apis/([^/]+))/(v[^/]*)(?:(?:/namespaces/([^/]+))?/([^/]+)(?:/([^/]+))?)?$`)

// Answer replies to a read by Helm's lookup function from the snapshot, so that templates see the planned repairs.
// It returns nil for what only the server can answer.
func (s *Snapshot) Answer(ctx context.Context, request *http.Request) *http.Response {
	match := apiPath.FindStringSubmatch(request.URL.Path)
	apis, err := s.APIs()
	if match == nil || err != nil {
		return nil
	}
	gv, namespace, plural, name := schema.GroupVersion{Group: match[1], Version: match[2]}, match[3], match[4], match[5]
	list := metav1.APIResourceList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "APIResourceList"}, GroupVersion: gv.String()}
	for gvk, resource := range apis.resources {
		if gvk.GroupVersion() != gv {
			continue
		}
		if resource.Plural == plural && name != "" && resource.Namespaced == (namespace != "") {
			obj, err := s.Object(ctx, resource.Ref(namespace, name))
			if err != nil {
				return nil
			}
			return ObjectResponse(request, obj)
		}
		list.APIResources = append(list.APIResources, metav1.APIResource{Name: resource.Plural, Kind: gvk.Kind, Namespaced: resource.Namespaced})
	}
	if plural != "" || len(list.APIResources) == 0 {
		return nil
	}
	body, _ := json.Marshal(list) // a plain struct always encodes
	return Response(request, http.StatusOK, body)
}

// ObjectResponse returns the server's reply to a GET of the object, which may be nil.
func ObjectResponse(request *http.Request, obj fields.Object) *http.Response {
	if obj == nil {
		status := apierrors.NewNotFound(schema.GroupResource{}, request.URL.Path).Status()
		status.APIVersion, status.Kind = "v1", "Status"
		body, _ := json.Marshal(status) // a plain struct always encodes
		return Response(request, http.StatusNotFound, body)
	}
	body, _ := json.Marshal(obj.Object) // it was decoded from JSON
	return Response(request, http.StatusOK, body)
}

// Response returns a JSON reply made without a server.
func Response(request *http.Request, code int, body []byte) *http.Response {
	return &http.Response{
		StatusCode: code, Request: request, Header: http.Header{"Content-Type": {"application/json"}},
		Body: io.NopCloser(bytes.NewReader(body)),
	}
}
