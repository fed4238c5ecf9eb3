//go:build linux

package node

import (
	"context"
	"os/exec"
	"strings"

	"github.com/unsnag/unsnag/e2e/internal/tools"
)

// IP is the node's address, at which node ports answer.
const IP = "192.168.77.1"

const (
	podRange     = "10.88.0.0/22"
	serviceRange = "10.96.0.0/16" // as the plane's API server has it
)

// setUpNetwork adds no default route, and no link that leaves the namespace.
func setUpNetwork(ctx context.Context) error {
	for _, command := range []string{
		"link set lo up",
		// Not every kernel has dummy links. A bridge without ports does as well.
		"link add name island type bridge",
		"address add " + IP + "/32 dev island",
		"link set island up",
		// A connection needs a route before kube-proxy's rules can see it.
		"route add " + serviceRange + " dev island",
	} {
		if _, err := tools.Output(exec.CommandContext(ctx, "ip", strings.Fields(command)...)); err != nil {
			return err
		}
	}
	return nil
}
