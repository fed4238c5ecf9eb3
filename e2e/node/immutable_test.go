//go:build linux

package node_test

import (
	"testing"

	"github.com/unsnag/unsnag/e2e/internal/doc"
	"github.com/unsnag/unsnag/e2e/internal/node"
	"github.com/unsnag/unsnag/e2e/internal/scene"
)

// The kubelet keeps an immutable object while any pod uses it, so after a recreate new pods would read the old data.
func TestImmutableDataInUse(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name, ref string
		object    func(name, data string) doc.Doc
		use       func(workload doc.Doc, name string) doc.Doc
	}{
		{"mounted-configmap", "ConfigMap/settings", doc.ConfigMap, mountingConfigMap},
		{"secret-in-variables", "Secret/settings", doc.Secret, readingSecret},
	} {
		chart := func(image, name, data string) []doc.Doc {
			w := deployment
			w.doc = c.use(w.doc, name)
			return w.chart(image, plainLabels, c.object(name, data).With("immutable: true"))
		}
		play(t, c.name, deployment, func(tr *trial) {
			tr.install(chart(node.Old, "settings", "{colour: red}"))
			tr.Incoming(chart(node.New, "settings", "{colour: blue}")...)
			result := tr.refuses("recreate", "new name")
			if blocked := result.Finding("immutable-field", scene.Blocked); blocked.Object.String() != c.ref {
				result.Fatalf("it blocks on %v, want %s", blocked.Object, c.ref)
			}

			tr.Incoming(chart(node.New, "settings-2", "{colour: blue}")...)
			tr.Fix().Exits(0).WritesNothing()
			tr.upgrade()
		})
	}
}

func mountingConfigMap(workload doc.Doc, name string) doc.Doc {
	return workload.Pod("volumes: [{name: settings, configMap: {name: " + name + "}}]").
		Container("volumeMounts: [{name: settings, mountPath: /settings}]")
}

func readingSecret(workload doc.Doc, name string) doc.Doc {
	return workload.Container("envFrom: [{secretRef: {name: " + name + "}}]")
}
