//go:build linux

package node_test

import (
	"fmt"
	"net"
	"sync/atomic"
	"testing"

	"github.com/unsnag/unsnag/e2e/internal/doc"
	"github.com/unsnag/unsnag/e2e/internal/node"
)

// nodePortsTaken keeps trials apart: a node port is one for the whole cluster.
var nodePortsTaken atomic.Int32

func TestRenamedService(t *testing.T) {
	t.Parallel()
	playEachHelm(t, "node-port", deployment, func(tr *trial) {
		port := fmt.Sprint(30000 + nodePortsTaken.Add(1))
		chart := func(image, name string) []doc.Doc {
			exposed := service(name, plainLabels).
				Spec("{type: NodePort, ports: [{port: 80, targetPort: 8080, nodePort: " + port + "}]}")
			return []doc.Doc{deployment.running(image, plainLabels), exposed}
		}
		oldName := tr.install(chart(node.Old, "web"))
		tr.call("node port", net.JoinHostPort(node.IP, port))
		tr.Incoming(chart(node.New, "storefront")...)

		resolves := tr.Keeps("Service/web", ".spec.clusterIP")
		tr.fix()
		tr.check("after fix", resolves)
		tr.hangUp(oldName)
		tr.callService("storefront")
		tr.upgrade()
		tr.Expect(tr.Gone("Service/web"))
	})
}
