package cluster

import (
	"context"
	"fmt"

	"k8s.io/cli-runtime/pkg/resource"
	"k8s.io/client-go/discovery"
	"k8s.io/kube-openapi/pkg/util/proto/validation"
	"k8s.io/kubectl/pkg/util/openapi"

	"github.com/unsnag/unsnag/job/internal/fields"
)

// Validator checks objects against the server's OpenAPI document, as Helm does before its first write.
type Validator struct {
	// schemas is nil where Helm leaves the check to the server.
	schemas openapi.Resources
}

// Validator downloads the OpenAPI document.
func (c *Reader) Validator(ctx context.Context) (Validator, error) {
	client, err := discovery.NewDiscoveryClientForConfig(c.ReadOnlyConfig(ctx, nil))
	if err != nil {
		return Validator{}, err
	}
	document := openapi.NewOpenAPIGetter(client)
	schemas, err := openapi.NewOpenAPIParser(document).Parse()
	if err != nil {
		return Validator{}, fmt.Errorf("reading the OpenAPI document: %w", err)
	}
	// The verifier needs a client only for kinds that the document lacks.
	verifier := resource.NewQueryParamVerifier(nil, document, resource.QueryParamFieldValidation)
	if leftToServer := verifier.HasSupport(Namespaces.GroupVersionKind) == nil; leftToServer {
		return Validator{}, nil
	}
	return Validator{schemas}, nil
}

// Objections returns what Helm's check has against an object. It passes any kind that the document lacks.
func (v Validator) Objections(obj fields.Object) []error {
	if v.schemas == nil {
		return nil
	}
	schema := v.schemas.LookupResource(obj.GroupVersionKind())
	if schema == nil {
		return nil
	}
	return validation.ValidateModel(obj.Object, schema, obj.GetKind())
}
