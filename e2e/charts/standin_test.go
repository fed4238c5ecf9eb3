package charts_test

import (
	"context"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/ptr"

	"github.com/unsnag/unsnag/e2e/internal/scene"
)

const (
	podIsReady  = `{"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}}`
	podSucceeds = `{"status": {"phase": "Succeeded"}}`
	// fromCache spares etcd the polling.
	fromCache = "0"
)

// standIn plays the kubelet and the provisioner in every namespace. A claim gets a volume. A pod starts once what it
// refers to is there: it then succeeds if it is meant to end, and is otherwise ready. No pod has an address.
type standIn struct {
	client kubernetes.Interface
	// idle counts the turns in a row with nothing to do.
	idle atomic.Int64
	// stuck has the last time that a pod could not start.
	stuck map[types.UID]time.Time
}

func startStandIn(s *scene.Scene) *standIn {
	in, stopped := &standIn{client: s.Client, stuck: map[types.UID]time.Time{}}, make(chan struct{})
	s.T.Cleanup(func() { <-stopped })
	go func() {
		defer close(stopped)
		wait.UntilWithContext(s.T.Context(), func(ctx context.Context) {
			if bound, started := in.bindClaims(ctx), in.startPods(ctx); bound || started {
				in.idle.Store(0)
			} else {
				in.idle.Add(1)
			}
		}, 300*time.Millisecond)
	}()
	return in
}

// settle waits until the controllers bring no more claims and pods. It gives up on a claim that never binds.
func (in *standIn) settle(ctx context.Context) {
	in.idle.Store(0)
	const pause, patience = 50 * time.Millisecond, 20 * time.Second
	_ = wait.PollUntilContextTimeout(ctx, pause, patience, true, func(context.Context) (bool, error) {
		return in.idle.Load() >= 3, nil
	})
}

// bindClaims reports whether a claim is pending, and leaves whatever fails to its next turn.
func (in *standIn) bindClaims(ctx context.Context) (busy bool) {
	claims, err := in.client.CoreV1().PersistentVolumeClaims("").
		List(ctx, metav1.ListOptions{ResourceVersion: fromCache})
	if err != nil {
		return true
	}
	for _, claim := range claims.Items {
		if claim.Status.Phase != corev1.ClaimPending {
			continue
		}
		busy = true
		if claim.Spec.VolumeName == "" {
			_, _ = in.client.CoreV1().PersistentVolumes().Create(ctx, volumeFor(claim), metav1.CreateOptions{})
		}
	}
	return busy
}

func volumeFor(claim corev1.PersistentVolumeClaim) *corev1.PersistentVolume {
	return &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{Name: "pvc-" + string(claim.UID)},
		Spec: corev1.PersistentVolumeSpec{
			Capacity: claim.Spec.Resources.Requests, AccessModes: claim.Spec.AccessModes,
			VolumeMode: claim.Spec.VolumeMode, StorageClassName: ptr.Deref(claim.Spec.StorageClassName, ""),
			ClaimRef: &corev1.ObjectReference{Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID},
			PersistentVolumeSource: corev1.PersistentVolumeSource{
				CSI: &corev1.CSIPersistentVolumeSource{Driver: "stand-in.example.com", VolumeHandle: string(claim.UID)},
			},
		},
	}
}

// startPods reports whether it has started one, and leaves whatever fails to its next turn.
func (in *standIn) startPods(ctx context.Context) (busy bool) {
	pending, err := in.client.CoreV1().Pods("").
		List(ctx, metav1.ListOptions{FieldSelector: "status.phase=Pending", ResourceVersion: fromCache})
	if err != nil {
		return true
	}
	for _, pod := range pending.Items {
		if time.Since(in.stuck[pod.UID]) < 2*time.Second {
			continue
		}
		if len(lacking(ctx, in.client, pod.Namespace, pod.Spec)) > 0 {
			in.stuck[pod.UID] = time.Now()
			continue
		}
		status := podSucceeds
		if pod.Spec.RestartPolicy == corev1.RestartPolicyAlways {
			status = podIsReady
		}
		pods, options := in.client.CoreV1().Pods(pod.Namespace), metav1.PatchOptions{FieldManager: "kubelet"}
		_, _ = pods.Patch(ctx, pod.Name, types.MergePatchType, []byte(status), options, "status")
		busy = true
	}
	return busy
}
