package scene

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"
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

// RunPods stands in for a kubelet until the test ends. Each pod that is no hook becomes ready at once, or crashes.
func (s *Scene) RunPods() {
	s.answerPendingPods(func(_ context.Context, pod *corev1.Pod) string {
		isBroken := func(volume corev1.Volume) bool { return volume.Name == BrokenVolume }
		switch {
		case isHook(pod):
			return ""
		case pod.Spec.Containers[0].Image == BrokenImage, slices.ContainsFunc(pod.Spec.Volumes, isBroken):
			return podCrashes
		default:
			return podIsReady
		}
	})
}

// RunHookPods stands in for a kubelet until the test ends. A Pod that is a hook succeeds at once if the keys that its
// variables read are there, and otherwise fails.
func (s *Scene) RunHookPods() {
	s.answerPendingPods(func(ctx context.Context, pod *corev1.Pod) string {
		if !isHook(pod) {
			return ""
		}
		phase := corev1.PodSucceeded
		for _, variable := range pod.Spec.Containers[0].Env {
			if variable.ValueFrom != nil && !s.resolves(ctx, variable.ValueFrom) {
				phase = corev1.PodFailed
			}
		}
		return fmt.Sprintf(`{"status": {"phase": %q}}`, phase)
	})
}

func isHook(pod *corev1.Pod) bool { return pod.Annotations["helm.sh/hook"] != "" }

// answerPendingPods gives each pending pod the status that answer returns, if any, until the test ends.
func (s *Scene) answerPendingPods(answer func(context.Context, *corev1.Pod) string) {
	ctx, stop := context.WithCancel(context.Background())
	s.T.Cleanup(stop)
	patch := func(obj any) {
		pod, _ := obj.(*corev1.Pod)
		if status := answer(ctx, pod); status != "" {
			// A patch that fails is tried again at the next resync.
			_, _ = s.Client.CoreV1().Pods(pod.Namespace).
				Patch(ctx, pod.Name, types.MergePatchType, []byte(status), metav1.PatchOptions{}, "status")
		}
	}
	pending := fields.OneTermEqualSelector("status.phase", string(corev1.PodPending))
	_, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: cache.NewListWatchFromClient(s.Client.CoreV1().RESTClient(), "pods", s.Namespace, pending),
		ObjectType:    &corev1.Pod{},
		ResyncPeriod:  time.Second,
		Handler:       cache.ResourceEventHandlerFuncs{AddFunc: patch, UpdateFunc: func(_, obj any) { patch(obj) }},
	})
	go informer.RunWithContext(ctx)
}

func (s *Scene) resolves(ctx context.Context, source *corev1.EnvVarSource) bool {
	if ref := source.SecretKeyRef; ref != nil {
		secret, err := s.Client.CoreV1().Secrets(s.Namespace).Get(ctx, ref.Name, metav1.GetOptions{})
		return err == nil && secret.Data[ref.Key] != nil
	}
	ref := source.ConfigMapKeyRef
	configMap, err := s.Client.CoreV1().ConfigMaps(s.Namespace).Get(ctx, ref.Name, metav1.GetOptions{})
	return err == nil && configMap.Data[ref.Key] != ""
}
