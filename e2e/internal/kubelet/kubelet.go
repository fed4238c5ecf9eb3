// Package kubelet runs the pods of Jobs on a control plane that has no nodes.
//
// It takes the pod as the API server admitted it, fills its volumes and variables from the cluster, runs its containers in
// order and reports the phase, so that the Job controller and whoever waits for the Job go on as they would.
package kubelet

import (
	"os"
	"path/filepath"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unsnag/unsnag/e2e/internal/scene"
)

// Runtime runs a container to its end.
type Runtime func(s *scene.Scene, container Container) *scene.Result

// Container is a container with everything that it refers to looked up.
type Container struct {
	Pod  *corev1.Pod
	Spec corev1.Container
	// Args and Env are expanded; Env holds NAME=value.
	Args, Env []string
	Mounts    []Mount
	// TerminationLog is the file that stands for the container's termination message path.
	TerminationLog string
}

// Mount is a volume's folder and where the container sees it.
type Mount struct {
	Source, Target string
	ReadOnly       bool
}

// Exit is the end of a pod: that of the container which ran last.
type Exit struct {
	*scene.Result
	// Message is the container's termination message.
	Message string
}

// RunJob waits for a pod of the Job that has not run yet, and runs it.
func RunJob(s *scene.Scene, name string, runtime Runtime) Exit {
	s.T.Helper()
	pod := pendingPod(s, name)
	// The authorizer learns of bindings late.
	s.Expect(s.May(pod.Spec.ServiceAccountName, "get", "secrets"))
	volumes := fillVolumes(s, pod)

	var exit Exit
	phase := corev1.PodSucceeded
	for _, spec := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		container := prepare(s, pod, spec, volumes)
		exit.Result = runtime(s, container)
		message, err := os.ReadFile(container.TerminationLog)
		s.Must(err)
		exit.Message = string(message)
		if exit.Exit != 0 {
			phase = corev1.PodFailed
			break
		}
	}
	s.Patch("kubelet", "Pod/"+pod.Name, "status: {phase: "+string(phase)+"}", "status")
	return exit
}

func pendingPod(s *scene.Scene, job string) (pod *corev1.Pod) {
	s.T.Helper()
	s.Expect(scene.That("Job/"+job+" has a pending pod", func() bool {
		pods, err := s.Client.CoreV1().Pods(s.Namespace).List(s.T.Context(),
			metav1.ListOptions{LabelSelector: "job-name=" + job, FieldSelector: "status.phase=Pending"})
		s.Must(err)
		if len(pods.Items) > 0 {
			pod = &pods.Items[0]
		}
		return pod != nil
	}))
	return pod
}

func prepare(s *scene.Scene, pod *corev1.Pod, spec corev1.Container, volumes map[string]Mount) Container {
	s.T.Helper()
	container := Container{Pod: pod, Spec: spec, TerminationLog: filepath.Join(s.T.TempDir(), "termination-log")}
	writeFile(s, container.TerminationLog, nil, 0o666)

	known := map[string]string{}
	for _, variable := range spec.Env {
		known[variable.Name] = valueOf(s, pod, variable, known)
		container.Env = append(container.Env, variable.Name+"="+known[variable.Name])
	}
	for _, arg := range spec.Args {
		container.Args = append(container.Args, expand(arg, known))
	}
	for _, mount := range spec.VolumeMounts {
		volume := volumes[mount.Name]
		container.Mounts = append(container.Mounts, Mount{volume.Source, mount.MountPath, volume.ReadOnly || mount.ReadOnly})
	}
	return container
}

// writeFile sets the mode whatever the umask, since a container's user is not the test's.
func writeFile(s *scene.Scene, path string, data []byte, mode os.FileMode) {
	s.T.Helper()
	s.Must(os.WriteFile(path, data, mode))
	s.Must(os.Chmod(path, mode))
}
