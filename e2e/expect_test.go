package e2e_test

import (
	"slices"
	"testing"

	"github.com/unsnag/unsnag/e2e/internal/doc"
	"github.com/unsnag/unsnag/e2e/internal/example"
	"github.com/unsnag/unsnag/e2e/internal/fault"
	"github.com/unsnag/unsnag/e2e/internal/kubelet"
	"github.com/unsnag/unsnag/e2e/internal/scene"
)

// reviewed plans the incoming chart, and returns the flag that expects that plan.
func reviewed(s *scene.Scene) string {
	return "--expect=" + s.WriteFile("plan.json", s.Plan().Stdout)
}

func TestExpectBlocksWhatWasNotReviewed(t *testing.T) {
	t.Parallel()
	s := scene.Single(t)
	s.Secrets = []string{"first-Pw-81723", "second-Pw-55190", "third-Pw-90412"}
	web, extra := doc.Deployment("web"), doc.Service("extra")
	login := func(password string) doc.Doc { return doc.Secret("login", "{password: "+password+"}") }
	s.Deploy(web, extra, login(s.Secrets[0]))
	s.Create(doc.ConfigMap("stray", "{}"))
	web2, stray, late := web.Container("image: app:2"), doc.ConfigMap("stray", "{}"), doc.ConfigMap("late", "{}")
	s.Incoming(web2, extra, login(s.Secrets[1]), stray, late)
	expect := reviewed(s)

	s.Create(late)
	s.Incoming(web.Container("image: app:3").Spec("replicas: 2"), login(s.Secrets[2]), stray, late,
		doc.Service("new"), doc.Job("migrate").Hook("pre-upgrade"))
	blocked := s.Fix(expect, "--skip=not-reviewed").Exits(3).WritesNothing().
		Mentions("app:3", "spec.replicas", "data.password", "differences from the reviewed plan")
	named := map[string]bool{}
	for _, finding := range blocked.Report.Findings {
		if finding.Code == "not-reviewed" {
			named[finding.Object.String()] = true
		}
	}
	for _, object := range []string{
		"Deployment/web", "Secret/login", "ConfigMap/late", "Service/new", "Service/extra", "Job/migrate",
	} {
		if !named[object] {
			t.Errorf("%s is not among the differences: %v", object, named)
		}
	}

	// Less is fine, and it does not matter whether the plan showed values.
	s.Incoming(web, extra, login(s.Secrets[1]), stray)
	s.Fix(expect, "--show-values").Exits(0).Finds("ownership", scene.Repaired)
}

func TestExpectHoldsThroughRepairsAndRetries(t *testing.T) {
	scene.EachHelm(t, func(_ *testing.T, s *scene.Scene) {
		web := doc.Deployment("web")
		s.Deploy(web, doc.Service("web"))
		pods := s.SamePods(1)
		next := func(tier string) {
			labels := "{app: site, tier: " + tier + "}"
			s.Incoming(
				web.Selecting(labels).Container("{image: 'app:2', resources: {limits: {cpu: '0.5'}}}").
					Container("{securityContext: {privileged: false}, readinessProbe: {tcpSocket: {port: 80}}}"),
				doc.Service("web").Spec("{type: NodePort, selector: {app: site}}"),
				doc.Secret("salt", "{k: '{{ randAlphaNum 9 }}'}"),
				doc.ConfigMap("'note-{{ randAlpha 6 | lower }}'", "{a: b}"))
		}
		next("front")
		expect := reviewed(s) // it is blocked, and shows the repair that lacks consent
		s.Flags = []string{expect, "--allow=recreate"}

		next("back")
		s.Fix().Exits(3).WritesNothing().Finds("not-reviewed", scene.Blocked).Mentions("spec.selector.matchLabels.tier")
		next("front")
		s.Fix().Exits(0).Finds("immutable-field", scene.Repaired)
		s.Expect(pods)
		s.Fix().Exits(0).WritesNothing()
		s.Upgrade().Exits(0)
	})
}

// In the first three, a fault shows only after the real repairs. In the last, the server drops what the chart states.
func TestExpectPassesWhereNothingHasChanged(t *testing.T) {
	names := []string{
		"resource-follows-its-crd-to-a-new-version", "immutable-secret-drops-a-key",
		"selector-changes-among-other-faults", "service-account-name-emptied",
	}
	faults := slices.DeleteFunc(slices.Clone(fault.Repairable), func(f fault.Fault) bool {
		return !slices.Contains(names, f.Name)
	})
	eachFault(t, faults, func(s *scene.Scene, want fault.Want) {
		s.Flags = append(s.Flags, "--allow=all")
		s.Fix(reviewed(s)).Exits(0).Finds(want.Code, scene.Repaired)
	})
}

func TestExpectOfARollbackAndAnUninstall(t *testing.T) {
	t.Parallel()
	s := scene.Single(t)
	s.Deploy(doc.Deployment("web"))
	s.Deploy(doc.Deployment("web").Container("image: app:2"), doc.Service("web"))
	plan := func(operation string) *scene.Result {
		return s.Unsnag("plan", s.Release, "--namespace=$NS", operation, "--output=json").Exits(0)
	}
	run := func(planned *scene.Result, command string) *scene.Result {
		file := s.WriteFile("plan.json", planned.Stdout)
		return s.Unsnag("run", "--expect", file, "--", "helm", command, s.Release, "--namespace=$NS")
	}
	back := plan("--rollback").Shows("delete Service/web").
		Shows("change Deployment/web all", appContainer+`.image: "app:2" > "app:1"`)
	run(back, "uninstall").Exits(2).Mentions("for helm rollback, not helm uninstall")
	run(back, "rollback").Exits(0)
	run(plan("--uninstall").Shows("delete Deployment/web"), "uninstall").Exits(0)
	s.Expect(s.Gone("Deployment/web"))
}

func TestExpectOfASync(t *testing.T) {
	eachArgoMode(t, func(_ *testing.T, app argoApp) {
		web := doc.Deployment("web")
		app.syncTo(web)
		app.Incoming(web.Container("image: app:2"))
		plan := app.Plan().Shows("change Deployment/web all", appContainer+`.image: "app:1" > "app:2"`)
		expect := "--expect=" + app.WriteFile("plan.json", plan.Stdout)
		app.Fix(expect).Healthy()
		app.Incoming(web.Container("image: app:3"))
		app.Fix(expect).Exits(3).Finds("not-reviewed", scene.Blocked)
	})
}

func TestExpectWithoutAKeyCallsMaskedValuesUnverified(t *testing.T) {
	t.Parallel()
	s := scene.Single(t)
	s.Namespace += "-new"
	s.HelmFlags = []string{"--create-namespace"}
	s.Incoming(doc.ConfigMap("settings", "{colour: red}"))
	s.Fix(reviewed(s)).Exits(0).Finds("not-reviewed", scene.Unverified)
}

func TestExpectRefusesOtherFiles(t *testing.T) {
	t.Parallel()
	s := scene.Single(t)
	s.Incoming(doc.ConfigMap("settings", "{colour: red}"))
	other := s.Neighbour("other")
	other.Chart = s.Chart
	ofOther := other.Plan().Stdout
	own := `{"version": 1, "command": "plan", "release": "shop", "namespace": "$NS", `
	for content, complaint := range map[string]string{
		"":                                  "not the JSON report of a plan",
		"password: hunter2":                 "not the JSON report of a plan",
		s.Fix().Stdout:                      "not the JSON report of a plan",
		ofOther:                             "a plan of release $NS/other, not of $NS/shop",
		`{"version": 2, "command": "plan"}`: "version 2",
		own + `"outcome": "busy"}`:          "its outcome is busy",
		own + `"outcome": "healthy", "upgrade": {}}`: "has no diff",
	} {
		s.Fix("--expect", s.WriteFile("plan.json", content)).Exits(2).WritesNothing().Mentions(complaint)
	}
	s.Fix("--expect=missing.json").Exits(2).Mentions("missing.json")
	// --report-file appends, so one file may hold the plans of many releases.
	s.Fix("--expect", s.WriteFile("plan.json", s.Plan().Stdout+ofOther)).Exits(0)
}

func TestChartGates(t *testing.T) {
	t.Parallel()
	s := scene.Single(t)
	example.Wedge(s)
	example.Kubectl(s, nil, "create", "configmap", "reviewed",
		"--from-file=plan.json="+s.WriteFile("plan.json", s.Plan("--set=greeting=hello").Stdout)).Exits(0)
	job := func(values string) kubelet.Exit {
		helm := s.StartHelm("upgrade", "--install", "web-unsnag", example.Path(s, "charts/unsnag"),
			"--values", s.WriteFile("values.yaml", values), "--set=release.name=web,values.greeting=hello,allow={recreate}",
			"--set=chart.archive="+incomingInBase64(s))
		defer helm.Wait()
		return kubelet.RunJob(s, "web-unsnag", kubelet.Process)
	}
	s.AddFile("templates/late.yaml", string(doc.ConfigMap("late", "{colour: turquoise}")))
	job("command: plan\nfailOn: [repairable]\nshowValues: true").Exits(5).Mentions("turquoise")
	s.Delete("Job/web-unsnag")
	job("expectFrom: {kind: ConfigMap, name: reviewed}").Exits(3).Mentions("not-reviewed", "ConfigMap/late")
}

func TestExpectBlocksANewObjectThatHasLostAField(t *testing.T) {
	t.Parallel()
	s := scene.Single(t)
	open := doc.Service("front").Spec("type: LoadBalancer")
	s.Incoming(open.Spec("loadBalancerSourceRanges: [10.0.0.0/8]"))
	expect := reviewed(s)
	s.Fix(expect).Healthy()
	s.Incoming(open)
	s.Fix(expect).Exits(3).Finds("not-reviewed", scene.Blocked).Mentions("loadBalancerSourceRanges")
	s.Unsnag(s.Args("fix", "--expect=")...).Exits(2).Mentions("expected the name of a file")
}
