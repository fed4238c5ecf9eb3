package mask

import (
	"encoding/base64"
	"fmt"
	"strings"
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
		"{kind: Secret, stringData: {a: b}}":                          `{"a":"***"}`,
		"{kind: ConfigMap, data: {a: b}}":                             `{"a":"***"}`,
		"{kind: Gadget, data: {a: b}}":                                `{"a":"b"}`,
		"data: {env: [{name: A, value: b}], args: [c], image: d}":     `{"args":["***"],"env":[{"name":"A","value":"***"}],"image":"d"}`,
		"data: {env: [{valueFrom: {secretKeyRef: {key: a}}}]}":        `{"env":[{"valueFrom":{"secretKeyRef":{"key":"a"}}}]}`,
		"data: {adminPassword: 1234, secretName: a}":                  `{"adminPassword":"***","secretName":"a"}`,
		"data: {values: {a: b}, matchExpressions: [{values: [web]}]}": `{"matchExpressions":[{"values":["web"]}],"values":{"a":"***"}}`,
	} {
		if got := Value(object(t, text), fields.At("data")); got != want {
			t.Errorf("%s shows as %s, want %s", text, got, want)
		}
	}
}

func TestTextHidesEverySpelling(t *testing.T) {
	login := object(t, `{kind: Secret, metadata: {name: storefront}, data: {a: aHVudGVyMjI=}, stringData: {b: "first <line>\nsecond line", pin: '42', app: storefront}}`)
	for message, want := range map[string]string{
		"got aHVudGVyMjI= and hunter22":               "got *** and ***",
		`value "first <line>\nsecond line"`:           `value "***"`,
		`value "first \u003cline\u003e\nsecond line"`: `value "***"`,
		"near second line":                            "near ***",
		`Secret storefront: pin="42", HTTP code 422`:  `Secret storefront: pin="***", HTTP code 422`,
	} {
		if got := Text(message, nil, login); got != want {
			t.Errorf("%s shows as %s, want %s", message, got, want)
		}
	}
}

func TestValuesHidesEveryLongLeaf(t *testing.T) {
	values := object(t, "{db: {urls: [postgres://a], port: 5432, pin: 123456789012}}").Object
	if got := Values("port 5432 of postgres://a, 123456789012", values); got != "port 5432 of ***, ***" {
		t.Errorf("got %s", got)
	}
}

func FuzzText(f *testing.F) {
	f.Add("with \"quotes\"\n\tand <more>")
	f.Add("\xff\x00")
	f.Fuzz(func(t *testing.T, tail string) {
		secret := "marked-" + tail
		encoded := base64.StdEncoding.EncodeToString([]byte(secret))
		for key, stored := range map[string]string{"stringData": secret, "data": encoded} {
			obj := &unstructured.Unstructured{Object: map[string]any{"kind": "Secret", key: map[string]any{"a": stored}}}
			if got := Text(fmt.Sprintf("%s, %q, %s", secret, secret, encoded), obj); strings.Contains(got, "marked-") || strings.Contains(got, encoded[:8]) {
				t.Fatalf("%s shows as %s", key, got)
			}
		}
	})
}
