//go:build linux

package node_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unsnag/unsnag/e2e/internal/node"
	"github.com/unsnag/unsnag/e2e/internal/scene"
)

func (tr *trial) pods() []corev1.Pod {
	tr.t.Helper()
	list, err := tr.Client.CoreV1().Pods(tr.Namespace).List(tr.t.Context(), metav1.ListOptions{})
	tr.Must(err)
	return list.Items
}

func imageOf(pod *corev1.Pod) string {
	return pod.Spec.Containers[0].Image
}

func isReady(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(condition corev1.PodCondition) bool {
		return condition.Type == corev1.PodReady && condition.Status == corev1.ConditionTrue
	})
}

// runs claims that there is exactly one pod for each image given. All are ready, but for those of node.Broken.
func (tr *trial) runs(images ...string) scene.Claim {
	return func() error {
		var running []string
		for _, pod := range tr.pods() {
			if pod.DeletionTimestamp != nil {
				return fmt.Errorf("Pod/%s is stopping", pod.Name)
			}
			if imageOf(&pod) != node.Broken && !isReady(&pod) {
				return fmt.Errorf("Pod/%s is not ready", pod.Name)
			}
			running = append(running, imageOf(&pod))
		}
		slices.Sort(running)
		if !slices.Equal(running, slices.Sorted(slices.Values(images))) {
			return fmt.Errorf("the pods run %v, want %v", running, images)
		}
		return nil
	}
}

// allRun claims that the workload has all its pods, ready and of this image.
func (tr *trial) allRun(image string) scene.Claim {
	return tr.runs(slices.Repeat([]string{image}, tr.workload.pods)...)
}

// podsUntouched claims that the pods of this moment will be the only ones, and that none will have been restarted.
func (tr *trial) podsUntouched() scene.Claim {
	tr.t.Helper()
	same := tr.SamePods(len(tr.pods()))
	return func() error {
		for _, pod := range tr.pods() {
			for _, container := range pod.Status.ContainerStatuses {
				if container.RestartCount > 0 {
					return fmt.Errorf("Pod/%s was restarted", pod.Name)
				}
			}
		}
		return same()
	}
}

func (tr *trial) noNewCode() scene.Claim {
	return scene.That("no pod has had the new code", func() bool { return !tr.images.saw(node.New) })
}

// nothingPaused relies on the charts here, which all ask for rolling updates.
func (tr *trial) nothingPaused() scene.Claim {
	ref := tr.workload.ref()
	rolls := tr.Has(ref, ".spec.updateStrategy.type", "RollingUpdate")
	if tr.workload.kind == deployment.kind {
		rolls = tr.Has(ref, ".spec.paused", "")
	}
	return func() error { return scene.Check(rolls, tr.Has(ref, ".metadata.annotations.unsnag/hold", "")) }
}

// noBridgeLeft claims that no label of unsnag's is on a pod or a Service, or in a Service's selector.
func (tr *trial) noBridgeLeft() scene.Claim {
	return func() error {
		services, err := tr.Client.CoreV1().Services(tr.Namespace).List(tr.t.Context(), metav1.ListOptions{})
		tr.Must(err)
		var faults []error
		for _, service := range services.Items {
			faults = append(faults, noBridge("the labels of Service/"+service.Name, service.Labels),
				noBridge("the selector of Service/"+service.Name, service.Spec.Selector))
		}
		for _, pod := range tr.pods() {
			faults = append(faults, noBridge("the labels of Pod/"+pod.Name, pod.Labels))
		}
		return errors.Join(faults...)
	}
}

func noBridge(where string, labels map[string]string) error {
	for key := range labels {
		if strings.HasPrefix(key, "unsnag") {
			return fmt.Errorf("%s is left in %s", key, where)
		}
	}
	return nil
}
