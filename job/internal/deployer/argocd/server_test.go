package argocd

import (
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/unsnag/unsnag/job/internal/snag"
)

// serve returns the options that lead to a server which demands its token.
func serve(t *testing.T, handler http.HandlerFunc) Options {
	t.Helper()
	api := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer the-token" {
			http.Error(w, `{"message": "invalid session"}`, http.StatusUnauthorized)
			return
		}
		handler(w, r)
	}))
	api.Config.ErrorLog = log.New(io.Discard, "", 0)
	api.StartTLS()
	t.Cleanup(api.Close)
	write := func(content []byte) string {
		name := filepath.Join(t.TempDir(), "file")
		if err := os.WriteFile(name, content, 0o600); err != nil {
			t.Fatal(err)
		}
		return name
	}
	return Options{
		Application: "web", Server: api.URL + "/argo/", TokenFile: write([]byte("the-token\n")),
		CAFile: write(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: api.Certificate().Raw})),
	}
}

func TestServerRendersThePinnedRevisions(t *testing.T) {
	for sources, want := range map[string]string{
		"source: {path: a}":               "revision=one",
		"sources: [{path: a}, {path: b}]": "revisions=two&revisions=three&sourcePositions=1&sourcePositions=2",
	} {
		api, err := newServer(t.Context(), serve(t, func(w http.ResponseWriter, r *http.Request) {
			if r.RequestURI != "/argo/api/v1/applications/web/manifests?appNamespace=team&"+want {
				t.Errorf("the request is %s", r.RequestURI)
			}
			fmt.Fprint(w, `{"manifests": ["{\"apiVersion\": \"v1\", \"kind\": \"Service\"}",
				"{\"apiVersion\": \"v1\", \"kind\": \"Secret\", \"metadata\": {\"name\": \"login\"}}"]}`)
		}))
		if err != nil {
			t.Fatal(err)
		}
		app := applicationOf(t, "{metadata: {name: web, namespace: team}, spec: {"+sources+"}, "+
			"status: {operationState: {phase: Running, operation: {sync: {}}, "+
			"syncResult: {"+sources+", revision: one, revisions: [two, three]}}}}")
		sync := &Sync{namespace: "shop", listing: &listing{}}
		incoming, err := api.render(t.Context(), app, sync)
		if err != nil || !app.specMatchesSync() {
			t.Fatalf("the server does not render it: %v", err)
		}
		login := snag.Key{GroupKind: snag.Secret, Namespace: "shop", Name: "login"}
		if strings.Contains(incoming.Rendered, "Secret") || !sync.MayBring(login) {
			t.Errorf("the masked Secret is not left out of %s", incoming.Rendered)
		}
	}
}

func TestServerFailures(t *testing.T) {
	attempts := 0
	good := serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch name := filepath.Base(r.URL.Path); {
		case name == "moved":
			http.Redirect(w, r, "web", http.StatusFound)
		case name == "page":
			fmt.Fprint(w, "<html>")
		case name == "flaky" && attempts == 0:
			attempts++
			w.WriteHeader(http.StatusServiceUnavailable)
		default:
			fmt.Fprint(w, "{}")
		}
	})
	for want, change := range map[string]func(*Options){
		"":                   func(o *Options) { o.Application = "flaky" },
		"302":                func(o *Options) { o.Application = "moved" },
		"does not answer as": func(o *Options) { o.Application = "page" },
		"invalid session":    func(o *Options) { o.Token, o.TokenFile = "another", "" },
		"needs a token":      func(o *Options) { o.TokenFile = "" },
		"exclude each other": func(o *Options) { o.Token = "another" },
		"--argocd-ca-file":   func(o *Options) { o.CAFile = "" },
		"no PEM certificate": func(o *Options) { o.CAFile = o.TokenFile },
		"an https URL":       func(o *Options) { o.Server = strings.Replace(o.Server, "https", "http", 1) },
	} {
		options := good
		change(&options)
		err := readThrough(t, options)
		if (err == nil) != (want == "") || !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("expected %q, got %v", want, err)
		}
	}
}

func readThrough(t *testing.T, options Options) error {
	t.Helper()
	if err := options.Validate(); err != nil {
		return err
	}
	api, err := newServer(t.Context(), options)
	if err == nil {
		_, err = api.application(t.Context(), "", options.Application)
	}
	return err
}
