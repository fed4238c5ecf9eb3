package e2e_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/unsnag/unsnag/e2e/internal/doc"
	"github.com/unsnag/unsnag/e2e/internal/example"
	"github.com/unsnag/unsnag/e2e/internal/scene"
)

// dieInHook stages an upgrade whose Helm is killed while it waits for the hook Job/migrate.
func dieInHook(s *scene.Scene, hook doc.Doc) {
	settings := doc.ConfigMap("settings", "{}")
	s.Deploy(settings)
	s.Incoming(settings)
	helm := s.StartDeploy([]doc.Doc{settings, hook.Hook("pre-upgrade")})
	s.Expect(s.Exists("Job/migrate"))
	helm.Kill()
	s.Flags = []string{"--stale-after=1s"}
	s.AwaitSilence(time.Second)
}

func TestThePrintedCommandEndsTheWait(t *testing.T) {
	t.Parallel()
	s := scene.Single(t)
	dieInHook(s, doc.Job("migrate"))
	s.Expect(s.Count("Pod", 1))
	s.Patch("kubelet", "Pod/"+s.List("Pod")[0].GetName(), "status: {containerStatuses: [{name: app, image: 'app:1', "+
		"imageID: '', ready: false, restartCount: 0, state: {waiting: {reason: ImagePullBackOff}}}]}", "status")

	// The command must lead to the same cluster, whatever its file is called.
	kubeconfig := filepath.Join(s.Dir, "it's a $config")
	s.Must(os.Symlink(s.Kubeconfig, kubeconfig))
	waiting := s.Plan("--kubeconfig", kubeconfig).Exits(4).
		Mentions("Job/migrate is still not done after", "ImagePullBackOff", "--kubeconfig=")
	for _, format := range []string{"text", "markdown", "none"} {
		s.Plan("--output", format).Exits(4).Mentions("kubectl delete job migrate --namespace $NS")
	}

	shell := s.Command("/bin/sh", "-c", waiting.Finding("pending-operation", scene.Waiting).Kubectl)
	shell.Env = append(shell.Env, "PATH="+filepath.Dir(example.KubectlPath(s)))
	s.Start(shell).Wait().Exits(0)
	s.Fix().Exits(0).Finds("pending-operation", scene.Repaired)
	s.Upgrade().Exits(0)
}

func TestWaitingSaysWhyAHookHasNoPod(t *testing.T) {
	t.Parallel()
	s := scene.Single(t)
	dieInHook(s, doc.Job("migrate").Pod("serviceAccountName: absent"))
	s.Expect(s.Count("Pod", 0), scene.That("the Job's controller has given its reason", func() bool {
		return slices.ContainsFunc(s.List("Event"), func(event unstructured.Unstructured) bool {
			return event.Object["reason"] == "FailedCreate"
		})
	}))
	scan(s, s.Release, "--stale-after=1s").Exits(0).Finds("pending-operation", scene.Waiting).
		Mentions("cannot create its pod", "absent", "kubectl delete job migrate")
}
