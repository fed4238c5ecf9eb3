package review

import (
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
)

func outlined(t *testing.T, text string) *outline {
	t.Helper()
	obj := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte(text), &obj.Object); err != nil {
		t.Fatal(err)
	}
	return outlineOf(obj)
}

func TestDifferingPaths(t *testing.T) {
	const (
		pod    = "apiVersion: v1\nkind: Pod\n"
		gadget = "apiVersion: a.test/v1\nkind: Gadget\n"
		crd    = "apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\n" +
			"spec:\n versions:\n - name: v1\n   schema:\n    openAPIV3Schema: "
	)
	for _, test := range []struct {
		name, head, before, after string
		want                      []string
	}{
		{"a name with dots", pod, "", "metadata: {labels: {a.b/c: d}}", []string{`metadata.labels."a.b/c"`}},
		{"bookkeeping", pod, "metadata: {labels: {}}", "metadata: {annotations: {unsnag/hold: a}}", nil},
		{"an empty map gains a member", pod, "spec: {a: {}}", "spec: {a: {b: 1}}", []string{"spec.a.b"}},
		{"an empty map comes", pod, "spec: {b: 1}", "spec: {a: {}, b: 1}", []string{"spec.a"}},
		{
			"a repeated key", pod, "spec: {env: [{name: A}, {name: A}]}", "spec: {env: [{name: A}, {name: A, value: b}]}",
			[]string{`spec.env[name="A"][2].value`},
		},
		{"a list without keys", gadget, "spec: {a: [1, 2]}", "spec: {a: [1, 3]}", []string{"spec.a"}},
		{
			"named items", gadget, "spec: {a: [{name: b, c: 1}]}", "spec: {a: [{name: b, c: 2}]}",
			[]string{`spec.a[name="b"].c`},
		},
		{
			"names that are private", gadget, "spec: {values: {a: [{name: b}]}}", "spec: {values: {a: [{name: c}]}}",
			[]string{"spec.values.a"},
		},
		{
			"descriptions", crd, "{description: a, properties: {description: {type: string, description: a}}}",
			"{description: b, properties: {description: {type: object, description: b}}}",
			[]string{
				`spec.versions[name="v1"].schema.descriptions`,
				`spec.versions[name="v1"].schema.openAPIV3Schema.properties.description.type`,
			},
		},
	} {
		got := outlined(t, test.head+test.before).differing(outlined(t, test.head+test.after))
		if !slices.Equal(got, test.want) {
			t.Errorf("%s: got %q, want %q", test.name, got, test.want)
		}
	}
}
