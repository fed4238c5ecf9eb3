package scene

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// RunPods never makes a pod ready that has BrokenImage, or a volume named BrokenVolume.
const (
	BrokenImage  = "app:broken"
	BrokenVolume = "broken"
)

const (
	podIsReady = `{"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}}`
	podCrashes = `{"status": {"phase": "Running", "containerStatuses": [{"name": "app", "image": "", "imageID": "",
		"ready": false, "restartCount": 5, "state": {"waiting": {"reason": "CrashLoopBackOff"}}}]}}`
)

// RunPods stands in for a kubelet until the test ends. Each pod becomes ready at once, or crashes.
func (s *Scene) RunPods() { s.repeat(s.startPods) }

// startPods leaves to its next turn whatever fails.
func (s *Scene) startPods(ctx context.Context) {
	pods := s.Client.CoreV1().Pods(s.Namespace)
	pending, err := pods.List(ctx, metav1.ListOptions{FieldSelector: "status.phase=" + string(corev1.PodPending)})
	if err != nil {
		return
	}
	for _, pod := range pending.Items {
		status := podIsReady
		isBroken := func(volume corev1.Volume) bool { return volume.Name == BrokenVolume }
		if pod.Spec.Containers[0].Image == BrokenImage || slices.ContainsFunc(pod.Spec.Volumes, isBroken) {
			status = podCrashes
		}
		_, _ = pods.Patch(ctx, pod.Name, types.MergePatchType, []byte(status), metav1.PatchOptions{}, "status")
	}
}
