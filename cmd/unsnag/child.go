package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"syscall"
	"time"
)

// lostLeaseGrace is how long Helm gets to record its failure once the Lease is lost, before it is killed.
const lostLeaseGrace = 10 * time.Second

// execute runs Helm. Signals go to Helm, which decides how to stop.
// If the context interrupted has ended, Helm is not started. When the context held ends, Helm is stopped.
func (h *helmLine) execute(interrupted, held context.Context, std streams) error {
	command := exec.CommandContext(held, h.program, h.args...)
	command.Stdin, command.Stdout, command.Stderr = std.in, std.out, std.err
	command.Cancel = func() error { return command.Process.Signal(syscall.SIGTERM) }
	command.WaitDelay = lostLeaseGrace
	command.SysProcAttr = dieWithParent()
	pipes, err := h.replayInputs(command)
	defer func() {
		for _, pipe := range pipes {
			_ = pipe.Close()
		}
	}()
	if err != nil {
		return err
	}

	signals := make(chan os.Signal, 4)
	signal.Notify(signals, syscall.SIGTERM, os.Interrupt, syscall.SIGQUIT)
	if !signal.Ignored(syscall.SIGHUP) { // as under nohup
		signal.Notify(signals, syscall.SIGHUP)
	}
	defer close(signals)
	defer signal.Stop(signals)
	if interrupted.Err() != nil {
		return fmt.Errorf("helm was not started: %w", context.Cause(interrupted))
	}

	// The kernel ties the child to the thread that started it, not to the process.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := command.Start(); err != nil {
		return err
	}
	go func() {
		for received := range signals {
			_ = command.Process.Signal(received) // fails only if Helm has exited
		}
	}()
	if err := command.Wait(); err != nil {
		return helmError{error: err, code: shellExitCode(command.ProcessState)}
	}
	return nil
}

// helmError is the failure of a Helm that has run.
type helmError struct {
	error

	code int
}

func (e helmError) ExitCode() int { return e.code }

// shellExitCode gives the code as a shell would. It is for a command that failed, so it is never 0.
func shellExitCode(state *os.ProcessState) int {
	if state == nil {
		return 1
	}
	if status, ok := state.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return 128 + int(status.Signal())
	}
	return max(state.ExitCode(), 1)
}
