// Package scene is the harness of the end-to-end tests: one Helm release in a namespace of its own on a real control plane.
//
// A test stages a release, names the incoming chart, and runs unsnag and Helm:
//
//	func TestStuck(t *testing.T) {
//		scene.EachHelm(t, func(t *testing.T, s *scene.Scene) {
//			s.Deploy(doc.ConfigMap("settings", "{colour: red}"))
//			s.SetStatus(1, "pending-install")
//			s.Incoming(doc.ConfigMap("settings", "{colour: blue}"))
//			s.Upgrade().Fails("another operation")
//			s.Fix("--stale-after=1s").Exits(0).Finds("pending-operation", scene.Repaired)
//			s.Fix().Exits(0).WritesNothing()
//			s.Upgrade().Exits(0)
//			s.Expect(s.Has("ConfigMap/settings", ".data.colour", "blue"))
//		})
//	}
//
// Objects are named Kind/name or Kind.group/name. $NS in a document, a reference or an argument stands for the
// namespace, which makes cluster-wide names unique. Any method that cannot do its work fails the test.
//
// E2E_KUBERNETES and E2E_HELM (a list) choose versions, E2E_CLUSTER=kind the kind of plane, E2E_BINARY a ready
// binary, and E2E_TOOLS the folder for installed programs.
package scene

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"

	"github.com/unsnag/unsnag/e2e/internal/doc"
	"github.com/unsnag/unsnag/e2e/internal/plane"
	"github.com/unsnag/unsnag/e2e/internal/proxy"
	"github.com/unsnag/unsnag/e2e/internal/tools"
)

// T is the part of testing.TB that a scene uses, so that a program can stage one too.
type T interface {
	Helper()
	Fatalf(format string, args ...any)
	Cleanup(func())
	Context() context.Context
	TempDir() string
}

// Scene is one release. A test may change any exported field as it goes.
type Scene struct {
	T     T
	Plane *plane.Plane
	// Client and Dynamic are an administrator's, and bypass the proxy as Helm does.
	Client  kubernetes.Interface
	Dynamic dynamic.Interface
	// Proxy carries unsnag's requests, and Kubeconfig leads to it.
	Proxy      *proxy.Proxy
	Kubeconfig string
	// Dir is a temporary folder, and the home of the programs that the scene runs.
	Dir string

	HelmVersion tools.Helm
	Namespace   string
	Release     string
	// Driver is Helm's storage driver; empty means its default.
	Driver string
	// Chart is the incoming chart.
	Chart string
	// HelmFlags go to Upgrade, Fix and Plan; Flags only to Fix and Plan.
	HelmFlags []string
	Flags     []string
	// Env holds further variables, as NAME=value, for every program.
	Env []string
	// Secrets must not appear in unsnag's output, neither plain nor in base64.
	Secrets []string
	// Patience is how long Expect waits; zero means long enough for the controllers.
	Patience time.Duration

	charts *atomic.Int64
}

var scenes atomic.Int64

// New returns a scene whose namespace is ready for pods.
func New(t T, p *plane.Plane, helm tools.Helm) *Scene {
	t.Helper()
	s := &Scene{T: t, Plane: p, HelmVersion: helm, Release: "shop", Dir: t.TempDir(), charts: new(atomic.Int64)}
	// The name is neutral, so that it cannot satisfy a search for a word in the output.
	s.Namespace = fmt.Sprint("scene-", scenes.Add(1))
	var err error
	s.Client, err = kubernetes.NewForConfig(p.Config())
	s.Must(err)
	s.Dynamic, err = dynamic.NewForConfig(p.Config())
	s.Must(err)
	s.Proxy, err = proxy.Start(p.URL, p.CAFile)
	s.Must(err)
	t.Cleanup(s.Proxy.Close)
	s.Kubeconfig = filepath.Join(s.Dir, "kubeconfig")
	s.UseToken(p.Token)
	s.Create(doc.New("v1", "Namespace", "$NS"))
	s.Expect(s.Exists("ServiceAccount/default"))
	return s
}

// Neighbour returns a view of the scene for another release in the same namespace.
func (s *Scene) Neighbour(release string) *Scene {
	other := *s
	other.Release, other.Chart, other.HelmFlags, other.Flags = release, "", nil, nil
	return &other
}

// Helm4 reports whether the scene's Helm is version 4, which installs by server-side apply.
func (s *Scene) Helm4() bool {
	return s.HelmVersion.AtLeast("4.0")
}

// Must fails the test on an error.
func (s *Scene) Must(err error) {
	s.T.Helper()
	if err != nil {
		s.T.Fatalf("%v", err)
	}
}

// Expand replaces $NS by the namespace.
func (s *Scene) Expand(text string) string {
	return strings.ReplaceAll(text, "$NS", s.Namespace)
}

// WriteFile saves expanded text under Dir, or at an absolute path, and returns that path.
func (s *Scene) WriteFile(path, content string) string {
	s.T.Helper()
	if !filepath.IsAbs(path) {
		path = filepath.Join(s.Dir, path)
	}
	s.Must(os.MkdirAll(filepath.Dir(path), 0o750))
	s.Must(os.WriteFile(path, []byte(s.Expand(content)), 0o600))
	return path
}
