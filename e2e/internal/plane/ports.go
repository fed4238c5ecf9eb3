package plane

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"sync/atomic"
)

// Ports come from below the kernel's ephemeral range, in which any connection could take one before its server starts.
const firstPort, portCount = 15000, 15000

var (
	// portOffset keeps test processes apart, and portsTried the servers of one.
	portOffset = rand.Int64N(portCount)
	portsTried atomic.Int64
)

// FreeAddresses returns distinct loopback addresses that nothing listens on.
func FreeAddresses(ctx context.Context, count int) ([]string, error) {
	var addresses []string
	for len(addresses) < count {
		tried := portsTried.Add(1)
		address := fmt.Sprint("127.0.0.1:", firstPort+(portOffset+tried)%portCount)
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
		if err == nil {
			addresses, err = append(addresses, address), listener.Close()
		}
		if err != nil && tried >= portCount {
			return nil, fmt.Errorf("no free port: %w", err)
		}
	}
	return addresses, nil
}
