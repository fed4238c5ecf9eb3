// Command unsnag rehearses a Helm upgrade against the API server, and repairs what would make it fail.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"
)

func main() {
	// Further signals stay caught, so that the step in hand is finished and the Lease freed.
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	exitCode := run(ctx, os.Args[1:], streams{in: os.Stdin, out: os.Stdout, err: os.Stderr})
	stop()
	os.Exit(exitCode)
}
