package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
)

// stage gives a scene what a test would: clean-ups, and a way to fail.
type stage struct {
	ctx      context.Context
	cleanups []func()
	err      error
}

// perform runs a story and then its clean-ups, also after a failure or a signal.
func perform(ctx context.Context, story func(*stage)) error {
	s := &stage{ctx: ctx}
	finish(func() { story(s) })
	for _, cleanup := range slices.Backward(s.cleanups) {
		finish(cleanup)
	}
	if ctx.Err() != nil {
		return errors.New("interrupted; the control plane is removed")
	}
	return s.err
}

// finish runs a step in a goroutine of its own, which Fatalf may end.
func finish(step func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		step()
	}()
	<-done
}

func (s *stage) Helper() {}

func (s *stage) Context() context.Context {
	return s.ctx
}

func (s *stage) Cleanup(cleanup func()) {
	s.cleanups = append(s.cleanups, cleanup)
}

func (s *stage) Fatalf(format string, args ...any) {
	s.err = errors.Join(s.err, fmt.Errorf(format, args...))
	runtime.Goexit()
}

func (s *stage) TempDir() string {
	dir, err := os.MkdirTemp("", "unsnag-demo-")
	if err != nil {
		s.Fatalf("%v", err)
	}
	s.Cleanup(func() {
		if err := os.RemoveAll(dir); err != nil {
			s.Fatalf("%v", err)
		}
	})
	return dir
}
