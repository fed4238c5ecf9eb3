package rehearsal

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/cli-runtime/pkg/resource"
	"k8s.io/client-go/rest"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/pick"
)

// recorder is the transport over which Helm applies one object. It is connected to nothing, so no request can reach
// the cluster through it.
type recorder struct {
	change *Change
	// live is what Helm reads. Only Helm's conversion of its own field manager changes it.
	live fields.Object
	// shown says how much of live Helm needs: decoding is most of its work on an unchanged object.
	shown detail
	// settled are the top-level fields that Helm need not see, since no patch can come of them.
	settled []string
	answer  []byte
	write   *cluster.Request
}

type detail int

const (
	identity detail = iota // for a server-side apply, which only asks whether the object exists
	content                // for a client-side patch
	metadata               // for the conversion of managed fields
)

func (t *recorder) RoundTrip(request *http.Request) (*http.Response, error) {
	var body []byte
	if request.Body != nil {
		var err error
		if body, err = io.ReadAll(request.Body); err != nil {
			return nil, err
		}
	}
	contentType := request.Header.Get("Content-Type")
	isWrite := slices.Contains([]string{http.MethodPost, http.MethodPut, http.MethodPatch}, request.Method)
	switch {
	case request.Method == http.MethodGet:
		return t.read(request)
	case contentType == string(types.JSONPatchType):
		if err := t.convertManager(body); err != nil {
			return nil, err
		}
		return t.read(request)
	case t.write == nil && isWrite:
		t.write = &cluster.Request{
			Method: request.Method, Path: request.URL.Path, Query: request.URL.Query(),
			ContentType: contentType, Body: body,
		}
		return cluster.ObjectResponse(request, fields.Stub(t.change.Target)), nil
	default:
		return nil, fmt.Errorf("refusing to rehearse %s %s", request.Method, request.URL.Path)
	}
}

func (t *recorder) read(request *http.Request) (*http.Response, error) {
	if t.live == nil {
		return cluster.ObjectResponse(request, nil), nil
	}
	if t.answer == nil {
		var shown fields.Object
		switch t.shown {
		case identity:
			shown = fields.Stub(t.live)
		case content:
			shown = withoutManagedFields(without(t.live, t.settled))
		case metadata:
			shown = fields.MetadataOf(t.live)
		}
		var err error
		if t.answer, err = json.Marshal(shown.Object); err != nil {
			return nil, err
		}
	}
	return cluster.Response(request, http.StatusOK, t.answer), nil
}

// settledFields returns the bulky fields that the baseline, the chart and the live object agree on. The spec of a
// built-in kind is never among them: a strategic merge can fail on a list even if nothing in it changes.
func settledFields(base, target, live fields.Object) []string {
	if base == nil || live == nil {
		return nil
	}
	bulky := []string{"spec"}
	if fields.BuiltIn(target.GroupVersionKind()) {
		bulky = []string{"data", "binaryData"}
	}
	return pick.Where(bulky, func(name string) bool {
		field := fields.At(name)
		return field.Has(target) && field.Same(base, target) && field.Same(target, live)
	})
}

// without returns an object that lacks the top-level fields, and shares the rest with obj.
func without(obj fields.Object, names []string) fields.Object {
	if len(names) == 0 {
		return obj
	}
	rest := maps.Clone(obj.Object)
	for _, name := range names {
		delete(rest, name)
	}
	return &unstructured.Unstructured{Object: rest}
}

func withoutManagedFields(obj fields.Object) fields.Object {
	whole, head := maps.Clone(obj.Object), maps.Clone(fields.At("metadata").Map(obj))
	delete(head, "managedFields")
	whole["metadata"] = head
	return &unstructured.Unstructured{Object: whole}
}

// convertManager takes the patch with which Helm 4 turns its Update entry into an Apply entry, and applies it to the
// recorder's own copy of the object.
func (t *recorder) convertManager(body []byte) error {
	patch, err := jsonpatch.DecodePatch(body)
	if err != nil {
		return err
	}
	current := fields.MetadataOf(t.live).DeepCopy()
	// Helm's patch replaces the resourceVersion, so the field must be there. A planned object has none.
	fields.At("metadata", "resourceVersion").Set(current, current.GetResourceVersion())
	raw, err := json.Marshal(current.Object)
	if err != nil {
		return err
	}
	if t.answer, err = patch.Apply(raw); err != nil {
		return err
	}
	converted, err := cluster.Reply{Body: t.answer}.Object()
	if err != nil {
		return err
	}
	whole := maps.Clone(t.live.Object)
	whole["metadata"] = converted.Object["metadata"]
	t.live = &unstructured.Unstructured{Object: whole}
	return nil
}

var unstructuredContent = resource.UnstructuredPlusDefaultContentConfig()

// info returns a document as Helm's client takes it, wired to the recorder.
func (t *recorder) info(doc fields.Object) (*resource.Info, error) {
	served := t.change.Resource
	groupVersion := served.GroupVersion()
	nowhere := &url.URL{Scheme: "http", Host: "rehearsal.invalid"}
	apiPath := strings.TrimSuffix(served.Path("", ""), "/"+served.Plural)
	encoding := rest.ClientContentConfig{
		ContentType: runtime.ContentTypeJSON, AcceptContentTypes: runtime.ContentTypeJSON, GroupVersion: groupVersion,
		Negotiator: runtime.NewClientNegotiator(unstructuredContent.NegotiatedSerializer, groupVersion),
	}
	client, err := rest.NewRESTClient(nowhere, apiPath, encoding, nil, &http.Client{Transport: t})
	scope := meta.RESTScopeRoot
	if served.Namespaced {
		scope = meta.RESTScopeNamespace
	}
	mapping := &meta.RESTMapping{
		Resource: groupVersion.WithResource(served.Plural), GroupVersionKind: served.GroupVersionKind, Scope: scope,
	}
	return &resource.Info{
		Client: client, Namespace: t.change.Ref.Namespace, Name: t.change.Ref.Name, Object: doc, Mapping: mapping,
	}, err
}
