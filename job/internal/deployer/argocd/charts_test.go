package argocd

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	chart "helm.sh/helm/v4/pkg/chart/v2"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"

	"github.com/unsnag/unsnag/job/internal/source"
)

// repository serves an empty chart named web, and notes whether a request has logged in.
type repository struct {
	url      string
	sawLogin atomic.Bool
}

func serveRepository(t *testing.T) *repository {
	t.Helper()
	dir, served := t.TempDir(), &repository{}
	web := &chart.Chart{Metadata: &chart.Metadata{APIVersion: chart.APIVersionV2, Name: "web", Version: "1.0.0"}}
	if _, err := chartutil.Save(web, dir); err != nil {
		t.Fatal(err)
	}
	index := "{apiVersion: v1, entries: {web: [{apiVersion: v2, name: web, version: 1.0.0, urls: [web-1.0.0.tgz]}]}}"
	if err := os.WriteFile(filepath.Join(dir, "index.yaml"), []byte(index), 0o600); err != nil {
		t.Fatal(err)
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, _, loggedIn := r.BasicAuth(); loggedIn {
			served.sawLogin.Store(true)
		}
		http.FileServer(http.Dir(dir)).ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	served.url = server.URL
	return served
}

func load(t *testing.T, sources ...string) (*source.Incoming, error) {
	t.Helper()
	reader := Reader{
		Command: source.Command{Major: 3},
		Access:  source.ChartOptions{Username: "user", Password: "password", ContentCache: t.TempDir()},
	}
	app := applicationOf(t, "{metadata: {name: shop}, spec: {sources: ["+strings.Join(sources, ", ")+"]}}")
	return reader.loadCharts(t.Context(), app, &Sync{listing: &listing{}})
}

func (r *repository) source(helm string) string {
	return "{repoURL: '" + r.url + "', chart: web, targetRevision: 1.0.0, helm: " + helm + "}"
}

func TestLoginGoesToOneServer(t *testing.T) {
	first, second := serveRepository(t), serveRepository(t)
	incoming, err := load(t, first.source("{}"), second.source("{}"))
	if err != nil || len(incoming.Others) != 1 {
		t.Fatalf("%v, %v", incoming, err)
	}
	if !first.sawLogin.Load() || second.sawLogin.Load() {
		t.Errorf("the first saw the login: %t; the second: %t", first.sawLogin.Load(), second.sawLogin.Load())
	}
}

func TestValuesOfASource(t *testing.T) {
	charts := serveRepository(t)
	for helm, want := range map[string]string{
		"{values: 'a: 1'}":                       `{"a":1}`,
		"{values: 'a: 1', valuesObject: {b: 2}}": `{"b":2}`,
		"{parameters: [{name: a, value: '1', forceString: true}, {name: b, value: '1'}]}": `{"a":"1","b":1}`,
		"{parameters: [{name: a, value: '{x,y}'}, {name: b, value: 'x,y\\,z'}]}":          `{"a":["x","y"],"b":"x,y,z"}`,
		"{parameters: [{name: a, value: '$$ $HOME $ARGOCD_APP_REVISION'}]}":               `{"a":"$  1.0.0"}`,
	} {
		incoming, err := load(t, charts.source(helm))
		if err != nil {
			t.Fatal(err)
		}
		if got, _ := json.Marshal(incoming.Values); string(got) != want {
			t.Errorf("%s gives %s", helm, got)
		}
	}
}

func TestSourceReadsNoLocalFile(t *testing.T) {
	charts, own := serveRepository(t), filepath.Join(t.TempDir(), "own.yaml")
	if err := os.WriteFile(own, []byte("a: b"), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, helm := range []string{
		"{valueFiles: ['" + own + "']}",
		"{fileParameters: [{name: a, path: '" + own + "'}]}",
		"{fileParameters: [{name: 'a=" + own + ",b', path: Chart.yaml}]}",
	} {
		if _, err := load(t, charts.source(helm)); err == nil {
			t.Errorf("%s is read", helm)
		}
	}
}

func TestRegistryOfASource(t *testing.T) {
	for _, registry := range []string{"registry.test/charts", "oci://registry.test/charts/"} {
		location := appSource{RepoURL: registry, Chart: "web"}.location(source.ChartOptions{})
		if location.Ref != "oci://registry.test/charts/web" || location.Repo != "" {
			t.Errorf("%s: %s in %q", registry, location.Ref, location.Repo)
		}
	}
}
