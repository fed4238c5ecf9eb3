// Package example stages what the files of e2e/examples assume, and applies them as their readers would.
package example

import (
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/unsnag/unsnag/e2e/internal/doc"
	"github.com/unsnag/unsnag/e2e/internal/scene"
	"github.com/unsnag/unsnag/e2e/internal/tools"
)

// Path returns the absolute path of a file of the repository.
func Path(s *scene.Scene, name string) string {
	s.T.Helper()
	root, err := tools.Root()
	s.Must(err)
	return filepath.Join(root, name)
}

var namespace = regexp.MustCompile(`(?i)(namespace(?:: |=|, value: )|UNSNAG_ALLOW=)shop\b`)

// Copy puts the examples into the scene's folder, with its namespace in place of shop and the URL of a server that the
// test runs in place of their chart repository. It returns the copy.
func Copy(s *scene.Scene, repository string) string {
	s.T.Helper()
	examples, dir := os.DirFS(Path(s, "e2e/examples")), filepath.Join(s.Dir, "examples")
	s.Must(fs.WalkDir(examples, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := fs.ReadFile(examples, name)
		text := strings.ReplaceAll(string(content), "https://charts.example.com", repository)
		s.WriteFile(filepath.Join(dir, name), namespace.ReplaceAllString(text, "${1}"+s.Namespace))
		return err
	}))
	return dir
}

// Restrict enforces the restricted Pod Security Standard in the namespace.
func Restrict(s *scene.Scene) {
	s.T.Helper()
	s.Edit("Namespace/$NS", "metadata: {labels: {pod-security.kubernetes.io/enforce: restricted}}")
}

// Web is the examples' application. Version 2.0.0 has another selector, and renders only with the examples' values.
func Web(version int) []doc.Doc {
	web := doc.Deployment("web").Pod("securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}").
		Container("securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}")
	if version == 1 {
		return []doc.Doc{web}
	}
	return []doc.Doc{web.Selecting("{app: web, tier: front}"), doc.Doc(`{{ if ne .Values.greeting "hello" }}{{ fail "wrong greeting" }}{{ end }}`)}
}

// Incoming makes version 2.0.0 of Web, with any further documents, the incoming chart of a release named web.
func Incoming(s *scene.Scene, more ...doc.Doc) {
	s.T.Helper()
	s.Release = "web"
	s.Incoming(append(Web(2), more...)...)
	s.AddFile("Chart.yaml", "apiVersion: v2\nname: web\nversion: 2.0.0\n")
	s.AddFile("values.yaml", "greeting: none\n")
}

// Wedge installs version 1 of Web in a restricted namespace, and makes version 2.0.0 the incoming chart.
func Wedge(s *scene.Scene, more ...doc.Doc) {
	s.T.Helper()
	Restrict(s)
	Incoming(s, more...)
	s.Deploy(Web(1)...)
}

// Upgraded claims that the Deployment has the selector of version 2.0.0.
func Upgraded(s *scene.Scene) scene.Claim {
	return s.Has("Deployment/web", ".spec.selector.matchLabels.tier", "front")
}

// Package returns the incoming chart as an archive, alone in its folder.
func Package(s *scene.Scene) string {
	s.T.Helper()
	dir := s.T.TempDir()
	s.Helm("package", s.Chart, "--destination", dir).Exits(0)
	return filepath.Join(dir, "web-2.0.0.tgz")
}

// Repository returns the handler of a Helm repository that holds the incoming chart.
func Repository(s *scene.Scene) http.Handler {
	s.T.Helper()
	dir := filepath.Dir(Package(s))
	s.Helm("repo", "index", dir).Exits(0)
	return http.FileServer(http.Dir(dir))
}

// Serve runs the Repository on loopback and returns its URL.
func Serve(s *scene.Scene) string {
	s.T.Helper()
	server := httptest.NewServer(Repository(s))
	s.T.Cleanup(server.Close)
	return server.URL
}
