package scene

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
)

// RunHookPods stands in for a kubelet until the test ends. A Pod that is a hook succeeds at once if the keys that its
// variables read are there, and otherwise fails.
func (s *Scene) RunHookPods() { s.repeat(s.endHookPods) }

// repeat calls turn again and again until the test ends.
func (s *Scene) repeat(turn func(context.Context)) {
	ctx, stop := context.WithCancel(context.Background())
	stopped := make(chan struct{})
	s.T.Cleanup(func() {
		stop()
		<-stopped
	})
	go func() {
		defer close(stopped)
		wait.UntilWithContext(ctx, turn, 100*time.Millisecond)
	}()
}

// endHookPods leaves to its next turn whatever fails.
func (s *Scene) endHookPods(ctx context.Context) {
	pods := s.Client.CoreV1().Pods(s.Namespace)
	pending, err := pods.List(ctx, metav1.ListOptions{FieldSelector: "status.phase=Pending"})
	if err != nil {
		return
	}
	for _, pod := range pending.Items {
		if pod.Annotations["helm.sh/hook"] == "" {
			continue
		}
		phase := corev1.PodSucceeded
		for _, variable := range pod.Spec.Containers[0].Env {
			if variable.ValueFrom != nil && !s.resolves(ctx, variable.ValueFrom) {
				phase = corev1.PodFailed
			}
		}
		patch := fmt.Appendf(nil, `{"status": {"phase": %q}}`, phase)
		_, _ = pods.Patch(ctx, pod.Name, types.MergePatchType, patch, metav1.PatchOptions{}, "status")
	}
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
