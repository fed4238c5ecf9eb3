package apiversion

import (
	"reflect"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"

	"github.com/unsnag/unsnag/job/internal/fields"
)

func object(t *testing.T, apiVersion, kind, body string) fields.Object {
	t.Helper()
	obj := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte(body), &obj.Object); err != nil {
		t.Fatal(err)
	}
	obj.SetGroupVersionKind(schema.FromAPIVersionAndKind(apiVersion, kind))
	return obj
}

func TestConvert(t *testing.T) {
	for _, c := range []struct{ kind, from, old, to, want string }{
		{"Deployment", "extensions/v1beta1", "spec: {rollbackTo: {}, template: {metadata: {labels: {a: b}}}}",
			"apps/v1", "spec: {selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}}}"},
		{"DaemonSet", "apps/v1beta2", "spec: {selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b, c: d}}}}",
			"apps/v1", "spec: {selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b, c: d}}}}"},
		{"Ingress", "extensions/v1beta1", "spec: {backend: {serviceName: a, servicePort: 80}, rules: [{http: {paths: [{backend: {serviceName: b, servicePort: web}}]}}]}",
			"networking.k8s.io/v1", "spec: {defaultBackend: {service: {name: a, port: {number: 80}}}, " +
				"rules: [{http: {paths: [{pathType: ImplementationSpecific, backend: {service: {name: b, port: {name: web}}}}]}}]}"},
		{"HorizontalPodAutoscaler", "autoscaling/v2beta1", "spec: {metrics: [{resource: {name: cpu, targetAverageUtilization: 80}}, {object: {target: {name: a}, metricName: b, targetValue: 1k}}]}",
			"autoscaling/v2", "spec: {metrics: [{resource: {name: cpu, target: {type: Utilization, averageUtilization: 80}}}, " +
				"{object: {describedObject: {name: a}, metric: {name: b}, target: {type: Value, value: 1k}}}]}"},
		{"MutatingWebhookConfiguration", "admissionregistration.k8s.io/v1beta1", "webhooks: [{failurePolicy: Fail}]",
			"admissionregistration.k8s.io/v1", "webhooks: [{failurePolicy: Fail, sideEffects: None, admissionReviewVersions: [v1beta1]}]"},
		{"CustomResourceDefinition", "apiextensions.k8s.io/v1beta1", "spec: {group: a.test, version: v2, names: {kind: B, plural: bs}}",
			"apiextensions.k8s.io/v1", "spec: {group: a.test, scope: Namespaced, preserveUnknownFields: true, conversion: {strategy: None}, " +
				"names: {kind: B, listKind: BList, plural: bs, singular: b}, versions: [{name: v2, served: true, storage: true}]}"},
		{"Ingress", "example.test/v1beta1", "spec: {backend: a}", "example.test/v1", "spec: {backend: a}"},
	} {
		old, want := object(t, c.from, c.kind, c.old), object(t, c.to, c.kind, c.want)
		if got := Convert(old, want.GroupVersionKind().GroupVersion()); !reflect.DeepEqual(got, want) {
			t.Errorf("%s of %s becomes\n%v, want\n%v", c.kind, c.from, got, want)
		}
		if !reflect.DeepEqual(old, object(t, c.from, c.kind, c.old)) {
			t.Errorf("%s of %s was changed in place", c.kind, c.from)
		}
	}
}

func TestRemovedIn(t *testing.T) {
	for _, c := range []struct {
		apiVersion, kind string
		want             int
	}{
		{"extensions/v1beta1", "Deployment", 16}, {"extensions/v1beta1", "Ingress", 22}, {"apiextensions.k8s.io/v1beta1", "CustomResourceDefinition", 22},
		{"policy/v1beta1", "PodSecurityPolicy", 25}, {"batch/v1beta1", "CronJob", 25}, {"autoscaling/v2beta2", "HorizontalPodAutoscaler", 26},
		{"apps/v1", "Deployment", 0}, {"example.test/v1beta1", "Gadget", 0},
	} {
		if got := RemovedIn(schema.FromAPIVersionAndKind(c.apiVersion, c.kind)); got != c.want {
			t.Errorf("%s %s: 1.%d, want 1.%d", c.apiVersion, c.kind, got, c.want)
		}
	}
}
