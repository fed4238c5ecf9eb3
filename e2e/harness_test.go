package e2e_test

import (
	"net/http"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/unsnag/unsnag/e2e/internal/doc"
	"github.com/unsnag/unsnag/e2e/internal/proxy"
	"github.com/unsnag/unsnag/e2e/internal/scene"
)

// Every "it wrote nothing" in this suite rests on the proxy telling writes from dry runs as the API server does.
func TestHarnessCountsRealWrites(t *testing.T) {
	t.Parallel()
	s := scene.Single(t)
	s.AsNamespaceAdmin()
	config, err := clientcmd.BuildConfigFromFlags("", s.Kubeconfig)
	s.Must(err)
	client, err := kubernetes.NewForConfig(config)
	s.Must(err)
	ctx, dry, maps := t.Context(), []string{metav1.DryRunAll}, client.CoreV1().ConfigMaps(s.Namespace)
	s.Create(doc.ConfigMap("spared", "{}"), doc.ConfigMap("lost", "{}"))

	_, err = maps.Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "imagined"}}, metav1.CreateOptions{DryRun: dry})
	s.Must(err)
	s.Must(maps.Delete(ctx, "spared", metav1.DeleteOptions{DryRun: dry}))
	s.Must(client.CoreV1().RESTClient().Delete().Namespace(s.Namespace).Resource("configmaps").Name("lost").
		Param("dryRun", metav1.DryRunAll).Body(&metav1.DeleteOptions{}).Do(ctx).Error())
	if _, err := client.CoreV1().Nodes().List(ctx, metav1.ListOptions{}); !apierrors.IsForbidden(err) {
		t.Errorf("a namespace's admin listed nodes: %v", err)
	}

	s.Expect(s.Gone("ConfigMap/imagined"), s.Exists("ConfigMap/spared"), s.Gone("ConfigMap/lost"))
	writes := slices.DeleteFunc(s.Proxy.Requests(), func(r proxy.Request) bool { return !r.IsWrite() })
	if len(writes) != 1 || writes[0].String() != s.Expand(http.MethodDelete+" /api/v1/namespaces/$NS/configmaps/lost") {
		t.Errorf("counted %v, want only the delete whose body overrode its dry run", writes)
	}
}

func TestHarnessWritesRecordsThatHelmReads(t *testing.T) {
	scene.EachHelm(t, func(_ *testing.T, s *scene.Scene) {
		s.Deploy(doc.ConfigMap("settings", "{colour: red}"))
		s.DeployKilled(doc.ConfigMap("settings", "{colour: blue}"))
		s.SetStatus(2, "failed")
		s.CopyRecord(1, 3, "superseded")
		s.Helm("rollback", s.Release, "3").Exits(0)
		s.Expect(s.History("superseded", "failed", "superseded", "deployed"), s.Has("ConfigMap/settings", ".data.colour", "red"))
	})
}
