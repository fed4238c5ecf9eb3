package e2e_test

import (
	"testing"

	"github.com/unsnag/unsnag/e2e/internal/doc"
	"github.com/unsnag/unsnag/e2e/internal/fault"
	"github.com/unsnag/unsnag/e2e/internal/scene"
	"github.com/unsnag/unsnag/e2e/internal/tools"
)

const appContainer = `spec.template.spec.containers[name="app"]`

func TestPlanShowsTheChange(t *testing.T) {
	scene.EachHelm(t, func(t *testing.T, s *scene.Scene) {
		s.Secrets = []string{"first-Pw-81723", "second-Pw-55190"}
		db, idle := doc.StatefulSet("db").Spec("updateStrategy: {type: OnDelete}"), doc.Deployment("idle")
		salt := doc.Secret("salt", "{k: '{{ randAlphaNum 9 }}'}")
		s.Deploy(
			doc.Deployment("web").Container("env: [{name: MODE, value: slow}, {name: OLD, value: x}]"), db, idle, salt,
			doc.Service("web"), doc.Service("old"), doc.Secret("login", "{password: first-Pw-81723, user: shopkeeper}"),
			doc.ConfigMap("settings", `{app.ini: "size=1\nlogin first-Pw-81723\n"}`))
		s.Edit("Deployment/idle", "metadata: {labels: {by: hand}}")
		s.Incoming(
			doc.Deployment("web").Container("{image: 'app:2', env: [{name: MODE, value: fast}]}").
				Container("readinessProbe: {tcpSocket: {port: 80}}"),
			db.Container("image: app:2"), idle.Spec("replicas: 2"), salt,
			doc.Service("web").Spec("type: LoadBalancer"), doc.Secret("login", "{password: second-Pw-55190, user: shopkeeper}"),
			doc.ConfigMap("settings", `{app.ini: "size=2\nlogin second-Pw-55190\n"}`), doc.Job("migrate").Hook("pre-upgrade"))

		// Neither the probe's defaults nor the node port show.
		s.Plan().Exits(0).
			Shows("change Deployment/web all",
				appContainer+`.image: "app:1" > "app:2"`, appContainer+`.readinessProbe.tcpSocket.port: > 80`,
				appContainer+`.env[name="MODE"].value: "***" > "***"`,
				appContainer+`.env[name="OLD"].name: "OLD" >`, appContainer+`.env[name="OLD"].value: "***" >`).
			Shows("change StatefulSet/db held", appContainer+`.image: "app:1" > "app:2"`).
			Shows("change Deployment/idle", "spec.replicas: 1 > 2").
			Shows("change Service/web", `spec.type: "ClusterIP" > "LoadBalancer"`).
			Shows("change Secret/login", `data.password: "***" > "***"`).
			Shows("change Secret/salt", `data.k: "***" > "***" volatile`).
			Shows("change ConfigMap/settings", `data."app.ini": "***" > "***"`).
			Shows("delete Service/old")
		s.Plan("--show-values", "--output=text").Exits(0).Mentions(
			"~ Deployment/web (restarts its pods)", "app:1 -> app:2", `env[name="MODE"].value: "fast"`,
			"-   size=1", "+   size=2", "login ***", "~ data.password: *** (changed)", "> Job/migrate (hook)")

		if diff := s.Fix().Exits(0).Report.Upgrade.Diff; diff != nil {
			t.Errorf("fix has worked out a diff that nobody asked for: %v", diff)
		}
	})
}

func TestPlanShowsDriftAndOrder(t *testing.T) {
	t.Parallel()
	s := scene.Single(t)
	s.HelmFlags = []string{"--force-conflicts"}
	if !s.Helm4() {
		s.HelmFlags = nil
	}
	web := doc.Deployment("web").Spec("replicas: 2")
	s.Deploy(web.Pod("initContainers: [{name: a, image: 'a:1'}, {name: b, image: 'b:1'}]"))
	s.Edit("Deployment/web", "spec: {replicas: 3}")
	s.Incoming(web.Pod("initContainers: [{name: b, image: 'b:1'}, {name: a, image: 'a:1'}]"))
	s.Plan().Exits(0).Shows("change Deployment/web all", "spec.replicas: 3 > 2 drift",
		`spec.template.spec.initContainers: ["name=a","name=b"] > ["name=b","name=a"]`)
}

func TestPlanDoesNotShowHelmUndoingAnAdoption(t *testing.T) {
	scene.EachHelm(t, func(_ *testing.T, s *scene.Scene) {
		s.Create(doc.ConfigMap("settings", "{colour: red}"))
		s.Incoming(doc.ConfigMap("settings", "{colour: red, size: big}"))
		s.Plan().Exits(0).Shows("change ConfigMap/settings",
			`data.size: > "***"`, `metadata.labels."app.kubernetes.io/managed-by": > "Helm"`)
	})
}

func TestPlanDoesNotShowWhatAControllerWritesMeanwhile(t *testing.T) {
	t.Parallel()
	s := scene.Single(t)
	s.Deploy(doc.ConfigMap("settings", "{colour: red}"))
	s.Patch("busy-operator", "ConfigMap/settings", "metadata: {annotations: {operator.test/seen: '0'}}")
	outrun(s, "ConfigMap/settings", "configmaps")
	s.Incoming(doc.ConfigMap("settings", "{colour: red}"))
	s.Plan("--fail-on=change").Exits(0)
	s.Incoming(doc.ConfigMap("settings", "{colour: blue}"))
	s.Plan().Exits(0).Shows("change ConfigMap/settings", `data.colour: "***" > "***"`)
}

func TestPlanDoesNotShowADeleteThatTheServerRefuses(t *testing.T) {
	t.Parallel()
	s := scene.New(t, scene.Shared(t), tools.Helm3)
	fault.Named("helm-overlooks-a-kept-object").Stage(s)
	if upgrade := s.Plan().Exits(0).Report.Upgrade; len(upgrade.Delete) > 0 {
		t.Errorf("the plan deletes %v, which Helm will leave behind", upgrade.Delete)
	}
}

func TestFailOn(t *testing.T) {
	t.Parallel()
	s := scene.Single(t)
	settings := doc.ConfigMap("settings", "{colour: red}")
	s.Deploy(settings)
	s.Incoming(settings)
	s.Plan("--fail-on=change,repairable,warning").Exits(0)

	s.Create(doc.ConfigMap("stray", "{}"))
	s.Incoming(settings, doc.ConfigMap("stray", "{a: b}"))
	s.Plan("--fail-on=warning").Exits(0)
	s.Plan("--fail-on= Repairable").Exits(5).
		Mentions(`"exitCode":5`, `"failsOn":["repairable"]`, `"outcome": "repairable"`)
	s.Plan("--fail-on=changes").Exits(2).Mentions("expected one of")

	// One environment serves all steps of a pipeline.
	s.Env = []string{"UNSNAG_FAIL_ON=change,repairable"}
	s.Fix().Exits(0)
	s.Plan().Exits(5).Mentions("--fail-on change makes the exit code 5")
	s.Incoming(doc.ConfigMap("settings", "{'not a key': x}"))
	s.Plan().Exits(3)

	s.Unsnag("scan", "--namespace=$NS").Exits(0)
	s.SetStatus(1, "pending-install")
	s.Unsnag("scan", "--namespace=$NS", "--fail-on=waiting").Exits(5)
}
