package fault

import (
	"github.com/unsnag/unsnag/e2e/internal/doc"
	"github.com/unsnag/unsnag/e2e/internal/scene"
)

var conflicts = []Fault{
	{Name: "fields-changed-with-kubectl", Stage: fieldsChangedWithKubectl, Only: helm4},
	{Name: "field-of-an-operator", Stage: fieldOfAnOperator, Only: helm4},
	{Name: "switch-to-server-side-apply", Stage: switchToServerSideApply, Only: helm4},
	{Name: "rolling-update-becomes-recreate", Stage: rollingUpdateBecomesRecreate, Only: helm4},
	{Name: "value-edited-over-value-from", Stage: valueEditedOverValueFrom},
	{Name: "adopted-workload-has-a-clashing-value", Stage: adoptedWorkloadHasAClashingValue, Only: helm3},
	{Name: "adopted-workload-has-a-clashing-probe", Stage: adoptedWorkloadHasAClashingProbe, Only: helm3},
	{Name: "adopted-workload-without-pods-clashes", Stage: adoptedWorkloadWithoutPodsClashes, Only: helm3},
	{Name: "probe-handler-edited", Stage: probeHandlerEdited, Since: "1.34"}, // older servers do not validate a StatefulSet's pods
	{Name: "defaulted-volume-gets-a-type", Stage: defaultedVolumeGetsAType, Only: helm4},
	{Name: "service-port-edited", Stage: servicePortEdited},
	{Name: "budget-edited-to-the-other-bound", Stage: budgetEditedToTheOtherBound},
}

// untouched claims that the Deployment's spec has not been written to, so that no rollout starts.
func untouched(s *scene.Scene) scene.Claim {
	return s.Keeps("Deployment/api", ".spec")
}

func fieldsChangedWithKubectl(s *scene.Scene) Want {
	s.Deploy(api.Spec("replicas: 1"))
	s.Patch("kubectl", "Deployment/api", "spec: {replicas: 2}", "scale")
	s.Patch("kubectl-set", "Deployment/api", "[{op: replace, path: /spec/template/spec/containers/0/image, value: 'app:hotfix'},"+
		" {op: add, path: /spec/minReadySeconds, value: 7}]")
	s.Incoming(api2.Spec("replicas: 1"))
	return Want{
		Code: "field-conflict", Mentions: []string{"kubectl-set"}, HelmError: "conflict", Between: all(untouched(s)),
		After: all(s.Has("Deployment/api", doc.Image, "app:2"), s.Has("Deployment/api", ".spec.replicas", "1"),
			s.Has("Deployment/api", ".spec.minReadySeconds", "7"),
			s.Has("Deployment/api", `.metadata.managedFields[?(@.manager=="kubectl-set")].fieldsV1`, `{"f:spec":{"f:minReadySeconds":{}}}`)),
	}
}

func fieldOfAnOperator(s *scene.Scene) Want {
	s.Deploy(red)
	s.Apply("paint-operator", doc.ConfigMap("settings", "{colour: green, status: dry}"))
	s.Incoming(blue)
	return Want{
		Code: "field-conflict", Needs: "takeover=ConfigMap/settings", Mentions: []string{"paint-operator"}, HelmError: "conflict",
		After: all(isBlue(s), s.Keeps("ConfigMap/settings", ".data.status")),
	}
}

func switchToServerSideApply(s *scene.Scene) Want {
	s.StartDeploy([]doc.Doc{red, api}, "--server-side=false").Wait().Exits(0)
	s.Patch("kubectl-client-side-apply", "ConfigMap/settings", "data: {colour: green}")
	s.Incoming(blue, api2)
	s.HelmFlags = []string{"--server-side=true"}
	return Want{
		Code: "field-conflict", HelmError: "conflict", Between: all(untouched(s)),
		After: all(isBlue(s), s.Has("Deployment/api", doc.Image, "app:2")),
	}
}

func rollingUpdateBecomesRecreate(s *scene.Scene) Want {
	s.Deploy(api)
	s.Incoming(api2.Spec("strategy: {type: Recreate}"))
	return Want{
		Code: "leftover-sibling", HelmError: "rollingUpdate", Between: all(s.SamePods(1)),
		After: all(s.Same("Deployment/api"), s.Has("Deployment/api", ".spec.strategy", `{"type":"Recreate"}`)),
	}
}

func valueEditedOverValueFrom(s *scene.Scene) Want {
	s.Secrets = []string{"pasted-password"}
	s.Create(doc.Secret("login", "{password: kept-apart}"))
	app := api.Container("env: [{name: MODE, value: live}, {name: PASSWORD, valueFrom: {secretKeyRef: {name: login, key: password}}}]")
	s.Deploy(app)
	s.Edit("Deployment/api", "[{op: replace, path: /spec/template/spec/containers/0/env/1, value: {name: PASSWORD, value: pasted-password}}]")
	s.Incoming(app)
	return Want{
		Code: "leftover-sibling", HelmError: "valueFrom", Between: all(untouched(s)),
		After: all(s.Has("Deployment/api", container+".env[*].value", "live"), s.Has("Deployment/api", container+".env[1].valueFrom.secretKeyRef.key", "password")),
	}
}

const (
	literalColour  = "env: [{name: COLOUR, value: green}]"
	referredColour = "env: [{name: COLOUR, valueFrom: {configMapKeyRef: {name: settings, key: colour}}}]"
)

// adoptWithAHook stages an install that can have no baseline, so that nothing would lift a hold on a rollout.
func adoptWithAHook(s *scene.Scene, live, charted doc.Doc) Want {
	s.Create(red, live)
	s.Incoming(doc.ConfigMap("greeting", "{text: hello}").Hook("post-install"), charted)
	return Want{
		Code: "leftover-sibling", HelmError: notOwned, Between: all(s.Has("Deployment/api", doc.Image, "app:1")),
		After: all(s.Same("Deployment/api"), s.Exists("ConfigMap/greeting"), s.Has("Deployment/api", doc.Image, "app:2")),
	}
}

func adoptedWorkloadHasAClashingValue(s *scene.Scene) Want {
	want := adoptWithAHook(s, api.Container(literalColour), api2.Container(referredColour))
	want.Needs, want.Restarts, want.Mentions = "restart=Deployment/api", true, []string{"Its pods restart now"}
	want.After = append(want.After, s.Has("Deployment/api", container+".env[0].valueFrom.configMapKeyRef.key", "colour"))
	return want
}

func adoptedWorkloadHasAClashingProbe(s *scene.Scene) Want {
	want := adoptWithAHook(s, api.Container("livenessProbe: {httpGet: {port: 80}}"),
		api2.Container("livenessProbe: {tcpSocket: {port: 80}}"))
	want.Needs, want.Restarts = "restart=Deployment/api", true
	want.After = append(want.After, s.Has("Deployment/api", container+".livenessProbe.httpGet", ""))
	return want
}

func adoptedWorkloadWithoutPodsClashes(s *scene.Scene) Want {
	return adoptWithAHook(s, api.Container(literalColour).Spec("replicas: 0"), api2.Container(referredColour))
}

func probeHandlerEdited(s *scene.Scene) Want {
	db := doc.StatefulSet("db").Container("readinessProbe: {tcpSocket: {port: 5432}}")
	s.Deploy(db)
	s.Edit("StatefulSet/db", "[{op: replace, path: /spec/template/spec/containers/0/readinessProbe, value: {exec: {command: [ok]}}}]")
	s.Incoming(db)
	return Want{
		Code: "leftover-sibling", HelmError: "more than 1 handler type", Between: all(s.Keeps("StatefulSet/db", ".spec")),
		After: all(s.Same("StatefulSet/db"), s.Has("StatefulSet/db", container+".readinessProbe.exec", "")),
	}
}

func defaultedVolumeGetsAType(s *scene.Scene) Want {
	s.Create(red)
	s.Deploy(api.Pod("volumes: [{name: config}]"))
	s.Incoming(api.Pod("volumes: [{name: config, configMap: {name: settings}}]"))
	return Want{
		Code: "leftover-sibling", HelmError: "more than 1 volume type", Between: all(untouched(s)),
		After: all(s.Has("Deployment/api", ".spec.template.spec.volumes[0].configMap.name", "settings")),
	}
}

func servicePortEdited(s *scene.Scene) Want {
	s.Deploy(doc.Service("api"))
	s.Edit("Service/api", "[{op: replace, path: /spec/ports/0/port, value: 8080}]")
	s.Incoming(doc.Service("api"))
	return Want{Code: "leftover-sibling", HelmError: "Duplicate value", After: all(s.Same("Service/api"), s.Has("Service/api", ".spec.ports[*].port", "80"))}
}

// The server names only spec, as it does for an immutable field.
func budgetEditedToTheOtherBound(s *scene.Scene) Want {
	const ref = "PodDisruptionBudget/api"
	budget := doc.New("policy/v1", "PodDisruptionBudget", "api").Spec("minAvailable: 1")
	s.Deploy(budget)
	s.Edit(ref, "spec: {minAvailable: null, maxUnavailable: 1}")
	s.Incoming(budget)
	return Want{Code: "leftover-sibling", HelmError: "cannot be both set", After: all(s.Same(ref), s.Has(ref, ".spec.maxUnavailable", ""))}
}
