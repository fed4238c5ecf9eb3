// Command unsnag rehearses a Helm upgrade against the API server, and repairs what would make it fail.
package main

import (
	"context"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"sync/atomic"
	"syscall"
)

// heapGrowth is below Go's 100, since a plan holds every object several times over until it ends.
const heapGrowth = 65

// firstHeapGrowth puts off the first collection until the heap has about 30 MiB, which a small release never needs.
const firstHeapGrowth = 500

// collectLate lets the heap grow freely up to its first collection.
func collectLate() {
	letHeapGrow(firstHeapGrowth)
	runtime.AddCleanup(new([32]byte), func(percent int) {
		// A command may have set a target of its own by now.
		if heapTarget.Load() == firstHeapGrowth {
			letHeapGrow(percent)
		}
	}, heapGrowth)
}

// heapTarget is the percentage that was last asked for.
var heapTarget atomic.Int64

// letHeapGrow sets the collector's target in percent, unless the user has.
func letHeapGrow(percent int) {
	heapTarget.Store(int64(percent))
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(percent)
	}
}

func main() {
	collectLate()
	// Further signals stay caught, so that the step in hand is finished and the Lease freed.
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	exitCode := run(ctx, arguments(os.Args), streams{in: os.Stdin, out: os.Stdout, err: os.Stderr})
	stop()
	os.Exit(exitCode)
}
