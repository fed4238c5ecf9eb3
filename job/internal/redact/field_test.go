package redact

import (
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/unsnag/unsnag/job/internal/fields"
)

func object(t *testing.T, text string) fields.Object {
	t.Helper()
	obj := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte(text), &obj.Object); err != nil {
		t.Fatal(err)
	}
	return obj
}

func TestValueHidesSecretsAndShowsTheRest(t *testing.T) {
	for text, want := range map[string]string{
		"{kind: Secret, stringData: {a: b}}":                   `{"a":"***"}`,
		"{kind: ConfigMap, data: {a: b}}":                      `{"a":"***"}`,
		"{kind: Gadget, data: {a: b}}":                         `{"a":"b"}`,
		"data: {env: [{name: A, value: b}]}":                   `{"env":[{"name":"A","value":"***"}]}`,
		"data: {args: [c], image: d}":                          `{"args":["***"],"image":"d"}`,
		"data: {env: [{valueFrom: {secretKeyRef: {key: a}}}]}": `{"env":[{"valueFrom":{"secretKeyRef":{"key":"a"}}}]}`,
		"data: {adminPassword: 1234, secretName: a}":           `{"adminPassword":"***","secretName":"a"}`,
		"data: {API_KEY: a, values: {a: b}}":                   `{"API_KEY":"***","values":{"a":"***"}}`,
		"data: {matchExpressions: [{values: [web]}]}":          `{"matchExpressions":[{"values":["web"]}]}`,
	} {
		if got := Value(object(t, text), fields.At("data")); got != want {
			t.Errorf("%s shows as %s, want %s", text, got, want)
		}
	}
}
