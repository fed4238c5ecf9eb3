package e2e_test

import (
	"reflect"
	"strings"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/unsnag/unsnag/e2e/internal/doc"
	"github.com/unsnag/unsnag/e2e/internal/example"
	"github.com/unsnag/unsnag/e2e/internal/kubelet"
	"github.com/unsnag/unsnag/e2e/internal/scene"
)

// These tests check what the Flux examples give to a pod. Those in flux/ run them with Flux and unsnag.

// startedContainer returns the container of a Job's pod as the kubelet would start it.
func startedContainer(s *scene.Scene, job string) (started kubelet.Container) {
	kubelet.RunJob(s, job, func(_ *scene.Scene, container kubelet.Container) *scene.Result {
		started = container
		return &scene.Result{}
	})
	return started
}

func containerVariable(container kubelet.Container, name string) string {
	for _, variable := range container.Env {
		if value, ok := strings.CutPrefix(variable, name+"="); ok {
			return value
		}
	}
	return ""
}

// mayUseFlux claims an answer to a question such as "patch helm/helmreleases/web" or "get source/helmcharts/".
func mayUseFlux(s *scene.Scene, account, namespace, question string, want bool) scene.Claim {
	verb, object, _ := strings.Cut(question, " ")
	parts := strings.Split(object, "/")
	return scene.That("the right of "+account+" to "+question+" is as wanted", func() bool {
		review, err := s.Client.AuthorizationV1().SubjectAccessReviews().Create(s.T.Context(), &authorizationv1.SubjectAccessReview{
			Spec: authorizationv1.SubjectAccessReviewSpec{
				User: "system:serviceaccount:" + s.Namespace + ":" + account,
				ResourceAttributes: &authorizationv1.ResourceAttributes{
					Namespace: namespace, Verb: verb, Group: parts[0] + ".toolkit.fluxcd.io", Resource: parts[1], Name: parts[2],
				},
			},
		}, metav1.CreateOptions{})
		s.Must(err)
		return review.Status.Allowed == want
	})
}

func helmReleaseValues(s *scene.Scene, helmRelease *unstructured.Unstructured) string {
	values, _, err := unstructured.NestedMap(helmRelease.Object, "spec", "values")
	s.Must(err)
	return example.YAML(s, values)
}

func TestChartAsFluxGate(t *testing.T) {
	t.Parallel()
	s := scene.Single(t)
	example.Restrict(s)
	flux := s.Namespace + "-flux"
	s.Create(doc.New("v1", "Namespace", flux))
	helmReleases := example.Read(s, example.Copy(s, "")+"/flux/gate.yaml")
	gate, app := helmReleases[0], helmReleases[1]
	example.Apply(s, example.Chart(s, gate.GetName(), helmReleaseValues(s, gate),
		"--set=flux.networkPolicy.enabled=true,flux.networkPolicy.namespace="+flux+",flux.sourceNamespaces={"+flux+"}"))

	container := startedContainer(s, "web-unsnag")
	if got := containerVariable(container, "UNSNAG_HELMRELEASE"); got != s.Expand("$NS/web") {
		t.Errorf("it works on %q", got)
	}
	for match := range strings.SplitSeq(containerVariable(container, "UNSNAG_HELMRELEASE_MATCH"), "\n") {
		path, text, _ := strings.Cut(match, "=")
		var want any
		s.Must(yaml.Unmarshal([]byte(text), &want))
		got, found, err := unstructured.NestedFieldNoCopy(app.Object, strings.Split(path, ".")...)
		if err != nil || !found || !reflect.DeepEqual(got, want) {
			t.Errorf("the gate waits for %q, but the application has %v", match, got)
		}
	}
	s.Expect(
		mayUseFlux(s, "web-unsnag", s.Namespace, "patch helm/helmreleases/web", true),
		mayUseFlux(s, "web-unsnag", s.Namespace, "patch helm/helmreleases/other", false),
		mayUseFlux(s, "web-unsnag", flux, "get source/helmcharts/", true),
		mayUseFlux(s, "web-unsnag", flux, "patch source/helmcharts/", false))

	policies, err := s.Client.NetworkingV1().NetworkPolicies(flux).List(t.Context(), metav1.ListOptions{})
	s.Must(err)
	admitted := policies.Items[0].Spec.Ingress[0].From[0]
	s.Expect(s.Count("Pod", 1, metav1.FormatLabelSelector(admitted.PodSelector)))
	if got := metav1.FormatLabelSelector(admitted.NamespaceSelector); got != "kubernetes.io/metadata.name="+s.Namespace {
		t.Errorf("the policy admits the namespaces %s", got)
	}
}

func TestChartAsFluxRescue(t *testing.T) {
	t.Parallel()
	s := scene.Single(t)
	example.Restrict(s)
	rescue := example.Read(s, example.Copy(s, "")+"/flux/rescue.yaml")[0]
	example.Apply(s, example.Chart(s, rescue.GetName(), helmReleaseValues(s, rescue)))

	cronJobs := s.List("CronJob")
	if len(cronJobs) != 2 {
		t.Fatalf("%d CronJobs for two HelmReleases", len(cronJobs))
	}
	for i, name := range []string{"database", "web"} {
		example.Kubectl(s, nil, "create", "job", name, "--from=cronjob/"+cronJobs[i].GetName()).Exits(0)
		container := startedContainer(s, name)
		if containerVariable(container, "UNSNAG_HELMRELEASE") != s.Namespace+"/"+name || containerVariable(container, "UNSNAG_ONLY_FAILED") != "true" {
			t.Errorf("the rescue of %s has %v", name, container.Env)
		}
		s.Expect(mayUseFlux(s, "unsnag-rescue", s.Namespace, "patch helm/helmreleases/"+name, true))
	}
}

func TestFluxKustomizationRunsAgainWhenTheHelmReleaseChanges(t *testing.T) {
	t.Parallel()
	s := scene.Single(t)
	example.Restrict(s)
	dir := example.Copy(s, "") + "/flux/kustomizations/"
	first := example.Read(s, dir+"kustomizations.yaml")[0]
	path, _, err := unstructured.NestedString(first.Object, "spec", "path")
	s.Must(err)
	example.Apply(s, example.Kustomize(s, dir+path))
	expectMountedHelmRelease(s, startedContainer(s, "web-unsnag"), "/inputs/helmrelease.yaml")

	// Flux's force annotation turns this refusal into a new Job.
	helmRelease := example.Read(s, dir+"web/helmrelease.yaml")[0]
	s.Must(unstructured.SetNestedField(helmRelease.Object, "3.0.0", "spec", "chart", "spec", "version"))
	s.WriteFile(dir+"web/helmrelease.yaml", example.YAML(s, helmRelease.Object))
	example.Kubectl(s, example.Kustomize(s, dir+path), "apply", "--filename=-").Fails("web-unsnag", "field is immutable")
}

func TestArgoCDHandsTheNewHelmReleaseToTheHook(t *testing.T) {
	t.Parallel()
	s := scene.Single(t)
	s.Release = "web"
	example.Restrict(s)
	job, rest := example.ApplyPreSync(s, example.RenderApplication(s, example.Copy(s, "")+"/argocd/flux.yaml"))
	if len(rest) != 1 || rest[0].GetKind() != "HelmRelease" {
		t.Errorf("the Sync phase holds %v", rest)
	}
	container := startedContainer(s, job)
	expectMountedHelmRelease(s, container, containerVariable(container, "UNSNAG_HELMRELEASE_FILE"))
}

func expectMountedHelmRelease(s *scene.Scene, container kubelet.Container, path string) {
	s.T.Helper()
	s.Expect(mayUseFlux(s, container.Pod.Spec.ServiceAccountName, s.Namespace, "patch helm/helmreleases/web", true))
	for _, mount := range container.Mounts {
		if name, ok := strings.CutPrefix(path, mount.Target); ok && example.Read(s, mount.Source+name)[0].GetKind() == "HelmRelease" {
			return
		}
	}
	s.T.Fatalf("no HelmRelease is mounted at %q", path)
}
