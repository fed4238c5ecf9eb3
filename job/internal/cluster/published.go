package cluster

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/unsnag/unsnag/job/internal/fields"
)

// ValidatesFieldsFrom is the minor version from which the server itself checks for unknown fields. Before it, clients
// check against its OpenAPI document.
const ValidatesFieldsFrom = 25

// definition is one schema of the OpenAPI document.
type definition struct {
	apiextensionsv1.JSONSchemaProps

	Kinds []schema.GroupVersionKind `json:"x-kubernetes-group-version-kind"`
}

// Publishes reports whether the OpenAPI document has the CRDs' kinds, and lets through all that the CRDs allow.
func (c *Reader) Publishes(ctx context.Context, crds []fields.Object) (bool, error) {
	published, err := c.publishedSchemas(ctx)
	if err != nil {
		return false, err
	}
	for _, crd := range crds {
		var stored apiextensionsv1.CustomResourceDefinition
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(crd.Object, &stored); err != nil {
			return false, err
		}
		for _, version := range stored.Spec.Versions {
			if !version.Served || version.Schema == nil {
				continue
			}
			// A kind that is absent may yet appear with an earlier schema.
			current := published[KindOf(crd).WithVersion(version.Name)]
			if current == nil || isStricter(current, version.Schema.OpenAPIV3Schema) {
				return false, nil
			}
		}
	}
	return true, nil
}

type schemasByKind map[schema.GroupVersionKind]*apiextensionsv1.JSONSchemaProps

func (c *Reader) publishedSchemas(ctx context.Context) (schemasByKind, error) {
	reply, err := c.Read(ctx, "/openapi/v2", nil)
	if err != nil {
		return nil, err
	}
	var document struct {
		Definitions map[string]definition `json:"definitions"`
	}
	if err := json.Unmarshal(reply.Body, &document); err != nil {
		return nil, fmt.Errorf("reading the OpenAPI document: %w", err)
	}
	schemas := schemasByKind{}
	for _, defined := range document.Definitions {
		for _, kind := range defined.Kinds {
			schemas[kind] = &defined.JSONSchemaProps
		}
	}
	return schemas, nil
}

// isStricter compares what a client checks: types, unknown fields and required ones. The server leaves out of the
// published schema all that OpenAPI 2 cannot say, so a looser one is no sign of lag.
func isStricter(published, stored *apiextensionsv1.JSONSchemaProps) bool {
	if published == nil || stored == nil {
		return false
	}
	if published.Type != "" && published.Type != stored.Type {
		return true
	}
	noLongerRequired := func(name string) bool { return !slices.Contains(stored.Required, name) }
	// The server adds required fields of its own to an embedded resource.
	if !stored.XEmbeddedResource && slices.ContainsFunc(published.Required, noLongerRequired) {
		return true
	}
	return refusesAField(published, stored) ||
		isStricter(itemsOf(published), itemsOf(stored)) ||
		isStricter(valuesOf(published), valuesOf(stored))
}

func refusesAField(published, stored *apiextensionsv1.JSONSchemaProps) bool {
	if len(published.Properties) == 0 {
		return false // a client then takes any field
	}
	keepsUnknown := stored.XPreserveUnknownFields != nil && *stored.XPreserveUnknownFields
	if keepsUnknown || stored.AdditionalProperties != nil {
		return true
	}
	for name, field := range stored.Properties {
		if counterpart, known := published.Properties[name]; !known || isStricter(&counterpart, &field) {
			return true
		}
	}
	return false
}

func itemsOf(list *apiextensionsv1.JSONSchemaProps) *apiextensionsv1.JSONSchemaProps {
	if list.Items == nil {
		return nil
	}
	return list.Items.Schema
}

func valuesOf(dictionary *apiextensionsv1.JSONSchemaProps) *apiextensionsv1.JSONSchemaProps {
	if dictionary.AdditionalProperties == nil {
		return nil
	}
	return dictionary.AdditionalProperties.Schema
}
