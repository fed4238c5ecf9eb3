// Command unsnag rehearses a Helm upgrade against the API server, and repairs what would make it fail.
package main

import (
	"context"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"
)

// heapGrowth is below Go's 100, since a plan holds every object several times over until it ends.
const heapGrowth = 65

// letHeapGrow sets the collector's target in percent, unless the user has.
func letHeapGrow(percent int) {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(percent)
	}
}

func main() {
	letHeapGrow(heapGrowth)
	// Further signals stay caught, so that the step in hand is finished and the Lease freed.
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	exitCode := run(ctx, arguments(os.Args), streams{in: os.Stdin, out: os.Stdout, err: os.Stderr})
	stop()
	os.Exit(exitCode)
}
