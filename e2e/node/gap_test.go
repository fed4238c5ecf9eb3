//go:build linux

package node_test

import (
	"fmt"
	"testing"
	"time"

	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unsnag/unsnag/e2e/internal/node"
	"github.com/unsnag/unsnag/e2e/internal/scene"
)

func TestPodsBornBeforeHelm(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		workload workload
		change   labelChange
	}{{deployment, gainsALabel}, {deployment, changesAValue}, {statefulSet, renamesALabel}} {
		play(t, fmt.Sprint(c.workload, "-", c.change.name), c.workload, func(tr *trial) {
			tr.installFor(c.change)
			tr.fix()
			tr.begin("evict")
			tr.replaceEveryPod()
			tr.upgrade()
		})
	}
	for _, w := range []workload{deployment, statefulSet} {
		// The chart leaves the count to others, or Helm 4 would meet a conflict over it.
		w = w.with("replicas: null")
		w.pods = 1
		play(t, fmt.Sprint(w, "-scales-up"), w, func(tr *trial) {
			tr.installFor(changesAValue)
			tr.fix()
			tr.scaleTo(2)
			tr.upgrade()
		})
	}
}

// The release must stay in working order: its pods are replaced when lost, and the Service finds their successors.
func TestHelmNeverRuns(t *testing.T) {
	t.Parallel()
	for _, w := range []workload{deployment, statefulSet} {
		play(t, w.String(), w, func(tr *trial) {
			tr.installFor(changesAValue)
			tr.fix()
			tr.begin("restart")
			before := tr.podsUntouched()
			tr.Edit(w.ref(), "spec: {template: {metadata: {annotations: {kubectl.kubernetes.io/restartedAt: now}}}}")
			tr.Expect(scene.That("the pods are replaced", func() bool { return before() != nil }))
			tr.Expect(tr.rolledOut(), tr.allRun(node.Old))
			time.Sleep(linger)
			tr.check("in the end", tr.noNewCode(), tr.nothingPaused(), tr.noBridgeLeft(), tr.NoOrphans())
		})
	}
}

// replaceEveryPod evicts one after the other, as the drain of a node does.
func (tr *trial) replaceEveryPod() {
	tr.t.Helper()
	for _, pod := range tr.pods() {
		eviction := &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Name: pod.Name}}
		tr.Expect(func() error { return tr.Client.CoreV1().Pods(tr.Namespace).EvictV1(tr.t.Context(), eviction) })
		tr.Expect(tr.allRun(node.Old))
	}
}

func (tr *trial) scaleTo(pods int) {
	tr.t.Helper()
	tr.begin("scale")
	tr.workload.pods = pods
	tr.Patch("kubectl", tr.workload.ref(), fmt.Sprintf("spec: {replicas: %d}", pods), "scale")
	tr.Expect(tr.allRun(node.Old))
}

// rolledOut claims that the controller has brought every replica to the present template.
func (tr *trial) rolledOut() scene.Claim {
	updated := tr.Has(tr.workload.ref(), ".status.updatedReplicas", fmt.Sprint(tr.workload.pods))
	return func() error { return scene.Check(tr.Settled(), updated) }
}
