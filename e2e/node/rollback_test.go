//go:build linux

package node_test

import (
	"testing"

	"github.com/unsnag/unsnag/e2e/internal/node"
)

func TestRollback(t *testing.T) {
	t.Parallel()
	for _, w := range allKinds {
		playEachHelm(t, w.String(), w, func(tr *trial) {
			tr.installFor(changesAValue)
			tr.fix()
			tr.upgrade()
			tr.rollBack()
		})
	}
}

func TestRollbackOnFailure(t *testing.T) {
	t.Parallel()
	playEachHelm(t, deployment.String(), deployment, func(tr *trial) {
		tr.install(deployment.chart(node.Old, changesAValue.from))
		tr.Incoming(deployment.chart(node.Broken, changesAValue.to)...)
		untouched := tr.podsUntouched()
		tr.fix()

		flag := "--atomic"
		if tr.Helm4() {
			flag = "--rollback-on-failure"
		}
		tr.begin("helm")
		// The upgrade takes all of this time, and the rollback may take as much.
		tr.Upgrade(flag, "--timeout=25s").Fails("has been rolled back")
		tr.settlesOn(node.Old)
		tr.check("after the rollback", untouched)
	})
}

// rollBack runs stock Helm with no revision, after which the old code must serve.
func (tr *trial) rollBack() {
	tr.t.Helper()
	tr.begin("rollback")
	tr.Helm(append([]string{"rollback", tr.Release}, waitForPods...)...).Exits(0)
	tr.settlesOn(node.Old)
}
