// Package e2e_test drives the unsnag binary and real Helm against a real API server. Package scene shows how to write a test.
package e2e_test

import (
	"os"
	"testing"

	"github.com/unsnag/unsnag/e2e/internal/scene"
)

func TestMain(m *testing.M) {
	os.Exit(scene.Main(m))
}
