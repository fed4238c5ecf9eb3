package flux_test

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/unsnag/unsnag/e2e/internal/doc"
	"github.com/unsnag/unsnag/e2e/internal/example"
	"github.com/unsnag/unsnag/e2e/internal/kubelet"
	"github.com/unsnag/unsnag/e2e/internal/proxy"
	"github.com/unsnag/unsnag/e2e/internal/scene"
)

const webRelease = "HelmRelease/web"

// examples returns the objects of a file in e2e/examples/flux.
func (s *stage) examples(file string) (docs []doc.Doc) {
	s.T.Helper()
	for _, obj := range example.Read(s.Scene, example.Copy(s.Scene, "")+"/flux/"+file) {
		docs = append(docs, doc.Doc(example.YAML(s.Scene, obj.Object)))
	}
	return docs
}

// packWeb returns the two versions of the examples' application.
func (s *stage) packWeb() (first, second archive) {
	s.T.Helper()
	example.Restrict(s.Scene)
	folder := s.BuildChart(example.Web(1)...)
	s.WriteFile(folder+"/Chart.yaml", "{apiVersion: v2, name: web, version: 1.0.0}")
	example.Incoming(s.Scene)
	return s.pack(folder), s.pack(s.Chart)
}

// deployWeb has Flux deploy the first version, and claims that its pod will be kept.
func (s *stage) deployWeb(app doc.Doc, first archive) scene.Claim {
	s.T.Helper()
	s.apply(app.Spec(noWaiting).Spec("{dependsOn: null, chart: {spec: {version: 1.0.0}}}"))
	s.build("web", first)
	s.Expect(s.runs(webRelease, "1.0.0"), s.Count("Pod", 1, "app=web"))
	return s.Same("Pod/" + s.List("Pod", "app=web")[0].GetName())
}

func TestGateHoldsTheUpgradeUntilTheJobHasPassed(t *testing.T) {
	const gateRelease = "HelmRelease/web-unsnag"
	s := newStage(t)
	first, second := s.packWeb()
	docs := s.examples("gate.yaml")
	gate, app := docs[0], docs[1].Spec(noWaiting)
	pod := s.deployWeb(app, first)
	held := func() {
		t.Helper()
		s.reconcile(webRelease, false)
		s.Expect(s.Has(webRelease, condition("Ready", "reason"), "DependencyNotReady"), s.History("deployed"))
	}

	// The gate has passed for the old version, which must not let the new one through.
	s.apply(gate.Spec("values: {allow: [], flux: {match: {spec.chart.spec.version: 1.0.0}}}"))
	s.build("web-unsnag", s.pack(example.Path(s.Scene, "charts/unsnag")))
	kubelet.RunJob(s.Scene, "web-unsnag", kubelet.Process).Healthy()
	s.Expect(s.runs(gateRelease, "0.1.0"))
	s.apply(app)
	s.build("web", second)
	held()

	s.apply(gate.Spec("values: {allow: []}"))
	kubelet.RunJob(s.Scene, "web-unsnag", kubelet.Process).Exits(3).WritesNothing().Finds("immutable-field", scene.Blocked)
	s.Expect(s.fails(gateRelease, "web-unsnag"))
	held()

	s.apply(gate)
	kubelet.RunJob(s.Scene, "web-unsnag", func(pod *scene.Scene, container kubelet.Container) *scene.Result {
		held()
		result := kubelet.Process(pod, container)
		held()
		return result
	}).Exits(0).Finds("immutable-field", scene.Repaired)
	s.Expect(s.runs(webRelease, "2.0.0"), s.History("superseded", "deployed"), example.Upgraded(s.Scene), s.Has("Deployment/web", ".spec.paused", ""), pod)
}

func TestJobWaitsForTheRevisionThatItWasStartedFor(t *testing.T) {
	s := newStage(t)
	s.Secrets = []string{"marked-password"}
	match := []string{"--helmrelease-match=spec.chart.spec.version=2.0.0", `--helmrelease-match=spec.values={"replicas":2,"password":"marked-password"}`}
	s.plan(match...).Exits(4).Finds("flux-busy", scene.Waiting)
	s.manifest = s.manifest.Spec("chart: {spec: {sourceRef: {kind: GitRepository}}}")
	s.deploy(oldWeb)
	s.plan(match...).Exits(4).Mentions("spec.chart.spec.version")

	var askedForChart atomic.Bool
	s.Proxy.SetHook(func(w http.ResponseWriter, r *http.Request, request proxy.Request, next http.Handler) {
		next.ServeHTTP(w, r)
		if strings.Contains(request.Path, "/helmcharts/") {
			askedForChart.Store(true)
		}
	})
	run := s.start("fix", append(match, "--allow=recreate")...)
	s.Expect(scene.That("unsnag waits", func() bool { return strings.Contains(run.Stderr(), "flux-busy") }))
	letGo, chart := s.hold(), s.want(newWeb)
	s.manifest = s.manifest.Spec("values: {password: marked-password, replicas: 2}")
	s.apply(s.manifest)
	// The artifact at hand is still that of the old version.
	s.Expect(scene.That("unsnag has asked for the chart", askedForChart.Load))
	s.build("shop", chart)
	run.Wait().Exits(0).Finds("immutable-field", scene.Repaired)
	letGo()
	s.Expect(s.runs(helmRelease, "2.0.0"))
}

func TestRescueCronJobRepairsAfterAFailure(t *testing.T) {
	s := newStage(t)
	first, second := s.packWeb()
	app := s.examples("kustomizations/web/helmrelease.yaml")[0]
	pod := s.deployWeb(app, first)
	// The schedule must not start Jobs of its own.
	s.apply(s.examples("rescue.yaml")[0].Spec("values: {schedule: '0 0 29 2 *'}"))
	s.build("unsnag-rescue", s.pack(example.Path(s.Scene, "charts/unsnag")))
	s.Expect(s.runs("HelmRelease/unsnag-rescue", "0.1.0"))
	tick := func(job string) kubelet.Exit {
		t.Helper()
		example.Kubectl(s.Scene, nil, "create", "job", job, "--from=cronjob/"+s.List("CronJob")[1].GetName()).Exits(0)
		return kubelet.RunJob(s.Scene, job, kubelet.Process)
	}
	tick("idle").Healthy()

	s.apply(app.Spec(noWaiting).Spec("upgrade: {remediation: {remediateLastFailure: true}}").Spec("rollback: {disableWait: true}"))
	s.build("web", second)
	s.Expect(s.fails(webRelease, "rollback"), s.Has(webRelease, condition("Stalled", "status"), "True"))
	tick("needed").Exits(0).Finds("immutable-field", scene.Repaired).Finds("flux-retry", scene.Repaired)
	s.Expect(s.runs(webRelease, "2.0.0"), example.Upgraded(s.Scene), pod)
}

func TestJobOfTheFirstKustomizationPreparesTheSecond(t *testing.T) {
	s := newStage(t)
	first, second := s.packWeb()
	app := s.examples("kustomizations/web/helmrelease.yaml")[0]
	pod := s.deployWeb(app, first)
	s.serveRepository()

	example.Apply(s.Scene, example.Kustomize(s.Scene, s.Dir+"/examples/flux/kustomizations/unsnag"))
	kubelet.RunJob(s.Scene, "web-unsnag", kubelet.Process).Exits(0).Finds("immutable-field", scene.Repaired)
	s.Expect(s.runs(webRelease, "1.0.0"), s.History("deployed"))
	s.apply(app.Spec(noWaiting))
	s.build("web", second)
	s.Expect(s.runs(webRelease, "2.0.0"), example.Upgraded(s.Scene), pod)
}
