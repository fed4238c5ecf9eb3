package e2e_test

import (
	"maps"
	"net/http"
	"path"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unsnag/unsnag/e2e/internal/doc"
	"github.com/unsnag/unsnag/e2e/internal/scene"
)

// `make test-versions` runs this on every tested Kubernetes.
func TestAskingAboutADeleteDeletesNothing(t *testing.T) {
	t.Parallel()
	s := scene.Single(t)
	s.Create(doc.GadgetCRD("{}"))
	hook := doc.Role("hook").Hook("pre-install,pre-upgrade")
	asked := map[string]doc.Doc{
		"ConfigMap/settings": doc.ConfigMap("settings", "{}"),
		"Service/front":      doc.Service("front").Spec("type: NodePort"),
		"Deployment/api":     doc.Deployment("api"),
		"StatefulSet/db":     doc.StatefulSet("db"),
		"Job/once":           doc.Job("once"),
		"Pod/worker":         doc.Pod("worker"),
		"Role/hook":          hook,
		doc.GadgetRef:        doc.Gadget("{}"),
	}
	precious := map[string]doc.Doc{
		"PersistentVolumeClaim/files": doc.Claim("files", "1Gi"),
		"Namespace/$NS-other":         doc.New("v1", "Namespace", "$NS-other"),
		"PersistentVolume/$NS-0":      doc.Storage("1Gi")[1].Spec("storageClassName: none"),
	}
	chart := slices.Concat(slices.Collect(maps.Values(asked)), slices.Collect(maps.Values(precious)))
	s.Deploy(chart...)
	s.Deploy(chart...)
	asked[s.RecordRef(1)] = ""
	s.Expect(s.Exists("Endpoints/front"))
	untouched := []scene.Claim{s.SamePods(4), s.Same("Endpoints/front")}
	for _, ref := range slices.Concat(slices.Collect(maps.Keys(asked)), slices.Collect(maps.Keys(precious))) {
		untouched = append(untouched, s.Same(ref))
	}

	s.Incoming(hook)
	plan := s.Plan("--history-max=2", "--allow", "data-loss").Exits(0)
	var deleted []string
	for _, request := range plan.Requests {
		if request.Method == http.MethodDelete {
			deleted = append(deleted, path.Base(request.Path))
		}
	}
	var want []string
	for ref := range asked {
		_, name, _ := strings.Cut(ref, "/")
		want = append(want, name)
	}
	slices.Sort(deleted)
	slices.Sort(want)
	if !slices.Equal(deleted, want) {
		t.Errorf("it asked about the deletion of %v, want %v", deleted, want)
	}
	s.Must(scene.Check(untouched...))
	// The port is still taken, which an old server keeps track of apart from the Service.
	rival := doc.Service("rival").Spec("{type: NodePort, ports: [{port: 80, nodePort: " + s.Field("Service/front", ".spec.ports[0].nodePort") + "}]}")
	if err := s.TryCreate(rival, metav1.CreateOptions{}); err == nil {
		t.Errorf("the node port of Service/front was given away")
	}
}
