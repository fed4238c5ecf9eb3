package e2e_test

import (
	"os"
	"slices"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"
	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/unsnag/unsnag/e2e/internal/doc"
	"github.com/unsnag/unsnag/e2e/internal/example"
	"github.com/unsnag/unsnag/e2e/internal/kubelet"
	"github.com/unsnag/unsnag/e2e/internal/scene"
)

// These tests check what the chart and the Argo CD examples give to a pod. Those in argocd/ run real syncs.

const repeatedValues = "deployer: argocd, release: {name: shop}, chart: {ref: shop}"

// mayUseApplication claims an answer to a question about an Application in Argo CD's namespace.
func mayUseApplication(s *scene.Scene, verb, name string, want bool) scene.Claim {
	return scene.That("the right to "+verb+" the Application "+name+" is as wanted", func() bool {
		question := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
			User: "system:serviceaccount:" + s.Namespace + ":web-unsnag",
			ResourceAttributes: &authorizationv1.ResourceAttributes{
				Namespace: "argocd", Verb: verb, Group: "argoproj.io", Resource: "applications", Name: name,
			},
		}}
		reviews := s.Client.AuthorizationV1().SubjectAccessReviews()
		review, err := reviews.Create(s.T.Context(), question, metav1.CreateOptions{})
		s.Must(err)
		return review.Status.Allowed == want
	})
}

// renderedJob returns the Job among the chart's objects.
func renderedJob(objects []*unstructured.Unstructured) *unstructured.Unstructured {
	return objects[slices.IndexFunc(objects, func(o *unstructured.Unstructured) bool { return o.GetKind() == "Job" })]
}

func TestArgoCDExampleNative(t *testing.T) {
	t.Parallel()
	s := scene.Single(t)
	example.Restrict(s)
	example.Incoming(s)
	s.Apply("test", doc.New("v1", "Namespace", "argocd"))
	file := example.Copy(s, example.Serve(s)) + "/argocd/native.yaml"
	job, _ := example.ApplyPreSync(s, example.RenderApplication(s, file))

	container := startedContainer(s, job)
	if containerVariable(container, "UNSNAG_APPLICATION") != "argocd/web" {
		t.Errorf("the hook has %v", container.Env)
	}
	s.Expect(mayUseApplication(s, "get", "web", true), mayUseApplication(s, "get", "other", false),
		mayUseApplication(s, "patch", "web", false), mayUseApplication(s, "list", "", false))
}

func TestArgoCDExampleHelmJob(t *testing.T) {
	t.Parallel()
	s := scene.Single(t)
	example.Wedge(s)
	chart := example.Copy(s, example.Serve(s)) + "/argocd/helm-job"
	s.Must(os.CopyFS(chart+"/charts/unsnag", os.DirFS(example.Path(s, "charts/unsnag"))))

	objects := example.Template(s, "deploy", chart, "--set=unsnag.deployer="+s.HelmVersion.Deployer())
	pod, rest := example.PreSync(s, objects)
	pod.Exits(0)
	example.Apply(s, rest)
	kubelet.RunJob(s, "deploy-web-helm", kubelet.Process).Exits(0)
	s.Expect(example.Upgraded(s))
}

func TestChartNamesItsApplication(t *testing.T) {
	t.Parallel()
	s := scene.Single(t)
	for _, test := range []struct{ release, values, variable, want, grantIn string }{
		{"web", "", "UNSNAG_APPLICATION", "argocd/web", "argocd"},
		{"web", "", "UNSNAG_NAMESPACE", "", "argocd"},
		{"web", "argocd: {namespace: gitops}", "UNSNAG_APPLICATION", "gitops/web", "gitops"},
		{"hook", "argocd: {app: team_web}", "UNSNAG_APPLICATION", "team/web", "team"},
		{"web", "argocd: {grant: false}", "UNSNAG_APPLICATION", "argocd/web", ""},
		{"web", "serviceAccount: {name: deployer}", "UNSNAG_APPLICATION", "argocd/web", ""},
		{"web", "argocd: {server: 'https://a.test', tokenSecret: token}", "UNSNAG_ARGOCD_SERVER", "https://a.test", ""},
		{"web", repeatedValues, "UNSNAG_ARGOCD_APP", "web", ""},
		{"web", repeatedValues + ", argocd: {app: team_web}", "UNSNAG_ARGOCD_APP", "team_web", ""},
		{"web-unsnag", repeatedValues, "UNSNAG_ARGOCD_APP", "", ""},
	} {
		objects := example.Chart(s, test.release, "{mode: argocd-hook, "+test.values+"}")
		if got := renderedVariable(s, renderedJob(objects), test.variable); got != test.want {
			t.Errorf("with %q, %s is %q, want %q", test.values, test.variable, got, test.want)
		}
		grantIn := ""
		for _, object := range objects {
			if object.GetNamespace() != s.Namespace {
				grantIn = object.GetNamespace()
			}
		}
		if grantIn != test.grantIn {
			t.Errorf("with %q it grants rights in %q, want %q", test.values, grantIn, test.grantIn)
		}
	}
}

func renderedVariable(s *scene.Scene, object *unstructured.Unstructured, name string) string {
	var job batchv1.Job
	s.Must(runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &job))
	for _, variable := range job.Spec.Template.Spec.Containers[0].Env {
		if variable.Name == name {
			return variable.Value
		}
	}
	return ""
}

func TestChartChoosesItsWave(t *testing.T) {
	t.Parallel()
	s := scene.Single(t)
	const first, input = "-1000000", "{kind: ConfigMap, name: input}"
	for _, test := range []struct{ values, want string }{
		{"", first},
		{"chart: {credentialsSecret: login}", first},
		{"argocd: {wave: 0}", "0"},
		{"argocd: {wave: -2000000}", "-2000000"},
		{repeatedValues, first},
		// A hook of wave -1 may supply these.
		{repeatedValues + ", valuesFrom: [" + input + "]", "0"},
		{repeatedValues + ", serviceAccount: {name: deployer}", "0"},
		{"flux: {helmReleaseFrom: " + input + "}", "0"},
	} {
		job := renderedJob(example.Chart(s, "web", "{mode: argocd-hook, "+test.values+"}"))
		if got := job.GetAnnotations()["argocd.argoproj.io/sync-wave"]; got != test.want {
			t.Errorf("with %q the wave is %s, want %s", test.values, got, test.want)
		}
	}
}

func TestChartEndsItsRightsWithTheSync(t *testing.T) {
	t.Parallel()
	s := scene.Single(t)
	const ends, stays = "HookSucceeded,HookFailed", "BeforeHookCreation"
	for values, want := range map[string]string{
		"":                         ends,
		repeatedValues:             ends,
		"flux: {helmRelease: web}": ends,
		// Helm's Job may share the account.
		"release: {name: shop}, chart: {ref: shop}": stays,
	} {
		for _, object := range example.Chart(s, "web", "{mode: argocd-hook, "+values+"}") {
			got := object.GetAnnotations()["argocd.argoproj.io/hook-delete-policy"]
			if object.GetKind() != "Job" && got != want {
				t.Errorf("with %q the %s has the policy %s, want %s", values, object.GetKind(), got, want)
			}
		}
	}
}

func TestChartRefusesBadValuesForAnApplication(t *testing.T) {
	t.Parallel()
	s := scene.Single(t)
	for values, want := range map[string]string{
		"chart.ref=web":               "gives the chart and its values",
		"chart.version=1.0.0":         "gives the chart and its values",
		"values.greeting=hello":       "gives the chart and its values",
		"deployer=helm4":              "says how it syncs",
		"argocd.serverSideApply=true": "says how it syncs",
		"argocd.server=https://a":     "needs argocd.tokenSecret",
		"argocd.server=http://a":      "server",
		"argocd.tokenSecret=token":    "need argocd.server",
		"argocd.prune=false":          "says how it syncs",
	} {
		s.Helm("template", example.Path(s, "charts/unsnag"), "--set", "mode=argocd-hook,"+values).Fails(want)
	}
}
