package e2e_test

import (
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/unsnag/unsnag/e2e/internal/doc"
	"github.com/unsnag/unsnag/e2e/internal/example"
	"github.com/unsnag/unsnag/e2e/internal/scene"
)

const (
	applicationRef = "Application.argoproj.io/shop"
	argoOptions    = "argocd.argoproj.io/sync-options"
	dataClaim      = "PersistentVolumeClaim/data"
)

var applicationCRD = doc.New("apiextensions.k8s.io/v1", "CustomResourceDefinition", "applications.argoproj.io").
	Spec("{group: argoproj.io, scope: Namespaced, names: {kind: Application, plural: applications}}").
	Spec("versions: [{name: v1alpha1, served: true, storage: true, " +
		"schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]")

var installApplicationCRD sync.Once

// liveApp is an Application in the scene's namespace. The test plays the controller, and writes its status.
type liveApp struct {
	argoApp
	// repository serves the charts that have been published.
	repository, shelf string
}

func newLiveApp(t *testing.T) liveApp {
	t.Parallel()
	// With the CRD in place, an Application that another test only names would be proven gone.
	app := liveApp{argoApp: argoApp{Scene: scene.Apart(t, "applications")}, shelf: t.TempDir()}
	installApplicationCRD.Do(func() { app.Create(applicationCRD) })
	server := httptest.NewServer(http.FileServer(http.Dir(app.shelf)))
	t.Cleanup(server.Close)
	app.repository = server.URL
	app.Create(doc.New("argoproj.io/v1alpha1", "Application", "shop").
		Spec("{project: default, destination: {name: in-cluster, namespace: $NS}}").
		With("status: {controllerNamespace: $NS}"))
	return app
}

// publish puts the incoming chart into the repository, and returns it as a source.
func (app liveApp) publish() doc.Doc {
	app.T.Helper()
	app.Helm("package", app.Chart, "--destination", app.shelf).Exits(0)
	app.Helm("repo", "index", app.shelf).Exits(0)
	version := strings.TrimPrefix(filepath.Base(app.Chart), "chart-") + ".0.0"
	return doc.Doc(fmt.Sprintf("{repoURL: %q, chart: shop, targetRevision: %s}", app.repository, version))
}

func (app liveApp) source(docs ...doc.Doc) doc.Doc {
	app.T.Helper()
	app.Incoming(docs...)
	return app.publish()
}

func (app liveApp) flow(docs ...doc.Doc) string {
	var items []string
	for _, item := range docs {
		text, err := yaml.YAMLToJSON([]byte(item))
		app.Must(err)
		items = append(items, string(text))
	}
	return "[" + strings.Join(items, ", ") + "]"
}

func (app liveApp) wants(sources ...doc.Doc) {
	app.T.Helper()
	app.Edit(applicationRef, "spec: {sources: "+app.flow(sources...)+"}")
}

func (app liveApp) hasOptions(options string) {
	app.T.Helper()
	app.Edit(applicationRef, "spec: {syncPolicy: {syncOptions: ["+options+"]}}")
}

// lists has the status name core objects, given as Kind/name and with any further fields after a comma.
func (app liveApp) lists(objects ...string) {
	app.T.Helper()
	var items []string
	for _, object := range objects {
		kind, rest, _ := strings.Cut(object, "/")
		items = append(items, "{version: v1, namespace: $NS, status: Synced, kind: "+kind+", name: "+rest+"}")
	}
	app.Edit(applicationRef, "status: {resources: ["+strings.Join(items, ", ")+"]}")
}

func (app liveApp) start(command string, flags ...string) *scene.Process {
	app.T.Helper()
	return app.StartUnsnag(append([]string{command, "--application=$NS/shop", "--output=json"}, flags...)...)
}

func (app liveApp) fix(flags ...string) *scene.Result {
	app.T.Helper()
	return app.start("fix", flags...).Wait()
}

// syncWithData syncs a bound claim along with the objects.
func (app argoApp) syncWithData(docs ...doc.Doc) {
	app.T.Helper()
	app.Create(doc.Storage("2Gi")...)
	app.syncTo(append(docs, doc.Claim("data", "2Gi"))...)
	app.Expect(app.Has(dataClaim, ".status.phase", "Bound"))
}

func TestArgoCDApplicationGivesValues(t *testing.T) {
	app := newLiveApp(t)
	const seen = `{{ .Release.Name }} {{ .Values.a }} {{ .Values.b }} {{ .Values.c }} {{ .Values.d }} ` +
		`{{ .Capabilities.KubeVersion }} {{ .Capabilities.APIVersions.Has "toys.test/v1" }}`
	app.syncTo(doc.ConfigMap("sealed", "{seen: 'other file inline shop,$NS text v1.30.2 true'}").With("immutable: true"))
	app.Incoming(doc.ConfigMap("sealed", "{seen: '"+seen+"'}").With("immutable: true"))
	app.AddFile("values.yaml", "{a: default, b: default}")
	app.AddFile("prod.yaml", "{a: file, b: file, c: file}")
	app.AddFile("note.txt", "text")
	hook := doc.Doc("{repoURL: registry.test/charts, chart: unsnag, targetRevision: 1.0.0}")
	app.wants(hook, app.publish().
		With("helm: {releaseName: other, kubeVersion: 1.30.2, apiVersions: [toys.test/v1]}").
		With("helm: {valueFiles: [prod.yaml, absent.yaml], ignoreMissingValueFiles: true}").
		With("helm: {valuesObject: {b: inline, c: inline}, fileParameters: [{name: d, path: note.txt}]}").
		With("helm: {parameters: [{name: c, value: '$ARGOCD_APP_NAME,$ARGOCD_APP_NAMESPACE'}]}"))
	result := app.fix().Healthy()
	if got := result.Report; got.Release != "other" || got.Namespace != app.Namespace || got.Upgrade.Unchanged != 1 {
		result.Fatalf("it is not the Application's release, or that would change")
	}
}

func TestArgoCDApplicationGivesTheApplyMethod(t *testing.T) {
	app := newLiveApp(t)
	app.serverSide = true
	app.syncTo(doc.Deployment("web"))
	app.hasOptions("ServerSideApply=true")
	app.wants(app.source(doc.Deployment("web").Selecting("{app: web, tier: front}")))
	app.Fix("--deployer=argocd", "--allow=recreate").Exits(3).WritesNothing().Finds("sync-settings", scene.Blocked)

	app.fix("--allow=recreate", "--server-side=false").Exits(0).
		Finds("immutable-field", scene.Repaired).Finds("sync-settings", scene.Warning)
	app.sync().Exits(0)
	app.Expect(app.Has("Deployment/web", ".spec.paused", ""))
	app.fix().Healthy()
}

func TestArgoCDApplicationFollowsTheRunningSync(t *testing.T) {
	app := newLiveApp(t)
	app.syncWithData(doc.Service("web"))
	app.lists(dataClaim, "Service/web")
	dropping := app.source(doc.Service("web"))
	app.source(doc.Service("web"), doc.Claim("data", "2Gi"))
	newest := app.flow(dropping.With("targetRevision: '*'"))
	app.Edit(applicationRef, "spec: {sources: "+newest+"}")
	app.fix().Healthy()

	// The hook starts before the controller has stored the revision.
	app.Edit(applicationRef, "status: {operationState: {phase: Running, operation: {sync: {prune: true}}}}")
	hook := app.start("fix")
	app.Edit(applicationRef, "status: {operationState: {syncResult: {sources: "+newest+", revisions: [2.0.0], "+
		"resources: [{kind: ServiceAccount, name: hook, hookType: PreSync}]}}}")
	loss := hook.Wait().Exits(3).WritesNothing().Finding("data-loss", scene.Blocked)
	if !strings.Contains(loss.Remedy, "Prune=false") || !strings.Contains(loss.Message, "the sync deletes") {
		t.Errorf("this is not about Argo CD: %s %s", loss.Message, loss.Remedy)
	}

	app.Edit(applicationRef, "status: {operationState: {operation: {sync: {prune: false}}}}")
	app.fix().Healthy()
}

func TestArgoCDApplicationWithSeveralSources(t *testing.T) {
	app := newLiveApp(t)
	app.syncWithData(doc.Service("web"))
	app.lists(dataClaim, "Service/web")
	web := app.source(doc.Service("web"))
	app.wants(web, app.source(doc.Claim("data", "2Gi")))
	app.fix().Healthy()

	git := doc.Doc("{repoURL: 'https://user:hunter2-hunter2@git.test/shop.git', path: storage, targetRevision: main}")
	app.Secrets = append(app.Secrets, "hunter2-hunter2")
	app.wants(web, git)
	app.fix().Healthy().Mentions("storage of https://git.test/shop.git", "--argocd-server")

	// Argo CD's word counts once it has compared these very sources.
	app.lists(dataClaim+", requiresPruning: true", "Service/web")
	app.fix().Healthy()
	app.Edit(applicationRef, "status: {sync: {comparedTo: {sources: "+app.flow(web, git)+"}}}")
	app.fix().Exits(3).Finds("data-loss", scene.Blocked)
}

func TestArgoCDApplicationPruneOptions(t *testing.T) {
	app := newLiveApp(t)
	app.syncWithData(doc.Service("web"))
	app.lists(dataClaim, "Service/web")
	app.wants(app.source(doc.Service("web")))
	app.fix().Exits(3)
	app.hasOptions("Prune=false")
	app.fix().Healthy().Mentions("before 3.4")
	app.Edit(dataClaim, "metadata: {annotations: {"+argoOptions+": Prune=confirm}}")
	app.fix().Exits(0).WritesNothing().Finds("data-loss", scene.Warning)
}

func TestArgoCDApplicationPrunesAnOwner(t *testing.T) {
	app := newLiveApp(t)
	app.Create(append(doc.Storage("1Gi"), doc.GadgetCRD("{gears: {type: integer}}"))...)
	app.syncTo(doc.Service("web"), doc.Gadget("gears: 1"))
	owner := "{apiVersion: $NS.test/v1, kind: Gadget, name: main, uid: " + app.Field(doc.GadgetRef, ".metadata.uid") + "}"
	app.Create(doc.Claim("data", "1Gi").Meta("ownerReferences: [" + owner + "]"))
	app.Expect(app.Has(dataClaim, ".status.phase", "Bound"))
	app.lists("Service/web", "Gadget/main, group: $NS.test")
	app.wants(app.source(doc.Service("web")))
	app.fix().Exits(3).Finds("data-loss", scene.Blocked)
	app.hasOptions("PrunePropagationPolicy=orphan")
	app.fix().Healthy()
}

func TestArgoCDApplicationReplacesWhatIsOutOfSync(t *testing.T) {
	app := newLiveApp(t)
	app.syncWithData()
	app.wants(app.source(doc.Claim("data", "2Gi")))
	app.hasOptions("Replace=true")
	app.fix().Exits(3).Finds("force-replace", scene.Blocked)
	app.hasOptions("Replace=true, ApplyOutOfSyncOnly=true")
	app.fix().Healthy()
}

func TestArgoCDApplicationIgnoresDifferences(t *testing.T) {
	app := newLiveApp(t)
	app.syncWithData(doc.Deployment("web"))
	app.Edit(applicationRef, "spec: {ignoreDifferences: ["+
		"{kind: PersistentVolumeClaim, jqPathExpressions: [.spec.resources]}, "+
		"{group: apps, kind: Deployment, jsonPointers: [/spec/paused]}]}")
	app.wants(app.source(doc.Claim("data", "1Gi"), doc.Deployment("web").Selecting("{app: web, tier: front}")))
	app.fix("--allow=recreate").Exits(3).Mentions(dataClaim)

	// This sync would never lift a hold.
	app.hasOptions("RespectIgnoreDifferences=true")
	app.fix("--allow=recreate").Exits(0).Finds("immutable-field", scene.Repaired)
	app.Expect(app.Has("Deployment/web", ".spec.paused", ""))
}

func TestArgoCDApplicationNeedsItsNamespace(t *testing.T) {
	app := newLiveApp(t)
	app.wants(app.source(doc.Service("web")))
	app.Edit(applicationRef, "spec: {destination: {namespace: $NS-new}}")
	app.fix().Exits(3).Mentions("CreateNamespace=true")
	app.hasOptions("CreateNamespace=true")
	app.fix().Healthy()
}

func TestArgoCDApplicationBadInput(t *testing.T) {
	app := newLiveApp(t)
	app.fix().Exits(2).Mentions("has no source")
	app.fix("--application=$NS/absent").Exits(2).Mentions("there is no Application absent")
	app.fix("--set=a=b").Exits(2).Mentions("the Application gives")
	app.fix("--deployer=helm3").Exits(2).Mentions("does not fit")

	web := app.source(doc.Service("web"))
	own := app.WriteFile("own.yaml", "a: b")
	app.wants(web.With("helm: {valueFiles: [" + own + "]}"))
	app.fix().Exits(2).Mentions("which the chart lacks")

	app.wants(web)
	app.lists("Service/web")
	app.Edit(applicationRef, "spec: {destination: {name: production}}")
	app.fix().Exits(2).Mentions("another cluster")

	app.AsNamespaceAdmin()
	app.fix().Exits(1).Mentions("applications.argoproj.io")
}

func TestArgoCDManifests(t *testing.T) {
	app := newLiveApp(t)
	app.syncTo(doc.Deployment("web"))
	app.Incoming(doc.Deployment("web").Selecting("{app: web, tier: front}"))
	file := app.WriteFile("objects.yaml", app.Helm("template", app.Release, app.Chart).Exits(0).Stdout)
	alone := []string{"fix", app.Release, "--namespace=$NS", "--output=json", "--allow=recreate"}

	app.wants("{repoURL: 'https://git.test/shop.git', path: web}")
	app.fix("--manifests="+file).Exits(3).Finds("immutable-field", scene.Blocked)

	piped := app.UnsnagCommand(append(alone, "--manifests=-")...)
	input, err := os.Open(file)
	app.Must(err)
	defer input.Close()
	piped.Stdin = input
	app.Start(piped).Wait().Exits(0).Mentions(`"repaired"`)
	app.sync().Exits(0)
	app.Expect(example.Upgraded(app.Scene), app.Has("Deployment/web", ".spec.paused", ""))

	app.Unsnag(append(alone, "--manifests=-")...).Exits(2).Mentions("there is no object in it")
	app.Unsnag(append(alone, "--manifests="+app.WriteFile("bad.yaml", "name: x"))...).Exits(2).Mentions("document 1")
	app.Unsnag(append(alone, app.Chart, "--manifests="+file)...).Exits(2).Mentions("rendered already")
}

// serveArgoCD stands in for Argo CD's API server, which renders these documents. It returns the flags that lead there.
func (app liveApp) serveArgoCD(rendered ...doc.Doc) []string {
	const token = "a-token-of-argo-cd"
	var reply struct {
		Manifests []doc.Doc `json:"manifests"`
	}
	reply.Manifests = rendered
	api := http.NewServeMux()
	api.HandleFunc("GET /api/v1/applications/shop", func(w http.ResponseWriter, _ *http.Request) {
		_ = json.NewEncoder(w).Encode(app.Get(applicationRef))
	})
	api.HandleFunc("GET /api/v1/applications/shop/manifests", func(w http.ResponseWriter, _ *http.Request) {
		_ = json.NewEncoder(w).Encode(reply)
	})
	server := httptest.NewTLSServer(api)
	app.T.Cleanup(server.Close)
	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	app.Secrets, app.Env = append(app.Secrets, token), append(app.Env, "UNSNAG_ARGOCD_TOKEN="+token)
	return []string{"--argocd-server=" + server.URL, "--argocd-ca-file=" + app.WriteFile("argocd.crt", string(ca))}
}

func TestArgoCDServerRenders(t *testing.T) {
	app := newLiveApp(t)
	app.syncWithData(doc.Secret("login", "{password: real}").With("immutable: true"))
	app.lists(dataClaim, "Secret/login")
	app.wants("{repoURL: 'https://git.test/shop.git', path: web}")
	masked := doc.New("v1", "Secret", "login").With("{immutable: true, data: {password: ++++++++}}")
	ownHook := doc.RoleBinding("hook", "ClusterRole/cluster-admin", "default").
		Annotate("argocd.argoproj.io/hook", "PreSync").Meta("labels: {app.kubernetes.io/name: unsnag}")
	flags := app.serveArgoCD(masked, ownHook, doc.Service("web"))
	app.AsNamespaceAdmin()

	result := app.fix(flags...).Exits(3).Finds("data-loss", scene.Blocked).Mentions("masks Secrets")
	if strings.Contains(result.Stdout, "kube-system") {
		result.Fatalf("a sync needs no right there")
	}
	if plan := result.Report.Upgrade; len(plan.Delete) != 1 || len(plan.Create) != 1 {
		result.Fatalf("the sync prunes only the claim, and creates only the Service")
	}
	app.fix(append(flags, "--allow=data-loss")...).Exits(0).WritesNothing()
}
