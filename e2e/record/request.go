package main

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"slices"
)

// requestT is the scene.T of one HTTP request: a failure becomes its answer, and the cleanups run when it ends.
type requestT struct {
	response http.ResponseWriter
	request  *http.Request
	cleanups []func()
}

// failure unwinds a staging, as testing.T's Fatalf does a test.
type failure string

func (t *requestT) Helper()                  {}
func (t *requestT) Context() context.Context { return t.request.Context() }
func (t *requestT) Cleanup(cleanup func())   { t.cleanups = append(t.cleanups, cleanup) }

func (t *requestT) Fatalf(format string, args ...any) {
	panic(failure(fmt.Sprintf(format, args...)))
}

func (t *requestT) TempDir() string {
	dir, err := os.MkdirTemp("", "unsnag-record-")
	t.must(err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) }) // a folder left behind harms no recording
	return dir
}

func (t *requestT) must(err error) {
	if err != nil {
		t.Fatalf("%v", err)
	}
}

// end must be deferred.
func (t *requestT) end() {
	cause := recover()
	for _, cleanup := range slices.Backward(t.cleanups) {
		cleanup()
	}
	if text, failed := cause.(failure); failed {
		http.Error(t.response, string(text), http.StatusInternalServerError)
	} else if cause != nil {
		panic(cause)
	}
}
