package charts_test

import (
	"net/http"
	"regexp"
	"slices"
	"sync/atomic"

	"sigs.k8s.io/yaml"

	"github.com/unsnag/unsnag/e2e/internal/proxy"
)

// The API server dials a webhook's URL, and the endpoints of a webhook's or an APIService's Service.
var (
	callers   = regexp.MustCompile(`/((validating|mutating)webhookconfigurations|customresourcedefinitions)(/|$)`)
	endpoints = regexp.MustCompile(`/(endpoints|endpointslices)(/|$)`)
)

// fence refuses every write that would give the control plane an address to call, so that it stays on loopback.
type fence struct {
	touched atomic.Bool
}

func (f *fence) serve(w http.ResponseWriter, r *http.Request, request proxy.Request, next http.Handler) {
	if request.Persists() && request.Method != http.MethodDelete && givesAddress(request) {
		f.touched.Store(true)
		http.Error(w, "the test's control plane is given no address to call", http.StatusForbidden)
		return
	}
	next.ServeHTTP(w, r)
}

type webhook struct {
	ClientConfig struct{ URL string }
}

// addressed has the places for an address in webhook configurations, CRDs, Endpoints and EndpointSlices.
type addressed struct {
	Webhooks []webhook
	Spec     struct {
		Conversion struct{ Webhook webhook }
	}
	Subsets, Endpoints []struct{}
}

func givesAddress(request proxy.Request) bool {
	if !callers.MatchString(request.Path) && !endpoints.MatchString(request.Path) {
		return false
	}
	var body addressed
	if yaml.Unmarshal(request.Body, &body) != nil {
		return true // what cannot be read might hold one
	}
	hasURL := func(w webhook) bool { return w.ClientConfig.URL != "" }
	return slices.ContainsFunc(append(body.Webhooks, body.Spec.Conversion.Webhook), hasURL) ||
		len(body.Subsets)+len(body.Endpoints) > 0
}
