package argocd_test

import (
	"os"
	"strings"
	"testing"

	"github.com/unsnag/unsnag/e2e/internal/doc"
	"github.com/unsnag/unsnag/e2e/internal/example"
	"github.com/unsnag/unsnag/e2e/internal/kubelet"
	"github.com/unsnag/unsnag/e2e/internal/scene"
	"github.com/unsnag/unsnag/e2e/internal/tools"
)

const fluxSources = "source.toolkit.fluxcd.io"

// copyExamples publishes the examples' chart, and returns the folder of the examples that name the scene's repository.
func (s *stage) copyExamples() string {
	s.T.Helper()
	s.publish(s.Chart)
	return example.Copy(s.Scene, s.repository) + "/argocd"
}

// readApplication returns an example, with unsnag's chart from the scene's repository.
func (s *stage) readApplication(file string) doc.Doc {
	s.T.Helper()
	content, err := os.ReadFile(file)
	s.Must(err)
	return doc.Doc(strings.ReplaceAll(string(content), "registry.example.com/charts", s.repository))
}

func TestNativeExample(t *testing.T) {
	s := newStage(t)
	example.Restrict(s.Scene)
	s.deploy(example.Web(1)...)
	example.Incoming(s.Scene)
	app := s.readApplication(s.copyExamples() + "/native.yaml")
	s.chart = s.publish(s.Chart).With("helm: {valuesObject: {greeting: hello}}")
	s.sync().fails(immutable)

	s.apply(app)
	isAutomated := func(o operation) bool { return len(o.SyncResult.Revisions) == 2 }
	s.awaitOperation(isAutomated).succeeds().unsnag().Finds("immutable-field", scene.Repaired)
	s.Expect(s.synced(), example.Upgraded(s.Scene), s.Count("Secret", 0, "owner=helm"))
}

func TestNativeExampleCreatesItsNamespace(t *testing.T) {
	s := newStage(t)
	s.Namespace += "-new"
	example.Incoming(s.Scene)
	s.apply(s.readApplication(s.copyExamples() + "/native.yaml"))
	s.awaitAutomatedSync("2.0.0").passes()
	s.Expect(s.synced(), example.Upgraded(s.Scene))
}

func fluxSourceCRD(kind, plural string) doc.Doc {
	return doc.New("apiextensions.k8s.io/v1", "CustomResourceDefinition", plural+"."+fluxSources).
		Spec("{group: " + fluxSources + ", scope: Namespaced, names: {kind: " + kind + ", plural: " + plural + "}}").
		Spec("versions: [{name: v1, served: true, storage: true, " +
			"schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]")
}

// No controller of Flux runs here, so the test stands in for its upgrade with Helm's.
func TestFluxExample(t *testing.T) {
	s := newStage(t)
	_, flux, err := tools.GoModule(t.Context(), "../flux/controller", "github.com/fluxcd/helm-controller")
	s.Must(err)
	crd, err := os.ReadFile(flux + "/config/crd/bases/helm.toolkit.fluxcd.io_helmreleases.yaml")
	s.Must(err)
	s.Create(doc.Doc(crd), fluxSourceCRD("HelmRepository", "helmrepositories"), fluxSourceCRD("HelmChart", "helmcharts"))
	s.Create(doc.New(fluxSources+"/v1", "HelmRepository", "charts").Spec("url: " + s.repository))
	example.Wedge(s.Scene)
	s.Upgrade("--set=greeting=hello").Fails(immutable)

	examples, git := s.copyExamples(), ""
	for _, name := range []string{"flux/helmrelease.yaml", "flux/kustomization.yaml"} {
		content, err := os.ReadFile(examples + "/" + name)
		s.Must(err)
		git = s.commit(name, string(content))
	}
	app := string(s.readApplication(examples + "/flux.yaml"))
	s.apply(doc.Doc(strings.ReplaceAll(app, "https://git.example.com/deploy.git", git)))
	s.operate("{}").succeeds().unsnag().Finds("immutable-field", scene.Repaired)
	s.Expect(s.Has("HelmRelease/web", ".spec.chart.spec.version", "2.0.0"), s.Count("RoleBinding", 0))
	s.Upgrade("--set=greeting=hello").Exits(0)
	s.Expect(example.Upgraded(s.Scene), s.Has("Deployment/web", ".spec.paused", ""))
}

func TestHelmJobExample(t *testing.T) {
	s := newStage(t)
	example.Wedge(s.Scene)
	s.Upgrade("--set=greeting=hello").Fails(immutable)
	chart := s.copyExamples() + "/helm-job"
	s.Must(os.CopyFS(chart+"/charts/unsnag", os.DirFS(example.Path(s.Scene, "charts/unsnag"))))
	s.chart = s.publish(chart).With("helm: {valuesObject: {unsnag: {deployer: " + s.HelmVersion.Deployer() + "}}}")
	s.push()
	isIt := s.startOperation("{}")
	kubelet.RunJob(s.Scene, "deploy-web", kubelet.Process).Exits(0).Finds("immutable-field", scene.Repaired)

	s.Expect(scene.That("the sync waits for Helm", func() bool {
		state := s.operation()
		return state.Phase == "Running" && strings.Contains(state.Message, "healthy state of batch/Job/deploy-web-helm")
	}))
	kubelet.RunJob(s.Scene, "deploy-web-helm", kubelet.Process).Exits(0)
	s.awaitOperation(isIt).succeeds()
	s.Expect(s.synced(), example.Upgraded(s.Scene), s.Has("Deployment/web", ".spec.paused", ""))
}
