package e2e_test

import (
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/registry"

	"github.com/unsnag/unsnag/e2e/internal/doc"
	"github.com/unsnag/unsnag/e2e/internal/example"
	"github.com/unsnag/unsnag/e2e/internal/kubelet"
	"github.com/unsnag/unsnag/e2e/internal/plane"
	"github.com/unsnag/unsnag/e2e/internal/scene"
	"github.com/unsnag/unsnag/e2e/internal/tools"
)

// stagePrivateRepository wedges the release, creates all that chart/repository.yaml refers to, and returns that file.
// The chart renders only if the three sources of values are merged in their order.
func stagePrivateRepository(s *scene.Scene) string {
	const password = "pa$$word-$(HOME)"
	example.Wedge(s, `{{ if ne (print .Values.size .Values.token) "largetoken-of-web" }}{{ fail "wrong values" }}{{ end }}`)
	s.HelmFlags = []string{"--set=greeting=hello,size=large,token=token-of-web"}
	s.Secrets = []string{password, "token-of-web"}

	repository := example.Repository(s)
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, given, _ := r.BasicAuth(); user != "reader" || given != password {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		repository.ServeHTTP(w, r)
	}))
	s.T.Cleanup(server.Close)
	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	s.Create(
		doc.Secret("chart-login", "{username: reader, password: '"+password+"'}"),
		doc.ConfigMap("chart-ca", fmt.Sprintf("{ca.crt: %q}", ca)),
		doc.ConfigMap("web-values", "{values.yaml: '{size: large, token: none, greeting: first}'}"),
		doc.Secret("web-secrets", "{production.yaml: '{token: token-of-web, greeting: second}'}"))
	return example.Copy(s, server.URL) + "/chart/repository.yaml"
}

func incomingInBase64(s *scene.Scene) string {
	archive, err := os.ReadFile(example.Package(s))
	s.Must(err)
	return base64.StdEncoding.EncodeToString(archive)
}

func TestChartAsHelmHook(t *testing.T) {
	scene.EachHelm(t, func(t *testing.T, s *scene.Scene) {
		values := stagePrivateRepository(s)
		hook := func(flags ...string) (kubelet.Exit, *scene.Result) {
			helm := s.StartHelm(append([]string{"upgrade", "--install", "web-unsnag", example.Path(s, "charts/unsnag"), "--values", values}, flags...)...)
			return kubelet.RunJob(s, "web-unsnag", kubelet.Process), helm.Wait()
		}
		s.Upgrade().Fails("field is immutable")

		pod, helm := hook("--set=allow=null")
		pod.Exits(3).WritesNothing()
		helm.Fails("web-unsnag")
		if !strings.Contains(pod.Message, "recreate") {
			t.Errorf("the termination message does not name the consent: %q", pod.Message)
		}

		pod, helm = hook()
		if pod.Exits(0).Report.Outcome != "repaired" {
			pod.Fatalf("it repaired nothing")
		}
		helm.Exits(0)
		s.Expect(s.Exists("Job/web-unsnag"), s.Gone("ServiceAccount/web-unsnag"), s.Gone("Secret/web-unsnag"), s.Count("RoleBinding", 0))

		s.Upgrade().Exits(0)
		s.Expect(example.Upgraded(s), s.NoOrphans())
	})
}

func TestChartInputs(t *testing.T) {
	t.Parallel()
	inputs := map[string]func(s *scene.Scene, archive string) string{
		"inline": func(_ *scene.Scene, archive string) string {
			return fmt.Sprintf("chart: {archive: %q}\nvalues: 'greeting: hello'", archive[:76]+"\n"+archive[76:]+"\n")
		},
		"ConfigMap and flags": func(s *scene.Scene, archive string) string {
			s.Create(doc.New("v1", "ConfigMap", "packaged").With("binaryData: {chart.tgz: " + archive + "}"))
			return "chart: {archiveFrom: {kind: ConfigMap, name: packaged}}\nargs: ['--set=greeting=hello,price=$$(HOME)']"
		},
		"registry": func(s *scene.Scene, _ string) string {
			address, ca, login := serveCharts(s, registry.New(registry.Logger(log.New(io.Discard, "", 0))))
			charts := "oci://" + strings.TrimPrefix(address, "https://") + "/charts"
			s.Helm(slices.Concat([]string{"registry", "login", strings.TrimPrefix(address, "https://"), "--registry-config=logins.json"}, ca, login)...).Exits(0)
			s.Helm(append([]string{"push", example.Package(s), charts, "--registry-config=logins.json"}, ca...)...).Exits(0)
			example.Kubectl(s, nil, "create", "secret", "generic", "registry", "--type=kubernetes.io/dockerconfigjson",
				"--from-file=.dockerconfigjson=logins.json", "--from-file=ca.crt="+ca[1]).Exits(0)
			return "chart: {ref: '" + charts + "/web', version: 2.0.0, registrySecret: registry, caFrom: {kind: Secret, name: registry}}\n" +
				"values: {greeting: hello}"
		},
		"volume and existing account": func(s *scene.Scene, archive string) string {
			s.AsNamespaceAdmin()
			s.Create(doc.Secret("files", "{values.yaml: 'greeting: hello'}").With("data: {web.tgz: " + archive + "}"))
			return "chart: {ref: /files/web.tgz}\nvaluesFiles: [/files/values.yaml]\nserviceAccount: {name: " + scene.Account + "}\n" +
				"volumes: [{name: files, secret: {secretName: files}}]\nvolumeMounts: [{name: files, mountPath: /files}]"
		},
	}
	for name, input := range inputs {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := scene.Single(t)
			example.Restrict(s)
			example.Incoming(s, `{{ if and .Values.price (ne .Values.price "$$(HOME)") }}{{ fail "the kubelet expanded an argument" }}{{ end }}`)
			example.Apply(s, example.Chart(s, "web", "mode: job\nrelease: {name: web}\n"+input(s, incomingInBase64(s))))
			pod := kubelet.RunJob(s, "web-unsnag", kubelet.Process).Healthy()
			if created := pod.Report.Upgrade.Create; len(created) != 1 || created[0].String() != "Deployment/web" {
				pod.Fatalf("it did not rehearse the chart")
			}
		})
	}
}

func TestChartListsAllMissingPermissionsBeforeAnyWrite(t *testing.T) {
	t.Parallel()
	s := scene.Single(t)
	example.Wedge(s,
		doc.New("scheduling.k8s.io/v1", "PriorityClass", "$NS").With("value: 1"),
		doc.New("v1", "ResourceQuota", "quota").Spec("hard: {services: 5}"),
		doc.Storage()[0])
	values := "mode: job\nrelease: {name: web}\nallow: [recreate]\nvalues: {greeting: hello}\nchart: {archive: " + incomingInBase64(s) + "}\n"
	example.Apply(s, example.Chart(s, "admin", values))
	pod := kubelet.RunJob(s, "admin-unsnag", kubelet.Process).Exits(1).WritesNothing()

	var rules, clusterRules []string
	for _, rule := range pod.Report.MissingPermissions {
		text := fmt.Sprintf("{apiGroups: [%q], resources: [%s], verbs: [%s]}", rule.APIGroup, rule.Resource, strings.Join(rule.Verbs, ", "))
		if rule.Namespace == "" {
			clusterRules = append(clusterRules, text)
		} else {
			rules = append(rules, text)
		}
	}
	for _, resource := range []string{"priorityclasses", "resourcequotas", "storageclasses"} {
		if !slices.ContainsFunc(pod.Report.MissingPermissions, func(rule scene.Rule) bool { return rule.Resource == resource }) {
			pod.Fatalf("no rule for %s is listed", resource)
		}
	}

	// The list is whole if granting it is enough.
	example.Apply(s, example.Chart(s, "granted", values+
		fmt.Sprintf("rbac: {rules: [%s], clusterRules: [%s]}", strings.Join(rules, ", "), strings.Join(clusterRules, ", "))))
	kubelet.RunJob(s, "granted-unsnag", kubelet.Process).Exits(0)
	s.Upgrade("--set=greeting=hello").Exits(0)
}

func TestChartClusterWide(t *testing.T) {
	t.Parallel()
	s := scene.Single(t)
	example.Incoming(s, doc.Storage()[0])
	example.Apply(s, example.Chart(s, "web", "mode: job\ncommand: plan\nrelease: {name: web}\nvalues: {greeting: hello}\n"+
		"rbac: {clusterWide: true}\nchart: {archive: "+incomingInBase64(s)+"}"))
	kubelet.RunJob(s, "web-unsnag", kubelet.Process).Healthy()
}

// A plane of its own: other tests' releases would be in the scan.
func TestChartScansInShards(t *testing.T) {
	t.Parallel()
	s := scene.New(t, scene.Private(t, plane.DefaultVersion()), tools.Helms()[0])
	example.Restrict(s)
	s.Deploy(doc.ConfigMap("settings", "{colour: red}"))
	s.Deploy(doc.ConfigMap("settings", "{colour: blue}"))
	s.SetPayload(2, "not a record")
	example.Apply(s, example.Template(s, "scan", example.Path(s, "charts/unsnag"), "--values", example.Path(s, "e2e/examples/chart/scan.yaml")))
	example.Kubectl(s, nil, "create", "job", "now", "--from=cronjob/scan-unsnag").Exits(0)

	reports := 0
	for range 4 {
		pod := kubelet.RunJob(s, "now", kubelet.Process).Exits(0).WritesNothing()
		if slices.ContainsFunc(pod.Report.Findings, func(f scene.Finding) bool { return f.Release == s.Expand("$NS/shop") }) {
			reports++
		}
	}
	if reports != 1 {
		t.Errorf("%d shards reported the corrupt release, want 1", reports)
	}
}

func TestChartScanRepairsWithItsOwnRights(t *testing.T) {
	t.Parallel()
	s := scene.Single(t)
	s.Incoming(doc.ConfigMap("settings", "{colour: red}"))
	s.Upgrade().Exits(0)
	s.CopyRecord(1, 2, "pending-upgrade")
	s.Upgrade().Fails("another operation")
	example.Apply(s, example.Chart(s, "scan", "{mode: job, command: scan, scan: {fix: true}, args: [--stale-after=1s]}"))
	s.AwaitSilence(time.Second) // scan does not wait
	kubelet.RunJob(s, "scan-unsnag", kubelet.Process).Exits(0)
	s.Upgrade().Exits(0)
}

func TestChartRefusesBadValues(t *testing.T) {
	t.Parallel()
	s := scene.Single(t)
	const web = "release.name=web,chart.ref=web,"
	for values, want := range map[string]string{
		web + "operation=rollback":                        "needs mode=job",
		web + "operation=uninstall,mode=job":              "goes by the stored record",
		web + "revision=2":                                "needs operation=rollback",
		"mode=job":                                        "say what to work on",
		"release.name=web":                                "exactly one of chart.ref",
		web + "chart.archive=QQ==":                        "exactly one of chart.ref",
		web + "alow={recreate}":                           "alow",
		web + "allow={everything}":                        "allow",
		web + "valuesFrom[0].name=values":                 "kind",
		web + "mode=cronjob":                              "just before an upgrade",
		web + "command=scan":                              "scan takes no release",
		web + "flux.helmRelease=web":                      "leave those unset",
		web + "flux.match.a=b":                            "needs flux.helmRelease",
		"flux.rescue={web}":                               "needs mode=cronjob",
		"flux.rescue={web},flux.helmRelease=web":          "only one of",
		"command=scan,scan.allNamespaces=true":            "rbac.clusterWide",
		web + "scan.metricsFile=/tmp/a.prom":              "need command=scan",
		"command=scan,scan.shards=2":                      "scan.allNamespaces",
		web + "serviceAccount.name=a,rbac.namespaces={b}": "existing serviceAccount.name",
	} {
		s.Helm("template", example.Path(s, "charts/unsnag"), "--set", values).Fails(want)
	}
}
