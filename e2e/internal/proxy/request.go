package proxy

import (
	"encoding/json"
	"net/http"
	"net/url"
	"regexp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/scheme"
)

// Request is one call of the API.
type Request struct {
	Method string
	Path   string
	Query  url.Values
	Body   []byte
}

var (
	review      = regexp.MustCompile(`^/apis/(authorization|authentication)\.k8s\.io/`)
	bookkeeping = regexp.MustCompile(`^/(api|apis/(coordination|events)\.k8s\.io)/v1/namespaces/[^/]+/(leases|events)(/|$)`)
)

// Persists reports whether the request would store or remove anything at all.
func (r Request) Persists() bool {
	return r.Method != http.MethodGet && r.Method != http.MethodHead && !review.MatchString(r.Path) && !r.dryRun()
}

// IsWrite reports whether the request would change anything but a Lease or an Event.
func (r Request) IsWrite() bool {
	return r.Persists() && !bookkeeping.MatchString(r.Path)
}

func (r Request) dryRun() bool {
	if r.Method != http.MethodDelete || len(r.Body) == 0 {
		return r.Query.Get("dryRun") == metav1.DryRunAll
	}
	// The API server ignores the query of a DELETE that has a body.
	var options metav1.DeleteOptions
	if json.Unmarshal(r.Body, &options) != nil {
		if _, _, err := scheme.Codecs.UniversalDeserializer().Decode(r.Body, nil, &options); err != nil {
			return false
		}
	}
	return len(options.DryRun) > 0
}

// String gives the method and the path.
func (r Request) String() string {
	return r.Method + " " + r.Path
}
