package source

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"testing/fstest"

	"github.com/unsnag/unsnag/job/internal/redact"
	"github.com/unsnag/unsnag/job/internal/snag"
)

func chartFiles(files map[string]string) fstest.MapFS {
	tree := fstest.MapFS{}
	for name, content := range files {
		tree["shop/"+name] = &fstest.MapFile{Data: []byte(content), Mode: 0o600}
	}
	return tree
}

func archiveOf(t *testing.T, tree fs.FS) []byte {
	t.Helper()
	var packed bytes.Buffer
	zipped := gzip.NewWriter(&packed)
	archive := tar.NewWriter(zipped)
	if err := errors.Join(archive.AddFS(tree), archive.Close(), zipped.Close()); err != nil {
		t.Fatal(err)
	}
	return packed.Bytes()
}

func load(ctx context.Context, chart ChartOptions) (*Incoming, error) {
	return Load(ctx, Command{Major: 4}, chart, ValueOptions{}, PostRenderOptions{})
}

func TestGlanceNeverOverlooksAMissingDependency(t *testing.T) {
	const (
		bare      = "apiVersion: v2\nname: shop\nversion: 1.0.0\n"
		needs     = "dependencies: [{name: db, version: 1.0.0}]\n"
		db        = "apiVersion: v2\nname: db\nversion: 1.0.0\n"
		dbArchive = "charts/db-1.0.0.tgz"
	)
	packed := string(archiveOf(t, chartFiles(map[string]string{"Chart.yaml": db})))
	for name, test := range map[string]struct {
		files           map[string]string
		glance, missing bool
	}{
		"none":    {map[string]string{"Chart.yaml": bare}, true, false},
		"folder":  {map[string]string{"Chart.yaml": bare + needs, "charts/db/Chart.yaml": db}, true, false},
		"archive": {map[string]string{"Chart.yaml": bare + needs, dbArchive: packed}, true, false},
		"renamed folder": {
			map[string]string{"Chart.yaml": bare + needs, "charts/vendored/Chart.yaml": db}, false, false,
		},
		"absent": {map[string]string{"Chart.yaml": bare + needs}, false, true},
		"requirements": {
			map[string]string{"Chart.yaml": strings.Replace(bare, "v2", "v1", 1), "requirements.yaml": needs},
			false, true,
		},
	} {
		folder, tree := t.TempDir(), chartFiles(test.files)
		err := errors.Join(os.CopyFS(folder, tree), os.WriteFile(folder+"/shop.tgz", archiveOf(t, tree), 0o600))
		if err != nil {
			t.Fatal(err)
		}
		inFolder, inArchive := glanceAtFolder(folder+"/shop"), glanceAtArchive(folder+"/shop.tgz")
		if inFolder != test.glance || inArchive != test.glance {
			t.Errorf("%s: the glances give %v and %v, want %v", name, inFolder, inArchive, test.glance)
		}
		for _, path := range []string{folder + "/shop", folder + "/shop.tgz"} {
			if _, err := load(t.Context(), ChartOptions{Ref: path}); (err != nil) != test.missing {
				t.Errorf("%s, %s: %v", name, filepath.Base(path), err)
			}
		}
	}

	folder := t.TempDir()
	ignoring := chartFiles(map[string]string{"Chart.yaml": bare + needs, dbArchive: packed, ".helmignore": "*.tgz\n"})
	if err := os.CopyFS(folder, ignoring); err != nil {
		t.Fatal(err)
	}
	if _, err := load(t.Context(), ChartOptions{Ref: folder + "/shop"}); snag.OutcomeOf(err) != snag.Invalid {
		t.Errorf("a dependency that .helmignore hides gives %v", err)
	}
}

func TestOversizedArchiveIsRefused(t *testing.T) {
	var packed bytes.Buffer
	zipped := gzip.NewWriter(&packed)
	huge := &tar.Header{Name: "shop/huge", Size: maxGlance + 1}
	if err := errors.Join(tar.NewWriter(zipped).WriteHeader(huge), zipped.Close()); err != nil {
		t.Fatal(err)
	}
	path := filepath.Join(t.TempDir(), "shop.tgz")
	if err := os.WriteFile(path, packed.Bytes(), 0o600); err != nil {
		t.Fatal(err)
	}
	_, err := load(t.Context(), ChartOptions{Ref: path})
	if snag.OutcomeOf(err) != snag.Invalid || !strings.Contains(err.Error(), "maximum size 104857600") {
		t.Errorf("got %v", err)
	}
}

func TestDownloadsWithoutAHome(t *testing.T) {
	homes := []string{"HOME", "XDG_CACHE_HOME", "XDG_CONFIG_HOME", "HELM_CACHE_HOME", "HELM_CONFIG_HOME"}
	for _, variable := range homes {
		t.Setenv(variable, "")
	}
	t.Setenv("TMPDIR", t.TempDir())
	t.Chdir(t.TempDir())
	chart := archiveOf(t, chartFiles(map[string]string{"Chart.yaml": "apiVersion: v2\nname: shop\nversion: 1.0.0\n"}))
	var flaky, absent atomic.Int32
	stalled, cancel := context.WithCancel(t.Context())
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/flaky.tgz":
			if flaky.Add(1) == 1 {
				w.WriteHeader(http.StatusServiceUnavailable)
			}
			_, _ = w.Write(chart)
		case "/stalled.tgz":
			cancel()
			<-t.Context().Done()
			http.NotFound(w, r)
		default:
			absent.Add(1)
			http.NotFound(w, r)
		}
	}))
	t.Cleanup(server.Close)

	if _, err := load(t.Context(), ChartOptions{Ref: server.URL + "/flaky.tgz"}); err != nil {
		t.Errorf("a 503 was not retried: %v", err)
	}
	address := strings.Replace(server.URL, "://", "://ci:hunter2@", 1) + "/absent.tgz?token=hunter2"
	_, err := load(t.Context(), ChartOptions{Ref: address})
	err = redact.New().Error(err)
	failedOnce := snag.OutcomeOf(err) == snag.Failed && absent.Load() == 1
	if !failedOnce || !strings.Contains(err.Error(), "404") || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("after %d requests for an absent chart: %v", absent.Load(), err)
	}
	if _, err := load(stalled, ChartOptions{Ref: server.URL + "/stalled.tgz"}); !errors.Is(err, context.Canceled) {
		t.Errorf("a cancelled download gives %v", err)
	}
	if litter, _ := os.ReadDir("."); len(litter) > 0 {
		t.Errorf("it wrote %v to the working directory", litter)
	}
}
