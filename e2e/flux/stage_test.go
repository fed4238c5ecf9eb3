package flux_test

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"helm.sh/helm/v4/pkg/chart/v2/loader"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"

	"github.com/unsnag/unsnag/e2e/internal/doc"
	"github.com/unsnag/unsnag/e2e/internal/scene"
)

const (
	helmRelease = "HelmRelease/shop"
	sourceAPI   = "source.toolkit.fluxcd.io/v1"
	// noWaiting lets Flux finish although no pod ever starts, and spares it the download of the OpenAPI schema.
	noWaiting = "{install: {disableWait: true, disableOpenAPIValidation: true}, upgrade: {disableWait: true, disableOpenAPIValidation: true}}"
)

// stage is a scene whose release Flux deploys.
type stage struct {
	*scene.Scene

	// manifest is the HelmRelease as Git would hold it.
	manifest doc.Doc
	// artifacts is the URL of the scene's folder repo.
	artifacts string
}

func newStage(t *testing.T) *stage {
	t.Helper()
	t.Parallel()
	s := &stage{Scene: scene.Single(t)}
	startController(s.Scene)
	server := httptest.NewServer(http.FileServer(http.Dir(filepath.Join(s.Dir, "repo"))))
	t.Cleanup(server.Close)
	s.artifacts = server.URL
	s.manifest = doc.New("helm.toolkit.fluxcd.io/v2", "HelmRelease", "shop").Meta("namespace: $NS").Spec(noWaiting).
		Spec("{interval: 1h, chart: {spec: {chart: shop, sourceRef: {kind: HelmRepository, name: charts}}}}")
	return s
}

// archive is a packaged chart.
type archive struct{ name, version, path, digest string }

// pack puts a chart's folder into the scene's folder repo.
func (s *stage) pack(folder string) archive {
	s.T.Helper()
	chart, err := loader.Load(folder)
	s.Must(err)
	path, err := chartutil.Save(chart, filepath.Join(s.Dir, "repo"))
	s.Must(err)
	content, err := os.ReadFile(path)
	s.Must(err)
	return archive{chart.Name(), chart.Metadata.Version, path, digestOf(content)}
}

func digestOf(content []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(content)) }

// want packs a chart of the documents and makes the manifest ask for it.
func (s *stage) want(docs ...doc.Doc) archive {
	s.T.Helper()
	return s.wantFolder(s.BuildChart(docs...))
}

func (s *stage) wantFolder(folder string) archive {
	s.T.Helper()
	chart := s.pack(folder)
	s.manifest = s.manifest.Spec(fmt.Sprintf("chart: {spec: {chart: %s, version: %s}}", chart.name, chart.version))
	return chart
}

// apply does what kustomize-controller would.
func (s *stage) apply(docs ...doc.Doc) {
	s.T.Helper()
	s.Apply("kustomize-controller", docs...)
}

// publish does what source-controller would, once the source exists.
func (s *stage) publish(source, revision string, chart archive) {
	s.T.Helper()
	s.Expect(s.Exists(source))
	status := fmt.Sprintf("artifact: {url: '%s/%s', path: chart.tgz, revision: '%s', digest: '%s', lastUpdateTime: '2026-01-01T00:00:00Z'}",
		s.artifacts, filepath.Base(chart.path), revision, chart.digest)
	if !strings.HasPrefix(source, "ExternalArtifact/") {
		status += ", observedGeneration: " + s.Field(source, ".metadata.generation")
	}
	s.Patch("source-controller", source, "status: {"+status+"}", "status")
}

// build publishes the chart for the HelmRelease of that name, once its HelmChart asks for it.
func (s *stage) build(name string, chart archive) {
	s.T.Helper()
	source := "HelmChart/$NS-" + name
	s.Expect(s.Has(source, ".spec.chart", chart.name), s.Has(source, ".spec.version", chart.version))
	s.publish(source, chart.version, chart)
}

// push hands Flux the manifest and its chart.
func (s *stage) push(chart archive) {
	s.T.Helper()
	s.apply(s.manifest)
	s.build("shop", chart)
}

// deploy has Flux deploy a chart of the documents.
func (s *stage) deploy(docs ...doc.Doc) {
	s.T.Helper()
	chart := s.want(docs...)
	s.push(chart)
	s.Expect(s.runs(helmRelease, chart.version))
}

// hold makes the HelmRelease wait for a dependency, as a gate does, until the returned function is called.
func (s *stage) hold() (letGo func()) {
	s.manifest = s.manifest.Spec("dependsOn: [{name: gate}]")
	return func() {
		s.manifest = s.manifest.Spec("dependsOn: null")
		s.apply(s.manifest)
	}
}

func condition(kind, field string) string {
	return fmt.Sprintf(`.status.conditions[?(@.type==%q)].%s`, kind, field)
}

// explained adds what Flux says to a claim that does not hold.
func (s *stage) explained(ref string, claims ...scene.Claim) scene.Claim {
	return func() error {
		if err := scene.Check(claims...); err != nil {
			return fmt.Errorf("%w\n%s has %s", err, ref, s.Field(ref, ".status.conditions"))
		}
		return nil
	}
}

func (s *stage) observed(ref string) scene.Claim {
	return func() error { return s.Has(ref, ".status.observedGeneration", s.Field(ref, ".metadata.generation"))() }
}

// runs claims that the HelmRelease is Ready with this version of its chart.
func (s *stage) runs(ref, version string) scene.Claim {
	return s.explained(ref, s.observed(ref), s.Has(ref, condition("Ready", "status"), "True"), s.Has(ref, condition("Reconciling", "status"), ""),
		s.Has(ref, ".status.history[0].chartVersion", version), s.Has(ref, ".spec.suspend", ""))
}

// fails claims that the HelmRelease is not Ready, with these words.
func (s *stage) fails(ref, words string) scene.Claim {
	return s.explained(ref, s.Has(ref, condition("Ready", "status"), "False"), scene.That("Flux says "+words, func() bool {
		return strings.Contains(s.Field(ref, condition("Ready", "message")), words)
	}))
}

func (s *stage) stalled() scene.Claim {
	return s.explained(helmRelease, s.observed(helmRelease), s.Has(helmRelease, condition("Stalled", "status"), "True"))
}

// reconcile has Flux look at the HelmRelease once more, and waits until it has. With reset, its retries start anew.
func (s *stage) reconcile(ref string, reset bool) {
	s.T.Helper()
	token := rand.Text()
	annotations := "reconcile.fluxcd.io/requestedAt: " + token
	if reset {
		annotations += ", reconcile.fluxcd.io/resetAt: " + token
	}
	s.Patch("flux", ref, "metadata: {annotations: {"+annotations+"}}")
	s.Expect(s.explained(ref, s.Has(ref, ".status.lastHandledReconcileAt", token)))
}

func (s *stage) start(command string, flags ...string) *scene.Process {
	s.T.Helper()
	return s.StartUnsnag(append([]string{command, "--helmrelease=$NS/shop", "--output=json"}, flags...)...)
}

func (s *stage) fix(flags ...string) *scene.Result {
	s.T.Helper()
	return s.start("fix", flags...).Wait()
}

func (s *stage) plan(flags ...string) *scene.Result {
	s.T.Helper()
	return s.start("plan", flags...).Wait().WritesNothing()
}

// fromFile prepares the arguments for the manifest as a file, with any further objects.
func (s *stage) fromFile(command string, beside ...doc.Doc) []string {
	s.T.Helper()
	file := s.WriteFile("helmrelease.yaml", doc.Join(append(beside, s.manifest)...))
	return []string{command, "--helmrelease-file", file, "--output=json"}
}

// serveRepository makes the scene's folder repo the HelmRepository that the manifest names.
func (s *stage) serveRepository() {
	s.T.Helper()
	s.Helm("repo", "index", "repo").Exits(0)
	s.apply(doc.New(sourceAPI, "HelmRepository", "charts").Spec("url: " + s.artifacts))
}

// The Deployment whose selector changes. Its pods match both selectors, so nothing restarts them.
var (
	oldWeb = doc.Deployment("web").Spec("template: {metadata: {labels: {tier: front}}}")
	newWeb = oldWeb.Selecting("{app: web, tier: front}")
	red    = doc.ConfigMap("settings", "{colour: red}")
	blue   = doc.ConfigMap("settings", "{colour: blue}")
)

func (s *stage) hasNewSelector() scene.Claim {
	return s.Has("Deployment/web", ".spec.selector.matchLabels.tier", "front")
}

// stall deploys the old selector and lets Flux give up on the new one.
func (s *stage) stall() {
	s.T.Helper()
	s.deploy(oldWeb)
	s.push(s.want(newWeb))
	s.Expect(s.fails(helmRelease, "field is immutable"), s.stalled())
}

// deployWithDatabase deploys a StatefulSet beside the documents, and claims that its volume will be kept.
func (s *stage) deployWithDatabase(docs ...doc.Doc) scene.Claim {
	s.T.Helper()
	s.Create(doc.Storage("1Gi")...)
	s.deploy(append(docs, database)...)
	s.Expect(s.Has(dataClaim, ".status.phase", "Bound"))
	return s.Same(dataClaim)
}

const dataClaim = "PersistentVolumeClaim/data-db-0"

var database = doc.StatefulSet("db").Claiming("data", "1Gi")
