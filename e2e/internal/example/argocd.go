package example

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/unsnag/unsnag/e2e/internal/doc"
	"github.com/unsnag/unsnag/e2e/internal/kubelet"
	"github.com/unsnag/unsnag/e2e/internal/scene"
)

const argoPrefix = "argocd.argoproj.io/"

type application struct {
	Spec struct {
		Sources []struct {
			RepoURL, Chart, Path, TargetRevision string
			Helm                                 struct{ ValuesObject map[string]any }
		}
	}
}

// RenderApplication renders the sources of an Application named after the release. A path is a folder beside the file.
func RenderApplication(s *scene.Scene, file string) (objects []*unstructured.Unstructured) {
	s.T.Helper()
	content, err := os.ReadFile(file)
	s.Must(err)
	var app application
	s.Must(yaml.Unmarshal(content, &app))
	for _, source := range app.Spec.Sources {
		switch values := YAML(s, source.Helm.ValuesObject); source.Chart {
		case "":
			objects = append(objects, Kustomize(s, filepath.Join(filepath.Dir(file), source.Path))...)
		case "unsnag":
			objects = append(objects, Chart(s, s.Release, values)...)
		default:
			objects = append(objects, Template(s, s.Release, source.Chart, "--repo", source.RepoURL,
				"--version", source.TargetRevision, "--values", s.WriteFile("source-values.yaml", values))...)
		}
	}
	return objects
}

// ApplyPreSync creates the PreSync hooks by wave, and returns the other objects. It asserts that the last hook is a Job
// with a wave to itself, so that all it needs is there before it.
func ApplyPreSync(s *scene.Scene, objects []*unstructured.Unstructured) (job string, rest []*unstructured.Unstructured) {
	s.T.Helper()
	var hooks []*unstructured.Unstructured
	for _, object := range objects {
		if object.GetAnnotations()[argoPrefix+"hook"] == "PreSync" {
			hooks = append(hooks, object)
		} else {
			rest = append(rest, object)
		}
	}
	slices.SortStableFunc(hooks, func(a, b *unstructured.Unstructured) int { return cmp.Compare(wave(s, a), wave(s, b)) })
	last := len(hooks) - 1
	if last < 1 || hooks[last].GetKind() != "Job" || wave(s, hooks[last-1]) == wave(s, hooks[last]) {
		s.T.Fatalf("the last wave of PreSync is not one Job: %v", hooks)
	}
	for _, hook := range hooks {
		s.Create(doc.Doc(YAML(s, hook.Object)))
	}
	return hooks[last].GetName(), rest
}

// PreSync runs the hooks, and returns how the Job's pod ended and the objects of the Sync phase.
func PreSync(s *scene.Scene, objects []*unstructured.Unstructured) (kubelet.Exit, []*unstructured.Unstructured) {
	s.T.Helper()
	job, rest := ApplyPreSync(s, objects)
	return kubelet.RunJob(s, job, kubelet.Process), rest
}

func wave(s *scene.Scene, object *unstructured.Unstructured) int {
	s.T.Helper()
	number, err := strconv.Atoi(cmp.Or(object.GetAnnotations()[argoPrefix+"sync-wave"], "0"))
	s.Must(err)
	return number
}

// Sync applies objects as an Application named after the release does: with its tracking annotation and field manager.
// It prunes nothing.
func Sync(s *scene.Scene, objects []*unstructured.Unstructured, serverSide bool) *scene.Result {
	s.T.Helper()
	for _, object := range objects {
		kind := object.GroupVersionKind()
		id := fmt.Sprintf("%s:%s/%s:%s/%s", s.Release, kind.Group, kind.Kind, s.Namespace, object.GetName())
		s.Must(unstructured.SetNestedField(object.Object, id, "metadata", "annotations", argoPrefix+"tracking-id"))
	}
	args := []string{"apply", "--field-manager=argocd-controller", "--filename=-"}
	if serverSide {
		args = append(args, "--server-side", "--force-conflicts")
	}
	return Kubectl(s, objects, args...)
}
