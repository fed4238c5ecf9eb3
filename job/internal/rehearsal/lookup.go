package rehearsal

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"

	"k8s.io/client-go/rest"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/redact"
	"github.com/unsnag/unsnag/job/internal/world"
)

// lookups serves the templates' lookup calls, and keeps the failure that Helm would flatten into a template error.
type lookups struct {
	world   *world.World
	failure error
}

func (l *lookups) config(ctx context.Context) *rest.Config {
	config := l.world.LookupConfig(ctx)
	next := config.Transport
	config.Transport = cluster.RoundTripper(func(request *http.Request) (*http.Response, error) {
		response, err := next.RoundTrip(request)
		if err == nil && response.StatusCode >= http.StatusBadRequest {
			body, _ := io.ReadAll(response.Body) // already in memory
			_ = response.Body.Close()
			if response.StatusCode == http.StatusNotFound && cluster.OwnNotFound(body) {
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
