package kubelet

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/unsnag/unsnag/e2e/internal/scene"
)

// Process is the Runtime that needs no privileges. It runs the scene's unsnag or Helm in the image's place, with the
// token of the pod's account and with paths under a mount rewritten. unsnag's Result has its report.
func Process(s *scene.Scene, container Container) *scene.Result {
	s.T.Helper()
	pod := *s
	pod.Kubeconfig = filepath.Join(s.T.TempDir(), "kubeconfig")
	pod.UseToken(s.Token(container.Pod.Spec.ServiceAccountName))
	// PATH leads to no helm, as in the image.
	pod.Env = slices.Concat([]string{
		"PATH=" + s.T.TempDir(), "KUBECONFIG=" + pod.Kubeconfig, "HELM_NAMESPACE=" + container.Pod.Namespace,
		"UNSNAG_OUTPUT=json", "UNSNAG_TERMINATION_LOG=" + container.TerminationLog,
	}, container.onHost(container.Env))

	command := container.Spec.Command
	if len(command) == 0 {
		command = []string{"unsnag"}
	}
	args := slices.Concat(command[1:], container.onHost(container.Args))
	if len(args) == 0 {
		args = []string{"fix"}
	}
	if command[0] == "helm" {
		return pod.Start(pod.Command(s.HelmPath(), args...)).Wait()
	}
	return pod.StartUnsnag(args...).Wait()
}

// onHost rewrites the paths that follow = or a comma.
func (c Container) onHost(texts []string) []string {
	var pairs []string
	for _, mount := range c.Mounts {
		pairs = append(pairs, "="+mount.Target, "="+mount.Source, ","+mount.Target, ","+mount.Source)
	}
	replacer := strings.NewReplacer(pairs...)
	rewritten := make([]string, len(texts))
	for i, text := range texts {
		rewritten[i] = replacer.Replace(text)
	}
	return rewritten
}
