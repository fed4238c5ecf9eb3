//go:build linux

package node_test

import (
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/tools/cache"

	"github.com/unsnag/unsnag/e2e/internal/scene"
)

// imageLog holds the image of every pod that a namespace has had, however briefly.
type imageLog struct {
	seen sync.Map
}

func logImages(s *scene.Scene) *imageLog {
	log := &imageLog{}
	note := func(object any) {
		if pod, ok := object.(*corev1.Pod); ok {
			log.seen.Store(imageOf(pod), true)
		}
	}
	pods := cache.NewListWatchFromClient(s.Client.CoreV1().RESTClient(), "pods", s.Namespace, fields.Everything())
	handler := cache.ResourceEventHandlerFuncs{AddFunc: note, UpdateFunc: func(_, object any) { note(object) }}
	_, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: pods, ObjectType: &corev1.Pod{}, Handler: handler,
	})
	go informer.RunWithContext(s.T.Context())
	return log
}

func (l *imageLog) saw(image string) bool {
	_, seen := l.seen.Load(image)
	return seen
}
