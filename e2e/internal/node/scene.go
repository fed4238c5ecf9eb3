//go:build linux

package node

import (
	"context"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unsnag/unsnag/e2e/internal/doc"
	"github.com/unsnag/unsnag/e2e/internal/scene"
	"github.com/unsnag/unsnag/e2e/internal/tools"
)

// Scene returns a scene whose pods run. They are removed when the test ends, to make room for the next one's.
func Scene(t scene.T, helm tools.Helm) *scene.Scene {
	t.Helper()
	s := scene.New(t, shared, helm)
	s.Patience = 2 * time.Minute
	t.Cleanup(func() {
		s.Must(s.Client.CoreV1().Namespaces().Delete(context.Background(), s.Namespace, metav1.DeleteOptions{}))
	})
	return s
}

// Storage is like doc.Storage, with so many volumes of 1Gi that the node can mount.
func Storage(volumes int) []doc.Doc {
	docs := doc.Storage()
	for i := range volumes {
		name := fmt.Sprint("$NS-", i)
		docs = append(docs, doc.New("v1", "PersistentVolume", name).
			Spec("{storageClassName: $NS, accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}}").
			Spec("hostPath: {type: DirectoryOrCreate, path: "+scratch+"/"+name+"}"))
	}
	return docs
}
