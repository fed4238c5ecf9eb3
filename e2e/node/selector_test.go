//go:build linux

package node_test

import (
	"fmt"
	"testing"

	"github.com/unsnag/unsnag/e2e/internal/doc"
	"github.com/unsnag/unsnag/e2e/internal/node"
	"github.com/unsnag/unsnag/e2e/internal/scene"
)

// If this fails, the node or the charts lose requests, and the other tests say nothing about unsnag.
func TestPlainUpgrade(t *testing.T) {
	t.Parallel()
	for _, w := range allKinds {
		play(t, w.String(), w, func(tr *trial) {
			tr.installFor(labelChange{from: plainLabels, to: plainLabels})
			tr.Fix().Healthy()
			tr.upgrade()
			tr.Expect(scene.That("the log has the new image", func() bool { return tr.images.saw(node.New) }))
			tr.rollBack()
		})
	}
}

func TestSelectorChanges(t *testing.T) {
	t.Parallel()
	for _, change := range []labelChange{gainsALabel, losesALabel, renamesALabel, changesAValue} {
		for _, w := range allKinds {
			play(t, fmt.Sprint(w, "-", change.name), w, func(tr *trial) {
				tr.installFor(change)
				tr.fix()
				tr.upgrade()
			})
		}
	}
}

// The Service keeps its pods through the upgrade too, even where the chart drops the label that it selected.
func TestServiceOutsideTheChart(t *testing.T) {
	t.Parallel()
	keepsOne := labelChange{"changes-another-label", "{app: web, part: front}", "{app: web, part: storefront}"}
	for _, c := range []struct {
		workload workload
		change   labelChange
		selector string
	}{
		{deployment, keepsOne, plainLabels},
		{statefulSet, gainsALabel, plainLabels},
		{daemonSet, losesALabel, losesALabel.from},
		{deployment, renamesALabel, plainLabels},
		{statefulSet, changesAValue, plainLabels},
	} {
		play(t, fmt.Sprint(c.workload, "-", c.change.name), c.workload, func(tr *trial) {
			tr.installFor(c.change)
			tr.Create(service("outside", c.selector))
			tr.callService("outside")
			tr.fix()
			tr.upgrade()
		})
	}
}

func TestAutoscalerAndDisruptionBudget(t *testing.T) {
	t.Parallel()
	for _, w := range []workload{deployment, statefulSet} {
		w = w.with("replicas: null")
		autoscaler := doc.New("autoscaling/v2", "HorizontalPodAutoscaler", "web").
			Spec("{minReplicas: 2, maxReplicas: 4}").
			Spec("scaleTargetRef: {apiVersion: apps/v1, name: web, kind: " + w.kind + "}")
		budget := func(labels string) doc.Doc {
			return doc.New("policy/v1", "PodDisruptionBudget", "web").
				Spec("{minAvailable: 1, selector: {matchLabels: " + labels + "}}")
		}
		play(t, w.String(), w, func(tr *trial) {
			tr.install(w.chart(node.Old, changesAValue.from, autoscaler, budget(changesAValue.from)))
			tr.Incoming(w.chart(node.New, changesAValue.to, autoscaler, budget(changesAValue.to))...)
			tr.fix()

			tr.begin("evict")
			tr.Expect(tr.Has("PodDisruptionBudget/web", ".status.currentHealthy", "2"))
			tr.replaceEveryPod()
			tr.upgrade()
		})
	}
}

func TestRolloutInProgress(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		halted workload
		image  string
		pods   []string
		next   workload
	}{
		{deployment, node.Broken, []string{node.Old, node.Old, node.Broken}, deployment},
		{daemonSet, node.Broken, []string{node.Old, node.Broken}, daemonSet},
		{
			statefulSet.with("updateStrategy: {rollingUpdate: {partition: 1}}"),
			node.Patched, []string{node.Old, node.Patched},
			statefulSet.with("updateStrategy: {rollingUpdate: {partition: 0}}"),
		},
	} {
		play(t, c.next.String(), c.next, func(tr *trial) {
			tr.installFor(changesAValue)
			tr.Deploy(c.halted.chart(c.image, changesAValue.from)...)
			tr.Expect(tr.runs(c.pods...))
			if c.halted.ref() == daemonSet.ref() {
				tr.repair("recreate") // its controller replaces the surge pod, which serves nothing
			} else {
				tr.fix()
			}
			tr.upgrade()
		})
	}
}
