package replay

import (
	"encoding/json"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Request is one call of the API.
type Request struct {
	Method      string
	Path        string
	Query       url.Values
	Accept      string
	ContentType string
	Body        []byte
}

var (
	reviewPath    = regexp.MustCompile(`^/apis/(authorization|authentication)\.k8s\.io/`)
	discoveryPath = regexp.MustCompile(`^/(version|api(/[^/]+)?|apis(/[^/]+){0,2})$`)
	// objectPath gives the resource, and the name with any subresource.
	objectPath = regexp.MustCompile(`^/(?:api|apis/[^/]+)/[^/]+/(?:namespaces/[^/]+/)?([^/]+)/?(.*)$`)
)

// Persists reports whether the request would store or remove anything at all.
func (r Request) Persists() bool {
	return r.Method != http.MethodGet && !reviewPath.MatchString(r.Path) && !r.IsDryRun()
}

// IsDryRun reports whether the request asks the server only to judge a write.
func (r Request) IsDryRun() bool {
	if r.Method != http.MethodDelete {
		return r.Query.Has("dryRun")
	}
	// The server ignores the query of a DELETE with a body.
	var options metav1.DeleteOptions
	return json.Unmarshal(r.Body, &options) == nil && len(options.DryRun) > 0
}

// IsWrite reports whether the request would change anything but a Lease or an Event.
func (r Request) IsWrite() bool { return r.Persists() && !r.IsLease() && r.resource() != "events" }

// IsLease reports whether the request is about a Lease.
func (r Request) IsLease() bool { return r.resource() == "leases" }

// IsJournal reports whether the request is about one Secret of a journal.
func (r Request) IsJournal() bool { return strings.HasPrefix(r.Target(), "secrets/unsnag.") }

// Holder returns whom a write names as the Lease's holder, or "".
func (r Request) Holder() string {
	var lease struct {
		Spec struct{ HolderIdentity string }
	}
	if !r.IsLease() || json.Unmarshal(r.Body, &lease) != nil {
		return ""
	}
	return lease.Spec.HolderIdentity
}

// Target gives the object as resource/name, such as services/api. For a create it takes the name from the body.
func (r Request) Target() string {
	match := objectPath.FindStringSubmatch(r.Path)
	if match == nil {
		return r.Path
	}
	name := match[2]
	if r.Method == http.MethodPost {
		name = Metadata(r.Body).Name
	}
	return strings.TrimSuffix(match[1]+"/"+name, "/")
}

// String gives the method and the target.
func (r Request) String() string { return r.Method + " " + r.Target() }

func (r Request) resource() string {
	resource, _, _ := strings.Cut(r.Target(), "/")
	return resource
}

// Metadata returns that of the object in a request or an answer. It is empty if the body holds no object.
func Metadata(body []byte) metav1.ObjectMeta {
	var object metav1.PartialObjectMetadata
	if json.Unmarshal(body, &object) != nil {
		return metav1.ObjectMeta{}
	}
	return object.ObjectMeta
}
