// Package flux_test runs unsnag beside the real helm-controller. The tests stand in for source-controller: they serve
// artifacts on loopback and write the sources' status.
package flux_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"github.com/unsnag/unsnag/e2e/internal/doc"
	"github.com/unsnag/unsnag/e2e/internal/plane"
	"github.com/unsnag/unsnag/e2e/internal/scene"
	"github.com/unsnag/unsnag/e2e/internal/tools"
)

// sourceController supplies only its CRDs.
const sourceController = "github.com/fluxcd/source-controller@v1.9.1"

var controller struct {
	binary string
	crds   []string
	start  sync.Once
	cmd    *exec.Cmd
}

func TestMain(m *testing.M) {
	if err := buildController(context.Background()); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	code := scene.Main(m)
	if controller.cmd != nil {
		_ = controller.cmd.Process.Kill() // fails only if it has ended already
		_ = controller.cmd.Wait()         // reports the kill
	}
	os.Exit(code)
}

func buildController(ctx context.Context) error {
	// Without inlining and debug information it builds faster.
	binary, helm, err := tools.GoTool(ctx, "controller", "github.com/fluxcd/helm-controller", "-gcflags=all=-l -dwarf=false", "-ldflags=-s -w")
	if err != nil {
		return err
	}
	_, sources, err := tools.GoModule(ctx, os.TempDir(), sourceController)
	if err != nil {
		return err
	}
	controller.binary = binary
	for _, module := range []string{helm, sources} {
		files, err := filepath.Glob(filepath.Join(module, "config", "crd", "bases", "*.yaml"))
		if err != nil {
			return err
		}
		controller.crds = append(controller.crds, files...)
	}
	return nil
}

// startController runs one helm-controller for all scenes. Its log is in the plane's folder.
func startController(s *scene.Scene) {
	s.T.Helper()
	controller.start.Do(func() {
		for _, file := range controller.crds {
			crd, err := os.ReadFile(file)
			s.Must(err)
			s.Create(doc.Doc(crd))
		}
		addresses, err := plane.FreeAddresses(s.T.Context(), 2)
		s.Must(err)
		log, err := os.Create(filepath.Join(s.Plane.Dir, "helm-controller.log"))
		s.Must(err)
		defer log.Close()
		cmd := exec.CommandContext(context.Background(), controller.binary, "--metrics-addr="+addresses[0], "--health-addr="+addresses[1],
			"--concurrent=12", "--requeue-dependency=1s", "--max-retry-delay=1m", "--http-retry=0", "--feature-gates=ExternalArtifact=true")
		cmd.Env = []string{"KUBECONFIG=" + s.Plane.Kubeconfig, "HOME=" + s.Plane.Dir, "GOGC=400"}
		cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = log, log, tools.Tied()
		s.Must(cmd.Start())
		controller.cmd = cmd
	})
	if controller.cmd == nil {
		s.T.Fatalf("helm-controller did not start")
	}
}
