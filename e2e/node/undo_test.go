//go:build linux

package node_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/unsnag/unsnag/e2e/internal/node"
	"github.com/unsnag/unsnag/e2e/internal/proxy"
)

func TestUndo(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		workload workload
		change   labelChange
	}{
		{deployment, changesAValue}, {deployment, gainsALabel},
		{statefulSet, changesAValue}, {daemonSet, renamesALabel},
	} {
		play(t, fmt.Sprint(c.workload, "-", c.change.name), c.workload, func(tr *trial) {
			tr.installFor(c.change)
			tr.undoes(func() { tr.fix() })
			tr.Incoming(c.workload.chart(node.New, c.change.from)...)
			tr.upgrade()
		})
	}
}

// The traffic goes on while nobody finishes the repair, and while the next run does.
func TestKilledMidway(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name     string
		workload workload
		after    func(proxy.Request) bool
	}{
		{"after-a-service", deployment, writeTo("services")},
		{"after-the-delete", deployment, deleteOf("deployments")},
		{"after-a-pod", statefulSet, writeTo("pods")},
		{"after-the-delete", statefulSet, deleteOf("statefulsets")},
		{"after-a-revision", daemonSet, writeTo("controllerrevisions")},
	} {
		play(t, fmt.Sprint(c.workload, "-", c.name), c.workload, func(tr *trial) {
			tr.installFor(changesAValue)
			untouched := tr.podsUntouched()
			tr.killFix(c.after)
			tr.repair("recreate")
			tr.check("after the second run", untouched)
			tr.upgrade()
		})
	}
	play(t, "deployment-then-undo", deployment, func(tr *trial) {
		tr.installFor(changesAValue)
		tr.undoes(func() { tr.killFix(deleteOf("deployments")) })
	})
}

func writeTo(resource string) func(proxy.Request) bool {
	return func(r proxy.Request) bool { return r.IsWrite() && strings.Contains(r.Path, "/"+resource) }
}

func deleteOf(resource string) func(proxy.Request) bool {
	return func(r proxy.Request) bool { return r.Method == http.MethodDelete && writeTo(resource)(r) }
}

// killFix kills a run once the API server has taken its first write of a sort.
func (tr *trial) killFix(after func(proxy.Request) bool) {
	tr.t.Helper()
	tr.begin("killed")
	gate := tr.Proxy.Stop(after, 1, proxy.After)
	fix := tr.StartUnsnag(tr.Args("fix", "--allow", "recreate")...)
	if _, reached := fix.KillAt(gate); !reached {
		fix.Wait().Fatalf("it never made the write after which it is to be killed")
	}
	time.Sleep(linger)
	// The next run would wait half a minute for the dead one's Lease.
	for _, lease := range tr.List("Lease") {
		tr.Patch("clock", "Lease/"+lease.GetName(), "spec: {renewTime: '2001-01-01T00:00:00.000000Z'}")
	}
}

// undoes asserts that undo takes back what the repair did, with the same pods.
func (tr *trial) undoes(repair func()) {
	tr.t.Helper()
	untouched := tr.podsUntouched()
	selector, served := tr.Keeps(tr.workload.ref(), ".spec.selector"), tr.Keeps("Service/web", ".spec.selector")
	repair()
	tr.begin("undo")
	tr.Undo().Exits(0)
	time.Sleep(linger)
	tr.Expect(tr.NoOrphans())
	tr.check("after undo", untouched, selector, served, tr.noNewCode(), tr.nothingPaused(), tr.noBridgeLeft())
}
