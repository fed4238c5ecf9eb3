package fields

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"
)

const (
	pod    = "apiVersion: v1\nkind: Pod\n"
	secret = "apiVersion: v1\nkind: Secret\n"
	custom = "apiVersion: example.test/v1\nkind: Gadget\n"
)

func read(text string) (Object, error) {
	obj := &unstructured.Unstructured{}
	raw, err := yaml.YAMLToJSON([]byte(text))
	if err == nil {
		err = utiljson.Unmarshal(raw, &obj.Object)
	}
	return obj, err
}

func object(t *testing.T, text string) Object {
	t.Helper()
	obj, err := read(text)
	if err != nil {
		t.Fatal(err)
	}
	return obj
}

func app(members string) string { return "spec: {containers: [{name: app, " + members + "}]}" }

var comparisons = []struct{ kind, want, have, unmet string }{
	{pod, app("image: a"), app("image: a, tty: true"), ""},
	{pod, app("image: a"), app("image: b"), `spec.containers[name="app"].image`},
	{pod, app("image: a"), "spec: {containers: [{name: mesh}, {name: app, image: a}]}", ""},
	{pod, app("resources: {limits: {cpu: 0.5, memory: 1024Mi}}"), app("resources: {limits: {cpu: 500m, memory: 1Gi}}"), ""},
	{pod, app("env: [{name: A, value: '1.0'}]"), app("env: [{name: A, value: '1'}]"), `spec.containers[name="app"].env[name="A"].value`},
	{pod, app("image: '1.10'"), app("image: '1.1'"), `spec.containers[name="app"].image`},
	{pod, app("args: ['1.10']"), app("args: ['1.1']"), `spec.containers[name="app"].args[0]`},
	{pod, app("tty: false, args: [], resources: {}"), app("image: a"), ""},
	{pod, app("args: [a]"), app("args: [a, b]"), `spec.containers[name="app"].args`},
	{pod, app("ports: [{containerPort: 53}, {containerPort: 53, protocol: UDP}]"), app("ports: [{containerPort: 53, protocol: TCP}]"),
		`spec.containers[name="app"].ports[containerPort=53,protocol="UDP"]`},
	{pod, "metadata: {labels: {a: '1.0', b: c}}", "metadata: {labels: {a: '1'}}", "metadata.labels.a metadata.labels.b"},
	{secret, "stringData: {a: b}", "data: {a: Yg==}", ""},
	{secret, "stringData: {a: c}", "data: {a: Yg==}", "data.a"},
	{custom, "spec: {enabled: false, size: 1Gi}", "spec: {size: 1024Mi}", "spec.enabled spec.size"},
	{custom, "spec: {id: 9007199254740993}", "spec: {id: 9007199254740992}", "spec.id"},
}

func TestUnmet(t *testing.T) {
	for _, c := range comparisons {
		if got := fmt.Sprint(Unmet(object(t, c.kind+c.want), object(t, c.kind+c.have))); got != "["+c.unmet+"]" {
			t.Errorf("%s against %s: %s, want [%s]", c.want, c.have, got, c.unmet)
		}
	}
}

func TestTangled(t *testing.T) {
	for members, want := range map[string]string{
		"env: [{name: A}, {name: B}], args: [a, a]":                        "[]",
		"env: [{name: A}, {name: A}]":                                      `[spec.containers[name="app"].env]`,
		"ports: [{containerPort: 53}, {containerPort: 53, protocol: UDP}]": `[spec.containers[name="app"].ports]`,
	} {
		if got := fmt.Sprint(Tangled(object(t, pod+app(members)))); got != want {
			t.Errorf("%s: %s, want %s", members, got, want)
		}
	}
}

func TestMergePatchSparesTheKeysOfOthers(t *testing.T) {
	before := object(t, secret+"metadata: {resourceVersion: '1', labels: {a: b}}\ndata: {same: x, gone: x}")
	after := object(t, secret+"metadata: {resourceVersion: '2'}\ndata: {same: x, new: x}")
	if got, want := MergePatch(before, after), object(t, "{metadata: {labels: {a: null}}, data: {gone: null, new: x}}"); !reflect.DeepEqual(got, want) {
		t.Errorf("got %v", got)
	}
}

func TestCauseNames(t *testing.T) {
	for field, want := range map[string]string{"spec.ports[1].name": "spec ports name", "data[tls.crt]": "data", "a[b[0].c].d": "a d", "": ""} {
		if got := strings.Join(CauseNames(field), " "); got != want {
			t.Errorf("%q gives %q, want %q", field, got, want)
		}
	}
}

func FuzzCauseNames(f *testing.F) {
	f.Add("spec.ports[1].name")
	f.Add("]a..[b")
	f.Fuzz(func(t *testing.T, field string) {
		names := CauseNames(field)
		if again := CauseNames(At(names...).String()); !reflect.DeepEqual(again, names) || strings.ContainsAny(strings.Join(names, ""), "[].") {
			t.Fatalf("%q, and read again %q", names, again)
		}
	})
}

// Every repair copies the fields that a comparison names, so each path must lead to its field.
func FuzzPaths(f *testing.F) {
	for _, c := range comparisons {
		f.Add(c.kind+c.want, c.kind+c.have)
	}
	f.Fuzz(func(t *testing.T, wantText, haveText string) {
		want, wantErr := read(wantText)
		have, haveErr := read(haveText)
		if wantErr != nil || haveErr != nil || want.Object == nil || have.Object == nil {
			return
		}
		if unmet := Unmet(want, want); len(unmet) > 0 {
			t.Fatalf("it differs from itself at %v", unmet)
		}
		content, repaired := Content(want), Content(have.DeepCopy())
		for _, path := range append(Unmet(want, have), Tangled(want)...) {
			if path.Copy(content, repaired); !path.Has(content) || !path.Same(content, repaired) {
				t.Fatalf("%s does not lead to its field", path)
			}
		}
	})
}
