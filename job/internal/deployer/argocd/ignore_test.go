package argocd

import (
	"testing"

	"github.com/unsnag/unsnag/job/internal/fields"
)

func TestIgnoredFieldsKeepTheirLiveValues(t *testing.T) {
	const head = "apiVersion: apps/v1\nkind: Deployment\nmetadata:\n  name: web\n"
	const owned = "  managedFields: [{manager: scaler, operation: Update, apiVersion: apps/v1, fieldsType: FieldsV1, " +
		"fieldsV1: {'f:spec': {'f:replicas': {}}}}]\n"
	spec := func(replicas, containers string) string {
		return "spec: {replicas: " + replicas + ", template: {spec: {containers: [" + containers + "]}}}"
	}
	live := objectOf(t, head+owned+spec("5", "{name: proxy, image: p1}, {name: app, image: a1}"))
	rendered := objectOf(t, head+spec("1", "{name: app, image: a2}"))
	const imageOfApp = `.spec.template.spec.containers[] | select(.name == "app") | .image`
	for name, test := range map[string]struct {
		rule ignoreRule
		want string
	}{
		"pointer": {
			ignoreRule{Group: "apps", Kind: "*", JSONPointers: []string{"/absent", "/spec/replicas"}},
			spec("5", "{name: app, image: a2}"),
		},
		"jq": {
			ignoreRule{Group: "*", Kind: "Deployment", JQPathExpressions: []string{imageOfApp}},
			spec("1", "{name: app, image: a1}"),
		},
		"manager": {
			ignoreRule{Group: "*", Kind: "*", ManagedFieldsManagers: []string{"scaler"}},
			spec("5", "{name: app, image: a2}"),
		},
		"another group": {
			ignoreRule{Kind: "Deployment", JSONPointers: []string{"/spec"}},
			spec("1", "{name: app, image: a2}"),
		},
		"another name": {
			ignoreRule{Group: "*", Kind: "*", Name: "db", JSONPointers: []string{"/spec"}},
			spec("1", "{name: app, image: a2}"),
		},
	} {
		t.Run(name, func(t *testing.T) {
			sent, err := (&Sync{options: syncOptions{respectIgnored}, ignored: []ignoreRule{test.rule}}).Sent(t.Context(), rendered, live)
			if err != nil || !fields.Spec.Same(sent, objectOf(t, head+test.want)) {
				t.Errorf("%v, %v", sent, err)
			}
		})
	}
}
