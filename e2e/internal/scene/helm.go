package scene

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/unsnag/unsnag/e2e/internal/doc"
)

// BuildChart writes a chart named shop with a template for each document, and returns its folder.
// Each chart of a scene has a higher version than the one before.
func (s *Scene) BuildChart(docs ...doc.Doc) string {
	s.T.Helper()
	number := s.charts.Add(1)
	chart := filepath.Join(s.Dir, fmt.Sprint("chart-", number))
	s.WriteFile(filepath.Join(chart, "Chart.yaml"), fmt.Sprintf("apiVersion: v2\nname: shop\nversion: %d.0.0\n", number))
	for i, d := range docs {
		s.WriteFile(filepath.Join(chart, "templates", fmt.Sprintf("doc-%d.yaml", i)), string(d))
	}
	return chart
}

// Incoming makes a chart of the documents the one that Fix, Plan and Upgrade take.
func (s *Scene) Incoming(docs ...doc.Doc) {
	s.T.Helper()
	s.Chart = s.BuildChart(docs...)
}

// AddFile puts a file, such as values.yaml or crds/gadget.yaml, into the incoming chart.
func (s *Scene) AddFile(path, content string) {
	s.T.Helper()
	s.WriteFile(filepath.Join(s.Chart, path), content)
}

// HelmPath returns the scene's Helm binary.
func (s *Scene) HelmPath() string {
	s.T.Helper()
	path, err := s.HelmVersion.Path(s.T.Context())
	s.Must(err)
	return path
}

// StartHelm starts Helm in the namespace, as an administrator.
func (s *Scene) StartHelm(args ...string) *Process {
	s.T.Helper()
	cmd := s.Command(s.HelmPath(), append([]string{"--namespace", s.Namespace}, args...)...)
	// Helm would save a file for each API group on every run. It does without a cache that it cannot write.
	cmd.Env = append(cmd.Env, "KUBECACHEDIR="+os.DevNull, "GOGC=400")
	return s.Start(cmd)
}

// Helm runs Helm to its end.
func (s *Scene) Helm(args ...string) *Result {
	s.T.Helper()
	return s.StartHelm(args...).Wait()
}

// Upgrade runs stock helm upgrade --install with the incoming chart and HelmFlags.
func (s *Scene) Upgrade(flags ...string) *Result {
	s.T.Helper()
	// Where the server validates fields, Helm downloads the OpenAPI document only to learn that. It is most of its time.
	if s.Plane.AtLeast("1.25") && s.HelmVersion.AtLeast("3.10") {
		flags = append([]string{"--disable-openapi-validation"}, flags...)
	}
	return s.Helm(slices.Concat([]string{"upgrade", "--install", s.Release, s.Chart}, s.HelmFlags, flags)...)
}

// Deploy stages a successful revision.
func (s *Scene) Deploy(docs ...doc.Doc) {
	s.T.Helper()
	s.StartDeploy(docs).Wait().Exits(0)
}

// DeployFailing stages a revision that applies all its objects and then fails.
func (s *Scene) DeployFailing(docs ...doc.Doc) {
	s.T.Helper()
	s.StartDeploy(append(slices.Clone(docs), doc.FailingHook())).Wait().Fails("doomed")
}

// DeployKilled stages a pending revision: Helm applies all its objects and is killed while it waits for a hook, Job/stall.
// That Job is then removed, since unsnag would wait for it.
func (s *Scene) DeployKilled(docs ...doc.Doc) {
	s.T.Helper()
	helm := s.StartDeploy(append(slices.Clone(docs), doc.Job("stall").Hook("post-install,post-upgrade")))
	s.Expect(s.Count("Pod", 1, "job-name=stall"))
	helm.Kill()
	s.Delete("Job/stall")
	s.Expect(s.Count("Pod", 0, "job-name=stall"))
}

// StartDeploy starts an install or upgrade to a chart of the documents. The incoming chart stays as it is.
func (s *Scene) StartDeploy(docs []doc.Doc, flags ...string) *Process {
	s.T.Helper()
	return s.StartHelm(append([]string{"upgrade", "--install", s.Release, s.BuildChart(docs...), "--disable-openapi-validation"}, flags...)...)
}
