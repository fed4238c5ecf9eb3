package e2e_test

import (
	"testing"

	"github.com/unsnag/unsnag/e2e/internal/example"
	"github.com/unsnag/unsnag/e2e/internal/kubelet"
	"github.com/unsnag/unsnag/e2e/internal/scene"
)

// applyCIJob wedges the release and applies a Job of examples/ci with its account.
func applyCIJob(s *scene.Scene, file string) {
	example.Wedge(s)
	dir := example.Copy(s, example.Serve(s)) + "/ci/"
	example.Kubectl(s, nil, "apply", "--filename", dir+"account.yaml", "--filename", dir+file).Exits(0)
}

func TestCIJob(t *testing.T) {
	t.Parallel()
	s := scene.Single(t)
	applyCIJob(s, "job.yaml")
	kubelet.RunJob(s, "web-unsnag", kubelet.Process).Exits(0)
	s.Upgrade("--set=greeting=hello").Exits(0)
	s.Expect(example.Upgraded(s))
}

func TestCIInitContainer(t *testing.T) {
	t.Parallel()
	s := scene.Single(t)
	applyCIJob(s, "init-container.yaml")
	kubelet.RunJob(s, "deploy-web", kubelet.Process).Exits(0).Mentions("has been upgraded")
	s.Expect(example.Upgraded(s))
}
