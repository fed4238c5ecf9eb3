package guards_test

import (
	"fmt"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/guards"
)

func object(t *testing.T, text string) fields.Object {
	t.Helper()
	obj := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte(text), &obj.Object); err != nil {
		t.Fatal(err)
	}
	return obj
}

func TestWhatAWebhookCovers(t *testing.T) {
	const creates = "rules: [{operations: [CREATE], apiGroups: [''], resources: [configmaps]}]"
	request := guards.Request{
		Resource:  cluster.ConfigMaps,
		New:       object(t, "{metadata: {name: settings, labels: {tier: back}}}"),
		Namespace: object(t, "{metadata: {name: shop}}"),
	}
	for entry, want := range map[string]bool{
		creates: true,
		"rules: [{operations: ['*'], apiGroups: ['*'], resources: ['*/*']}]":                true,
		"rules: [{operations: [UPDATE], apiGroups: [''], resources: [configmaps]}]":         false,
		"rules: [{operations: ['*'], apiGroups: [apps], resources: ['*']}]":                 false,
		"rules: [{operations: ['*'], apiGroups: [''], resources: [configmaps/status]}]":     false,
		"rules: [{operations: ['*'], apiGroups: [''], resources: ['*'], scope: Cluster}]":   false,
		creates + ", objectSelector: {matchLabels: {tier: back}}":                           true,
		creates + ", objectSelector: {matchLabels: {tier: front}}":                          false,
		creates + ", namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: shop}}": true,
		creates + ", namespaceSelector: {matchLabels: {mesh: 'on'}}":                        false,
	} {
		webhook := guards.WebhookNamed(object(t, "{webhooks: [{name: a.test, "+entry+"}]}"), "a.test")
		if got := webhook.Covers(request); got != want {
			t.Errorf("%s: covered is %v", entry, got)
		}
	}
}

func TestLimitsOfContainers(t *testing.T) {
	limits := object(t, "{spec: {limits: [{type: Container, min: {memory: 1Mi}, max: {cpu: 2}, default: {cpu: 1}}]}}")
	for resources, want := range map[string]string{
		"{}": "",
		"{limits: {cpu: 2000m}, requests: {cpu: 1500m}}": "",
		"{limits: {cpu: 3}}":                             "spec.containers[name=\"app\"].resources.limits.cpu",
		"{requests: {cpu: 1500m}}":                       "spec.containers[name=\"app\"].resources.requests.cpu",
		"{requests: {memory: 1Ki}}":                      "spec.containers[name=\"app\"].resources.requests.memory",
	} {
		got := ""
		pod := object(t, "{apiVersion: v1, kind: Pod, spec: {containers: [{name: app, resources: "+resources+"}]}}")
		if breach := guards.OutOfRange(limits, pod); breach != nil {
			got = breach.Field.String()
		}
		if got != want {
			t.Errorf("%s breaches %q, want %q", resources, got, want)
		}
	}
}

func TestWhenAQuotaIsEased(t *testing.T) {
	quota := object(t, "{spec: {hard: {services: '2', requests.storage: 1Gi}}}")
	for hard, want := range map[string]bool{
		"{services: 2, requests.storage: 1024Mi}":       false,
		"{services: 1, requests.storage: 1Gi, pods: 9}": false,
		"{services: 3, requests.storage: 1Gi}":          true,
		"{services: 2}":                                 true,
	} {
		if got := guards.Eased(quota, object(t, "{spec: {hard: "+hard+"}}")); got != want {
			t.Errorf("%s: eased is %v", hard, got)
		}
	}
}

func TestContestedAddresses(t *testing.T) {
	route := func(hosts string) fields.Object {
		return object(t, "{apiVersion: unsnag.test/v1, kind: Route, spec: {replicas: 2, hostnames: ["+hosts+"]}}")
	}
	contested := guards.Contested(route("own"), route("own, moved, kept"), route("own, moved, kept"), route("kept"))
	if len(contested) != 1 || contested[0].Value != "moved" {
		t.Fatalf("contested are %v, want only what is newly asked for and given up", contested)
	}
	elsewhere := fields.Spec.Child("hostnames").Texts(guards.Elsewhere(route("own, moved"), contested))
	if elsewhere[0] != "own" || elsewhere[1] == "moved" {
		t.Errorf("the probe asks for %v", elsewhere)
	}
}

func TestDefaultClasses(t *testing.T) {
	const (
		claim   = "apiVersion: v1, kind: PersistentVolumeClaim"
		ingress = "apiVersion: networking.k8s.io/v1, kind: Ingress"
		storage = "{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: fast, annotations: " +
			"{storageclass.kubernetes.io/is-default-class: '%t'}}}"
		routing = "{apiVersion: networking.k8s.io/v1, kind: IngressClass, metadata: {name: edge, annotations: " +
			"{ingressclass.kubernetes.io/is-default-class: 'true'}}}"
	)
	for _, c := range []struct{ source, obj, field, want string }{
		{fmt.Sprintf(storage, true), claim, "storageClassName", "fast"},
		{fmt.Sprintf(storage, false), claim, "storageClassName", ""},
		{fmt.Sprintf(storage, true), claim + ", spec: {storageClassName: ''}", "storageClassName", ""},
		{routing, ingress, "ingressClassName", "edge"},
		{routing, ingress + ", metadata: {annotations: {kubernetes.io/ingress.class: old}}", "ingressClassName", ""},
	} {
		filled := guards.Defaulted(object(t, c.source), object(t, "{"+c.obj+"}"))
		if got := fields.Spec.Child(c.field).Text(filled); got != c.want {
			t.Errorf("%s under %s: the class is %q, want %q", c.obj, c.source, got, c.want)
		}
	}
}

func TestWhichChangeOfAWebhookMutatesOtherwise(t *testing.T) {
	configuration := func(resource, client string) fields.Object {
		return object(t, "{webhooks: [{name: a.test, clientConfig: {"+client+"}, "+
			"rules: [{operations: [CREATE], apiGroups: [''], resources: ["+resource+"]}]}]}")
	}
	request := guards.Request{Resource: cluster.ConfigMaps, New: object(t, "{metadata: {name: settings}}")}
	old := configuration("configmaps", "url: a")
	for name, c := range map[string]struct {
		from, to fields.Object
		want     bool
	}{
		"it is new":               {nil, old, true},
		"it is new, and for pods": {nil, configuration("pods", "url: a"), false},
		"it has another server":   {old, configuration("configmaps", "url: b"), true},
		"it has another CA":       {old, configuration("configmaps", "url: a, caBundle: YQ=="), false},
	} {
		if got := guards.MutatesOtherwise(c.from, c.to, request); got != c.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}
