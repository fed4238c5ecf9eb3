package e2e_test

import (
	"testing"

	"github.com/unsnag/unsnag/e2e/internal/doc"
	"github.com/unsnag/unsnag/e2e/internal/example"
	"github.com/unsnag/unsnag/e2e/internal/scene"
)

// argoApp is a native Helm Application, whose sync is helm template and kubectl apply.
type argoApp struct {
	*scene.Scene
	serverSide bool
}

func eachArgoMode(t *testing.T, test func(t *testing.T, app argoApp)) {
	t.Parallel()
	for name, serverSide := range map[string]bool{"client-side": false, "server-side": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			app := argoApp{scene.Single(t), serverSide}
			app.Flags = []string{"--deployer=argocd"}
			if serverSide {
				app.Flags = append(app.Flags, "--server-side=true")
			}
			test(t, app)
		})
	}
}

func (app argoApp) sync() *scene.Result {
	app.T.Helper()
	return example.Sync(app.Scene, example.Template(app.Scene, app.Release, app.Chart), app.serverSide)
}

func (app argoApp) syncTo(docs ...doc.Doc) {
	app.T.Helper()
	app.Incoming(docs...)
	app.sync().Exits(0)
}

// repairThenSync asserts that the sync passes after one repair, and that no other run writes.
func (app argoApp) repairThenSync(flags ...string) *scene.Result {
	app.T.Helper()
	repair := app.Fix(flags...).Exits(0)
	if repair.Report.Outcome != "repaired" {
		repair.Fatalf("it repaired nothing")
	}
	app.Fix(flags...).Exits(0).WritesNothing()
	app.sync().Exits(0)
	app.Fix(flags...).Exits(0).WritesNothing()
	return repair
}

func TestArgoCDHealthySync(t *testing.T) {
	eachArgoMode(t, func(_ *testing.T, app argoApp) {
		noLookup := doc.Doc(`{{ if lookup "v1" "Namespace" "" .Release.Namespace }}{{ fail "lookup saw the cluster" }}{{ end }}`)
		neverAnUpgrade := doc.Doc(`{{ if .Release.IsUpgrade }}{{ fail "rendered as an upgrade" }}{{ end }}`)
		app.Incoming(doc.Deployment("web"), doc.Service("web"), doc.ConfigMap("settings", "{colour: red, size: large}"), noLookup, neverAnUpgrade)
		app.Fix().Healthy()
		app.sync().Exits(0)

		app.Edit("Deployment/web", "spec: {replicas: 2}")
		app.Edit("ConfigMap/settings", "data: {colour: green}")
		app.Incoming(doc.Deployment("web").Container("image: app:2"), doc.Service("web"), doc.ConfigMap("settings", "{colour: blue}"), noLookup, neverAnUpgrade)
		app.Fix().Healthy()
		app.sync().Exits(0)
		app.Fix().Healthy()
		app.Expect(app.Has("ConfigMap/settings", ".data", `{"colour":"blue"}`), app.Count("Secret", 0))
	})
}

func TestArgoCDImmutableFields(t *testing.T) {
	eachArgoMode(t, func(_ *testing.T, app argoApp) {
		app.syncTo(doc.Deployment("web"), doc.Service("web"))
		pods := app.SamePods(1)
		app.Incoming(doc.Deployment("web").Selecting("{app: web, tier: front}"), doc.Service("web").Spec("clusterIP: None"))
		app.sync().Fails("field is immutable", "may not change once set")
		app.Fix().Exits(3).WritesNothing().Mentions("recreate=Deployment/web", "recreate=Service/web")
		app.Fix("--allow=recreate").Exits(0)
		app.Expect(pods, app.NoOrphans())
		app.Fix("--allow=recreate").Exits(0).WritesNothing()
		app.sync().Exits(0)
		app.Fix().Healthy()
		app.Expect(example.Upgraded(app.Scene), app.Has("Deployment/web", ".spec.paused", ""),
			app.Has("Service/web", ".spec.clusterIP", "None"), app.Count("Secret", 0, "owner=helm"))
	})
}

func TestArgoCDLeftoverSibling(t *testing.T) {
	eachArgoMode(t, func(_ *testing.T, app argoApp) {
		app.syncTo(doc.Deployment("web"))
		app.Edit("Deployment/web", "[{op: add, path: /spec/template/spec/containers/0/env, value: [{name: MODE, value: fast}]}]")
		app.Incoming(doc.Deployment("web").Spec("strategy: {type: Recreate}").
			Container("env: [{name: MODE, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]"))
		app.sync().Fails("may not be specified when `value` is not empty")
		template := app.Field("Deployment/web", ".spec.template")
		app.Fix().Exits(0)
		app.Expect(app.Has("Deployment/web", ".spec.template", template))
		app.Fix().Exits(0).WritesNothing()
		app.sync().Exits(0)
		app.Fix().Healthy()
		app.Expect(app.Has("Deployment/web", ".spec.template.spec.containers[0].env[0].value", ""),
			app.Has("Deployment/web", ".spec.strategy", `{"type":"Recreate"}`))
	})
}

// Under server-side apply, Argo CD's managed fields are all that says what the last sync set.
func TestArgoCDDroppedFields(t *testing.T) {
	eachArgoMode(t, func(_ *testing.T, app argoApp) {
		const udp = "{name: udp, port: 53, protocol: UDP}"
		app.syncTo(doc.Secret("tokens", "{current: a, revoked: b}"), doc.Deployment("web").Pod("serviceAccountName: runner"),
			doc.Service("dns").Spec("ports: [{name: tcp, port: 53, protocol: TCP}, "+udp+"]"))
		app.Incoming(doc.Secret("tokens", "{current: a}"), doc.Deployment("web"), doc.Service("dns").Spec("ports: ["+udp+", {name: http, port: 80}]"))
		app.repairThenSync().Finds("stale-field", scene.Repaired)
		app.Expect(app.Has("Secret/tokens", ".data.revoked", ""), app.Has("Deployment/web", ".spec.template.spec.serviceAccountName", ""),
			app.Has("Service/dns", ".spec.ports[*].name", "udp http"))
	})
}

func TestArgoCDAfterHelm(t *testing.T) {
	eachArgoMode(t, func(_ *testing.T, app argoApp) {
		// The first sync shows the fault on one object, and leaves the other as Helm made it.
		app.Deploy(doc.ConfigMap("synced", "{colour: red, size: large}"), doc.ConfigMap("fresh", "{colour: red, size: large}"))
		app.syncTo(doc.ConfigMap("synced", "{colour: blue}"))
		app.Expect(app.Has("ConfigMap/synced", ".data.size", "large"))
		app.Edit("ConfigMap/fresh", "data: {note: mine}")

		record := app.Keeps(app.RecordRef(1), ".metadata.resourceVersion")
		app.Incoming(doc.ConfigMap("synced", "{colour: blue}"), doc.ConfigMap("fresh", "{colour: blue}"))
		app.repairThenSync().Finds("stale-field", scene.Repaired).Finds("other-storage", scene.Warning)
		app.Expect(record, app.History("deployed"),
			app.Has("ConfigMap/synced", ".data", `{"colour":"blue"}`), app.Has("ConfigMap/fresh", ".data", `{"colour":"blue","note":"mine"}`))
	})
}

func TestArgoCDPruneWouldLoseData(t *testing.T) {
	eachArgoMode(t, func(_ *testing.T, app argoApp) {
		app.Create(doc.Storage("1Gi", "1Gi", "1Gi")...)
		app.Create(doc.Claim("foreign", "1Gi"))
		app.syncTo(doc.Service("web"), doc.Claim("data", "1Gi"), doc.Claim("kept", "1Gi").Annotate("argocd.argoproj.io/sync-options", "Prune=false"))
		for _, claim := range []string{"foreign", "data", "kept"} {
			app.Expect(app.Has("PersistentVolumeClaim/"+claim, ".status.phase", "Bound"))
		}

		app.Incoming(doc.Service("web"))
		blocked := app.Fix().Exits(3).WritesNothing().Mentions("data-loss=PersistentVolumeClaim/data")
		if deleted := blocked.Report.Upgrade.Delete; len(deleted) != 1 || deleted[0].Name != "data" {
			blocked.Fatalf("the sync would prune only the claim data, not %v", deleted)
		}
		app.Fix("--argocd-no-prune").Healthy()
		app.Fix("--allow=data-loss").Exits(0).WritesNothing()
	})
}
