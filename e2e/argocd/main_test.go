// Package argocd_test runs the chart and the examples through the syncs of a real Argo CD: its application controller,
// repo-server and API server, with Redis. The tests stand in for the kubelet.
package argocd_test

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/unsnag/unsnag/e2e/internal/scene"
	"github.com/unsnag/unsnag/e2e/internal/tools"
)

const redisVersion, kustomizeVersion = "8.8.0", "5.8.1"

// installed holds the paths of the programs, and the folder of Argo CD's source, which has its CRDs.
var installed struct{ argo, redis, helm, kustomize, source string }

func TestMain(m *testing.M) {
	if err := install(context.Background()); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	// A sync is mostly waiting. A -parallel flag, parsed later, still wins.
	if err := flag.Set("test.parallel", "6"); err != nil {
		panic(err)
	}
	code := m.Run()
	// The servers write into the plane's folder, so they end before it is removed.
	stopServers()
	if err := scene.StopShared(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	os.Exit(code)
}

// program takes a program from conda-forge, or else from PATH.
func program(ctx context.Context, name, version string) (string, error) {
	if tools.HasMicromamba() {
		return tools.Conda(ctx, name, version, name)
	}
	return exec.LookPath(name)
}

func install(ctx context.Context) (err error) {
	if installed.redis, err = program(ctx, "redis-server", redisVersion); err != nil {
		return err
	}
	if installed.kustomize, err = program(ctx, "kustomize", kustomizeVersion); err != nil {
		return err
	}
	if installed.helm, err = tools.Helm3.Path(ctx); err != nil {
		return err
	}
	if _, installed.source, err = tools.GoModule(ctx, "programs", "github.com/argoproj/argo-cd/v3"); err != nil {
		return err
	}
	root, err := tools.Root()
	if err != nil {
		return err
	}
	// A fixed path spares the link when nothing has changed.
	installed.argo = filepath.Join(root, ".tools", "build", "argocd")
	build := exec.CommandContext(ctx, "go", "build", "-C", "programs", "-ldflags=-s -w", "-o", installed.argo)
	_, err = tools.Output(build)
	return err
}
