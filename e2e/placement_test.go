package e2e_test

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unsnag/unsnag/e2e/internal/doc"
	"github.com/unsnag/unsnag/e2e/internal/plane"
	"github.com/unsnag/unsnag/e2e/internal/scene"
	"github.com/unsnag/unsnag/e2e/internal/tools"
)

// A plane of its own: a node or a default class would reach every other test's pods.
func TestClusterWideSettings(t *testing.T) {
	t.Parallel()
	private := scene.Private(t, plane.DefaultVersion())
	helms := tools.Helms()

	t.Run("no node has the label", func(t *testing.T) {
		s := scene.New(t, private, helms[0])
		s.Create(doc.New("v1", "Node", "only").Meta("labels: {disk: hdd}"))
		api := doc.Deployment("api")
		s.Deploy(api)
		s.Incoming(api.Pod("nodeSelector: {disk: ssd}"))
		s.Fix().Exits(0).WritesNothing().Finds("unschedulable", scene.Warning).Mentions("disk=ssd")
		s.Incoming(api.Pod("affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [" +
			"{matchExpressions: [{key: disk, operator: In, values: [ssd]}]}, {matchExpressions: [{key: disk, operator: Exists}]}]}}}"))
		s.Fix().Healthy()
	})

	t.Run("the default priority class is renamed", func(t *testing.T) {
		s := scene.New(t, private, helms[len(helms)-1])
		class := func(name string) doc.Doc {
			return doc.New("scheduling.k8s.io/v1", "PriorityClass", name).With("{value: 10, globalDefault: true}")
		}
		s.Deploy(class("old"))
		s.Expect(scene.That("admission knows the default", func() bool {
			return s.TryCreate(class("probe"), metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}) != nil
		}))
		s.Incoming(class("new"))
		s.Upgrade().Fails("already marked as default")
		s.Fix("--allow", "recreate").Exits(0).Finds("wrong-order", scene.Repaired)
		s.Expect(s.Exists("PriorityClass/old"), s.Has("PriorityClass/new", ".globalDefault", "true"))
		s.Fix().Exits(0).WritesNothing()
		s.Upgrade().Exits(0)
		s.Expect(s.Gone("PriorityClass/old"))
	})
}
