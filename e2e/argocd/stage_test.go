package argocd_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"helm.sh/helm/v4/pkg/chart/v2/loader"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"

	"github.com/unsnag/unsnag/e2e/internal/doc"
	"github.com/unsnag/unsnag/e2e/internal/example"
	"github.com/unsnag/unsnag/e2e/internal/scene"
)

// patience allows for several waves of several syncs at once on a busy machine.
const patience = 5 * time.Minute

// stage is a scene that an Application deploys to. A test may change its fields between syncs.
type stage struct {
	*scene.Scene

	// home is the scene as seen from the Application's namespace.
	home *scene.Scene
	// app is the Application, named after the scene's namespace, without its sources and sync options.
	app doc.Doc
	// chart is the first source, others follow it, and the hook's comes last if there is one.
	chart, hook doc.Doc
	others      []doc.Doc
	options     []string
	// repository is the URL of the scene's Helm repository, and hookChart the source of unsnag's chart there.
	repository string
	hookChart  doc.Doc
}

func newStage(t *testing.T) *stage {
	t.Helper()
	t.Parallel()
	return newLoneStage(t)
}

// newLoneStage is for a test that runs alone, since it changes Argo CD's settings.
func newLoneStage(t *testing.T) *stage {
	t.Helper()
	s := &stage{Scene: scene.Single(t)}
	s.Patience = patience
	startArgo(s.Scene)

	home := *s.Scene
	home.Namespace = argoNamespace
	s.home = &home
	s.app = doc.New(argoAPI, "Application", "$NS").
		Spec("{project: default, destination: {name: in-cluster, namespace: $NS}}")

	// Argo CD caches charts by URL, and another scene may get the same port.
	prefix := "/" + s.Namespace
	server := httptest.NewServer(http.StripPrefix(prefix, http.FileServer(http.Dir(filepath.Join(s.Dir, "repo")))))
	t.Cleanup(server.Close)
	s.repository = server.URL + prefix
	s.hookChart = s.publish(example.Path(s.Scene, "charts/unsnag"))
	return s
}

// eachApplyMode runs the test with client-side and with server-side apply.
func eachApplyMode(t *testing.T, test func(t *testing.T, s *stage)) {
	t.Helper()
	t.Parallel()
	for name, options := range map[string][]string{"client-side": nil, "server-side": {serverSide}} {
		t.Run(name, func(t *testing.T) {
			s := newStage(t)
			s.options = options
			test(t, s)
		})
	}
}

// publish puts a chart's folder into the repository, and returns the source that names it.
func (s *stage) publish(folder string) doc.Doc {
	s.T.Helper()
	chart, err := loader.Load(folder)
	s.Must(err)
	_, err = chartutil.Save(chart, filepath.Join(s.Dir, "repo"))
	s.Must(err)
	s.Helm("repo", "index", "repo").Exits(0)
	const source = "{repoURL: %q, chart: %s, targetRevision: %s}"
	return doc.Doc(fmt.Sprintf(source, s.repository, chart.Name(), chart.Metadata.Version))
}

// want makes a new chart of the documents the first source.
func (s *stage) want(docs ...doc.Doc) {
	s.T.Helper()
	s.chart = s.publish(s.BuildChart(docs...))
}

// deploy syncs to a chart of the documents.
func (s *stage) deploy(docs ...doc.Doc) {
	s.T.Helper()
	s.want(docs...)
	s.sync().succeeds()
}

// addHook adds unsnag's chart as a source, with these values beside its mode.
func (s *stage) addHook(values string) {
	s.hook = s.hookChart.With("helm: {valuesObject: {mode: argocd-hook}}").With("helm: {valuesObject: " + values + "}")
}

// push hands Argo CD the Application, and waits until it has compared it with the cluster.
func (s *stage) push() {
	s.T.Helper()
	sources := []string{s.asJSON(s.chart)}
	for _, source := range s.others {
		sources = append(sources, s.asJSON(source))
	}
	if s.hook != "" {
		sources = append(sources, s.asJSON(s.hook))
	}
	s.apply(s.app.Spec("sources: [" + strings.Join(sources, ", ") + "]").
		Spec("syncPolicy: {syncOptions: [" + strings.Join(s.options, ", ") + "]}"))
}

// apply makes the document the scene's Application, whatever name it has.
func (s *stage) apply(app doc.Doc) {
	s.T.Helper()
	if s.home.Get(s.ref()) == nil {
		s.T.Cleanup(s.removeApplication)
	}
	s.Apply("git", app.Meta("{name: $NS, namespace: "+s.home.Namespace+"}"))
	s.refresh()
}

func (s *stage) refresh() {
	s.T.Helper()
	s.home.Patch("test", s.ref(), "metadata: {annotations: {argocd.argoproj.io/refresh: normal}}")
	s.Expect(s.home.Has(s.ref(), `.metadata.annotations.argocd\.argoproj\.io/refresh`, ""))
}

func (s *stage) ref() string {
	return "Application/" + s.Namespace
}

// synced claims that the Application is Synced and Healthy.
func (s *stage) synced() scene.Claim {
	return func() error {
		s.runPods()
		err := scene.Check(
			s.home.Has(s.ref(), ".status.sync.status", "Synced"),
			s.home.Has(s.ref(), ".status.health.status", "Healthy"))
		if err != nil {
			return fmt.Errorf("%w\nit has %s", err, s.home.Field(s.ref(), ".status['conditions','resources']"))
		}
		return nil
	}
}

// removeApplication spares Argo CD further work on a scene that is over. The test's own context has ended by then.
func (s *stage) removeApplication() {
	applications := schema.GroupVersionResource{Group: "argoproj.io", Version: "v1alpha1", Resource: "applications"}
	client := s.Dynamic.Resource(applications).Namespace(s.home.Namespace)
	if err := client.Delete(context.Background(), s.Namespace, metav1.DeleteOptions{}); !apierrors.IsNotFound(err) {
		s.Must(err)
	}
}

func (s *stage) asJSON(d doc.Doc) string {
	s.T.Helper()
	text, err := yaml.YAMLToJSON([]byte(d))
	s.Must(err)
	return string(text)
}
