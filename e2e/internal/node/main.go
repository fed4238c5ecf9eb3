//go:build linux

// Package node gives the shared control plane one real node: containerd, a kubelet, kube-proxy and a scheduler.
//
// The test binary runs three times, each the child of the one before:
//
//  1. On the machine, it fetches the programs and makes the cgroups.
//  2. As process 1 of new namespaces, it reaps orphans. Its end is the end of every server and pod.
//  3. Below that, it sets up mounts and network, starts the node and runs the tests.
package node

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/unsnag/unsnag/e2e/internal/plane"
	"github.com/unsnag/unsnag/e2e/internal/scene"
	"github.com/unsnag/unsnag/e2e/internal/tools"
)

// The names under which the test binary starts itself.
const (
	roleInit  = "unsnag-node-init"
	roleTests = "unsnag-node-tests"
)

// shared is set before the first test starts.
var shared *plane.Plane

// Main runs a package's tests beside a node, and returns the exit code. Call it from TestMain.
func Main(m *testing.M) int {
	var code int
	var err error
	switch os.Args[0] {
	case roleInit:
		code, err = superviseTests()
	case roleTests:
		code, err = runTests(context.Background(), m)
	default:
		code, err = isolate(context.Background())
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return code
}

func runTests(ctx context.Context, m *testing.M) (int, error) {
	programs, err := fetchPrograms(ctx)
	if err != nil {
		return 0, err
	}
	if err := mountPrivately(); err != nil {
		return 0, err
	}
	if err := programs.putOnPath(); err != nil {
		return 0, err
	}
	if err := setUpNetwork(ctx); err != nil {
		return 0, err
	}
	if shared, err = plane.Start(ctx, plane.DefaultVersion()); err != nil {
		return 0, err
	}
	if err := join(ctx, shared, programs); err != nil {
		return 0, errors.Join(fmt.Errorf("starting the node: %w", err), saveLogs())
	}
	if code := scene.Main(m); code != 0 {
		return code, errors.Join(shared.Crashed(), saveLogs())
	}
	return 0, shared.Crashed()
}

// saveLogs copies the servers' logs to the checkout, since the private file systems end with the tests.
func saveLogs() error {
	root, err := tools.Root()
	if err != nil {
		return err
	}
	target := filepath.Join(root, ".tools", "node-logs")
	if err := os.MkdirAll(target, 0o750); err != nil {
		return err
	}
	logs, err := filepath.Glob(filepath.Join(shared.Dir, "*.log"))
	if err != nil {
		return err
	}
	for _, log := range logs {
		text, err := os.ReadFile(log)
		if err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(target, filepath.Base(log)), text, 0o600); err != nil {
			return err
		}
	}
	fmt.Fprintln(os.Stderr, "the servers' logs are in", target)
	return nil
}
