// Command record runs the command in its arguments, and meanwhile stages the faults that it asks for on a real
// control plane. `make record` runs the fast tests under it.
package main

import (
	"context"
	"errors"
	"fmt"
	"net/http/httptest"
	"os"
	"os/exec"
	"os/signal"
	"syscall"

	"github.com/unsnag/unsnag/e2e/internal/scene"
	"github.com/unsnag/unsnag/internal/staging"
)

func main() {
	if err := record(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "record:", err)
		os.Exit(1)
	}
}

func record(args []string) error {
	if len(args) == 0 {
		return errors.New("expected a command, such as go test ./job/")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	server := httptest.NewServer(stagehand{})
	tests := exec.CommandContext(ctx, args[0], args[1:]...)
	tests.Env = append(os.Environ(), staging.Variable+"="+server.URL)
	tests.Stdout, tests.Stderr = os.Stdout, os.Stderr
	err := tests.Run()

	server.CloseClientConnections()
	server.Close()
	return errors.Join(err, scene.StopShared())
}
