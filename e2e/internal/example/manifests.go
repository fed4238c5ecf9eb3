package example

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/yaml"

	"github.com/unsnag/unsnag/e2e/internal/doc"
	"github.com/unsnag/unsnag/e2e/internal/scene"
	"github.com/unsnag/unsnag/e2e/internal/tools"
)

const kubectlVersion = "1.34.3"

// Kubectl runs kubectl in the namespace as an administrator, with the objects on standard input.
func Kubectl(s *scene.Scene, objects []*unstructured.Unstructured, args ...string) *scene.Result {
	s.T.Helper()
	cmd := s.Command(KubectlPath(s), args...)
	cmd.Env = append(cmd.Env, "KUBECONFIG="+namespacedKubeconfig(s), "KUBECACHEDIR="+filepath.Join(s.Plane.Dir, "kubectl-cache"))
	docs := make([]doc.Doc, len(objects))
	for i, object := range objects {
		docs[i] = doc.Doc(YAML(s, object.Object))
	}
	cmd.Stdin = strings.NewReader(doc.Join(docs...))
	return s.Start(cmd).Wait()
}

// namespacedKubeconfig sets a default namespace. With --namespace, kubectl would refuse objects of any other.
func namespacedKubeconfig(s *scene.Scene) string {
	s.T.Helper()
	config, err := clientcmd.LoadFromFile(s.Plane.Kubeconfig)
	s.Must(err)
	config.Contexts[config.CurrentContext].Namespace = s.Namespace
	path := filepath.Join(s.Dir, "kubectl-config")
	s.Must(clientcmd.WriteToFile(*config, path))
	return path
}

// Apply runs kubectl apply, which refuses unknown fields.
func Apply(s *scene.Scene, objects []*unstructured.Unstructured) {
	s.T.Helper()
	Kubectl(s, objects, "apply", "--filename=-").Exits(0)
}

// Kustomize builds a folder as Flux does, which lets files lie outside it.
func Kustomize(s *scene.Scene, dir string) []*unstructured.Unstructured {
	s.T.Helper()
	return Parse(s, Kubectl(s, nil, "kustomize", "--load-restrictor=LoadRestrictionsNone", dir).Exits(0).Stdout)
}

// Template runs helm template.
func Template(s *scene.Scene, release, chart string, flags ...string) []*unstructured.Unstructured {
	s.T.Helper()
	args := append([]string{"template", release, chart, "--include-crds", "--kube-version", s.Plane.Version}, flags...)
	return Parse(s, s.Helm(args...).Exits(0).Stdout)
}

// Chart renders charts/unsnag with the values, given as YAML.
func Chart(s *scene.Scene, release, values string, flags ...string) []*unstructured.Unstructured {
	s.T.Helper()
	return Template(s, release, Path(s, "charts/unsnag"), append(flags, "--values", s.WriteFile("unsnag-values.yaml", values))...)
}

// Read returns the objects of a file.
func Read(s *scene.Scene, path string) []*unstructured.Unstructured {
	s.T.Helper()
	content, err := os.ReadFile(path)
	s.Must(err)
	return Parse(s, string(content))
}

// Parse returns the objects of a YAML stream.
func Parse(s *scene.Scene, stream string) (objects []*unstructured.Unstructured) {
	s.T.Helper()
	for decoder := utilyaml.NewYAMLToJSONDecoder(strings.NewReader(stream)); ; {
		object := &unstructured.Unstructured{}
		err := decoder.Decode(&object.Object)
		if errors.Is(err, io.EOF) {
			return objects
		}
		s.Must(err)
		if len(object.Object) > 0 {
			objects = append(objects, object)
		}
	}
}

// YAML returns an object or values as text.
func YAML(s *scene.Scene, fields map[string]any) string {
	s.T.Helper()
	text, err := yaml.Marshal(fields)
	s.Must(err)
	return string(text)
}

// KubectlPath returns the path of a real kubectl.
func KubectlPath(s *scene.Scene) string {
	s.T.Helper()
	path, err := exec.LookPath("kubectl")
	if tools.HasMicromamba() {
		path, err = tools.Conda(s.T.Context(), "kubernetes-client", kubectlVersion, "kubectl")
	}
	s.Must(err)
	return path
}
