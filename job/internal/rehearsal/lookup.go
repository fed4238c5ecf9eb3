package rehearsal

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/redact"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/world"
)

// lookups serves the templates' lookup calls, and keeps the failure that Helm would flatten into a template error.
type lookups struct {
	world   *world.World
	instead answers

	reads   []read
	failure error
}

// answers stand in for the cluster's: the items of a list, or the one object if it exists.
type answers map[snag.Ref][]fields.Object

// read is one call of lookup. A reference without a name stands for a list, and one without a kind for an API that the
// server lacks.
type read struct {
	ref   snag.Ref
	found bool
}

func (l *lookups) config(ctx context.Context) *rest.Config {
	config := l.world.LookupConfig(ctx)
	next := config.Transport
	config.Transport = cluster.RoundTripper(func(request *http.Request) (*http.Response, error) {
		ref, known := l.world.LookupTarget(request)
		if objects, replaced := l.instead[ref]; replaced {
			return standInResponse(request, ref, objects), nil
		}
		response, err := next.RoundTrip(request)
		if err == nil && known {
			l.note(ref, response)
		}
		if err == nil && response.StatusCode >= http.StatusBadRequest {
			body, _ := io.ReadAll(response.Body) // already in memory
			_ = response.Body.Close()
			noSuchAPI := known && ref.Kind == ""
			if response.StatusCode == http.StatusNotFound && (noSuchAPI || cluster.OwnNotFound(body)) {
				return cluster.Response(request, response.StatusCode, body), nil
			}
			response, err = nil, fmt.Errorf("GET %s: %s", request.URL.Path, response.Status)
			if refusal := cluster.RefusalIn(body); refusal != nil {
				err = cluster.RefusedError{Refusal: refusal}
			}
		}
		if err == nil {
			err = learnFrom(ctx, response)
		}
		if err != nil {
			l.failure = err
			return nil, err
		}
		return response, nil
	})
	return config
}

func (l *lookups) note(ref snag.Ref, response *http.Response) {
	if found := response.StatusCode != http.StatusNotFound; !found || ref.Kind != "" {
		l.reads = append(l.reads, read{ref: ref, found: found})
	}
}

func standInResponse(request *http.Request, ref snag.Ref, objects []fields.Object) *http.Response {
	if ref.Name != "" {
		return cluster.ObjectResponse(request, cmp.Or(objects...))
	}
	items := []any{}
	for _, obj := range objects {
		items = append(items, obj.Object)
	}
	list := map[string]any{"apiVersion": ref.APIVersion, "kind": ref.Kind + "List", "items": items}
	return cluster.ObjectResponse(request, &unstructured.Unstructured{Object: list})
}

// learnFrom notes the secrets in an answer, which a template may put into its error.
func learnFrom(ctx context.Context, response *http.Response) error {
	body, err := io.ReadAll(response.Body)
	_ = response.Body.Close()
	response.Body = io.NopCloser(bytes.NewReader(body))
	redact.From(ctx).LearnJSON(body)
	return err
}

func (l *lookups) cause(ctx context.Context) error {
	if l.failure != nil {
		return l.failure
	}
	return context.Cause(ctx)
}
