package cluster

import (
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/yaml"
)

func TestPublishedSchemaThatLagsIsStricter(t *testing.T) {
	const (
		gears    = "{type: object, properties: {gears: {type: integer}}}"
		labelled = "{type: object, properties: {gears: {type: integer}, label: {type: string}}}"
		required = "{type: object, required: [gears], properties: {gears: {type: integer}}}"
		open     = "{type: object, x-kubernetes-preserve-unknown-fields: true, properties: {gears: {type: integer}}}"
	)
	listOf := func(item string) string { return "{type: array, items: " + item + "}" }
	mapOf := func(value string) string { return "{type: object, additionalProperties: " + value + "}" }

	for name, c := range map[string]struct {
		published, stored string
		lags              bool
	}{
		"new field":           {gears, labelled, true},
		"new field in a list": {listOf(gears), listOf(labelled), true},
		"new field in a map":  {mapOf(gears), mapOf(labelled), true},
		"other type":          {gears, "{type: object, properties: {gears: {type: string}}}", true},
		"field is optional":   {required, gears, true},
		"any field is kept":   {gears, open, true},

		"the same":                       {required, required, false},
		"dropped field":                  {labelled, gears, false},
		"open object has no fields":      {"{x-kubernetes-preserve-unknown-fields: true}", open, false},
		"nullable list has no type":      {"{}", "{type: array, nullable: true, items: " + gears + "}", false},
		"embedded resource needs a kind": {"{type: object, required: [kind]}", "{type: object, x-kubernetes-embedded-resource: true}", false},
	} {
		t.Run(name, func(t *testing.T) {
			if lags := isStricter(schemaOf(t, c.published), schemaOf(t, c.stored)); lags != c.lags {
				t.Errorf("stricter = %v, want %v", lags, c.lags)
			}
		})
	}
}

func schemaOf(t *testing.T, text string) *apiextensionsv1.JSONSchemaProps {
	t.Helper()
	var parsed apiextensionsv1.JSONSchemaProps
	if err := yaml.UnmarshalStrict([]byte(text), &parsed); err != nil {
		t.Fatal(err)
	}
	return &parsed
}
