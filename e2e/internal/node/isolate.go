//go:build linux

package node

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"syscall"

	"github.com/unsnag/unsnag/e2e/internal/tools"
)

// cgroupVariable tells process 1 the name of the cgroups that were made for it.
const cgroupVariable = "E2E_NODE_CGROUP"

var errNotRoot = errors.New("the node tests need root, to make namespaces and cgroups and to run containers")

// isolate fetches all that needs a network, and then runs process 1 of the new namespaces to its end.
func isolate(ctx context.Context) (code int, err error) {
	if os.Geteuid() != 0 {
		return 0, errNotRoot
	}
	hierarchies, err := ownCgroups()
	if err != nil {
		return 0, err
	}
	if _, err := fetchPrograms(ctx); err != nil {
		return 0, err
	}
	binary, err := tools.Unsnag()
	if err != nil {
		return 0, err
	}

	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	name := fmt.Sprint("unsnag-node-", os.Getpid())
	defer func() { err = errors.Join(err, hierarchies.remove(name)) }()
	if err := hierarchies.create(name); err != nil {
		return 0, err
	}

	first := selfAs(ctx, roleInit)
	first.Env = append(os.Environ(), cgroupVariable+"="+name, "E2E_BINARY="+binary, "E2E_CLUSTER=")
	first.SysProcAttr.Cloneflags = syscall.CLONE_NEWPID | syscall.CLONE_NEWNET | syscall.CLONE_NEWIPC
	err = first.Run()
	if exit := new(exec.ExitError); errors.As(err, &exit) && exit.Exited() {
		return exit.ExitCode(), nil
	}
	return 0, err
}

// superviseTests is process 1. The tests cannot be that themselves: reaping would take exit codes from os/exec.
func superviseTests() (int, error) {
	hierarchies, err := ownCgroups()
	if err != nil {
		return 0, err
	}
	// A cgroup namespace is rooted where its maker stands.
	if err := hierarchies.enter(os.Getenv(cgroupVariable)); err != nil {
		return 0, err
	}
	tests := selfAs(context.Background(), roleTests)
	// After unsharing mounts, Go also stops their propagation to the machine.
	tests.SysProcAttr.Unshareflags = syscall.CLONE_NEWNS | syscall.CLONE_NEWCGROUP | syscall.CLONE_NEWUTS
	if err := tests.Start(); err != nil {
		return 0, err
	}
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, 0, nil)
		if err != nil && !errors.Is(err, syscall.EINTR) {
			return 0, err
		}
		if pid == tests.Process.Pid {
			return status.ExitStatus(), nil
		}
	}
}

// selfAs prepares the test binary with its present arguments.
func selfAs(ctx context.Context, role string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "/proc/self/exe", os.Args[1:]...)
	cmd.Args[0] = role
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = os.Stdout, os.Stderr, tools.Tied()
	return cmd
}
