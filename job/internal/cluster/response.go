package cluster

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/unsnag/unsnag/job/internal/fields"
)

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
