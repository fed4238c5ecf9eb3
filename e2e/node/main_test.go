//go:build linux

// Package node_test measures what repairs cost running pods: a client calls their Service throughout, with no retry.
package node_test

import (
	"os"
	"testing"

	"github.com/unsnag/unsnag/e2e/internal/node"
)

func TestMain(m *testing.M) {
	os.Exit(node.Main(m))
}
