package cluster

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"

	"k8s.io/apimachinery/pkg/api/validate/content"

	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/redact"
)

const (
	pageSize       = 500
	listRestarts   = 4
	listOfMetadata = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json"
)

// OnlyMetadata is the Accept header that asks for one object's metadata alone.
const OnlyMetadata = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json"

// ErrStop ends Pages early without being an error.
var ErrStop = errors.New("stop paging")

// Addressable reports whether a name can stand in a URL.
func Addressable(name string) bool { return name != "" && len(content.IsPathSegmentName(name)) == 0 }

// Get reads one object afresh. It returns nil if the server says that there is none.
func (c *Reader) Get(ctx context.Context, resource Resource, namespace, name string) (fields.Object, error) {
	reply, err := c.Read(ctx, resource.Path(namespace, name), nil)
	if Refused(err, NotFound) {
		return nil, nil //nolint:nilnil // absence is an answer
	}
	if err != nil {
		return nil, err
	}
	obj, err := reply.Object()
	redact.From(ctx).LearnObjects(obj)
	return obj, err
}

// Query selects objects of one kind. An empty Namespace means all.
type Query struct {
	Resource     Resource
	Namespace    string
	Labels       string
	Fields       string
	MetadataOnly bool
	// NamesOnly allows items that hold only a name, a namespace, labels and a resourceVersion.
	NamesOnly     bool
	ItemsEachPage int
}

// List reads all that the query selects.
func (c *Reader) List(ctx context.Context, query Query) ([]fields.Object, error) {
	var all []fields.Object
	err := c.Pages(ctx, query, func(items []fields.Object) error {
		all = append(all, items...)
		return nil
	})
	return all, err
}

// Pages passes what the query selects to visit, a page at a time. If the server lets the list expire, it starts again
// and leaves out what visit has seen.
func (c *Reader) Pages(ctx context.Context, query Query, visit func([]fields.Object) error) error {
	seen := map[string]bool{}
	token := ""
	for restarts := 0; ; {
		page, err := c.page(ctx, query, token)
		if Refused(err, Expired) && restarts < listRestarts {
			token, restarts = "", restarts+1
			continue
		}
		if err != nil {
			return err
		}
		var items []fields.Object
		for _, item := range fields.At("items").Items(page) {
			if id := item.GetNamespace() + "/" + item.GetName(); !seen[id] {
				seen[id] = true
				item.SetGroupVersionKind(query.Resource.GroupVersionKind)
				items = append(items, item)
			}
		}
		redact.From(ctx).LearnObjects(items...)
		if err := visit(items); errors.Is(err, ErrStop) {
			return nil
		} else if err != nil {
			return err
		}
		if token = page.GetContinue(); token == "" {
			return nil
		}
	}
}

func (c *Reader) page(ctx context.Context, query Query, token string) (fields.Object, error) {
	request := Request{Method: http.MethodGet, Path: query.Resource.Path(query.Namespace, "")}
	request.Query = url.Values{"limit": {strconv.Itoa(pageSize)}}
	if query.ItemsEachPage > 0 {
		request.Query.Set("limit", strconv.Itoa(query.ItemsEachPage))
	}
	optional := map[string]string{"labelSelector": query.Labels, "fieldSelector": query.Fields, "continue": token}
	for name, value := range optional {
		if value != "" {
			request.Query.Set(name, value)
		}
	}
	if query.NamesOnly {
		if page := c.pageOfNames(ctx, request); page != nil {
			return page, nil
		}
	}
	if query.MetadataOnly {
		request.Accept = listOfMetadata
	}
	reply, err := c.send(ctx, request)
	if err != nil {
		return nil, err
	}
	page, err := reply.Object()
	if err != nil {
		return nil, err
	}
	// Kubernetes 1.30 leaves the items out of an empty list of admission policies or their bindings.
	if _, hasItems := page.Object["items"]; !hasItems && page.GetKind() != query.Resource.Kind+"List" {
		return nil, fmt.Errorf("GET %s: the answer is not a list", request.Path)
	}
	return page, nil
}
