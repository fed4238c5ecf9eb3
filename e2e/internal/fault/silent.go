package fault

import (
	"net"
	"strings"

	"github.com/unsnag/unsnag/e2e/internal/doc"
	"github.com/unsnag/unsnag/e2e/internal/scene"
)

// Unaided, Helm reports success for most of these.
var silent = []Fault{
	{Name: "custom-resource-drifted", Stage: customResourceDrifted, Only: helm3},
	{Name: "custom-resource-changed-by-its-operator", Stage: customResourceChangedByItsOperator, Only: helm3},
	{Name: "container-port-gains-udp", Stage: containerPortGainsUDP, Only: helm3},
	{Name: "service-port-loses-udp", Stage: servicePortLosesUDP, Only: helm3},
	{Name: "duplicate-env-name-removed", Stage: duplicateEnvNameRemoved, Only: helm3},
	{Name: "string-data-key-dropped", Stage: stringDataKeyDropped},
	{Name: "string-data-key-dropped-beside-a-foreign-one", Stage: stringDataKeyDroppedBesideAForeignOne},
	{Name: "service-account-name-dropped", Stage: serviceAccountNameDropped},
	{Name: "service-stays-headless", Stage: serviceStaysHeadless, Since: "1.25"},
	{Name: "replicas-leave-the-chart", Stage: replicasLeaveTheChart},
	{Name: "data-block-dropped", Stage: dataBlockDropped, Only: helm3},
	{Name: "service-account-name-emptied", Stage: serviceAccountNameEmptied},
	{Name: "immutable-secret-drops-a-key", Stage: immutableSecretDropsAKey, Since: "1.25"}, // on older servers Helm fails
	{Name: "nameless-pull-secret-stays", Stage: namelessPullSecretStays, Only: helm3},
	{Name: "old-service-account-field-dropped", Stage: oldServiceAccountFieldDropped},
	{Name: "dropped-key-has-a-second-owner", Stage: droppedKeyHasASecondOwner, Only: helm4},
	{Name: "dropped-key-has-no-owner", Stage: droppedKeyHasNoOwner, Only: helm4},
	{Name: "dropped-selector-has-a-second-owner", Stage: droppedSelectorHasASecondOwner, Only: helm4},
	{Name: "hold-outlasted-its-baseline", Stage: holdOutlastedItsBaseline, Only: helm3},
}

func customResourceDrifted(s *scene.Scene) Want {
	s.Create(doc.GadgetCRD("{gears: {type: integer}, label: {type: string}, tags: {type: array, items: {type: string}}}"))
	gadget := doc.Gadget("{gears: 1, tags: [a, b]}")
	s.Deploy(gadget)
	s.Edit(doc.GadgetRef, "spec: {gears: null, tags: [b], label: mine}")
	s.Incoming(gadget)
	return Want{
		Code: "drift", Between: all(s.Keeps(doc.GadgetRef, ".spec")),
		After: all(s.Has(doc.GadgetRef, ".spec", `{"gears":1,"label":"mine","tags":["a","b"]}`)),
	}
}

func customResourceChangedByItsOperator(s *scene.Scene) Want {
	s.Create(doc.GadgetCRD(gears))
	s.Deploy(doc.Gadget("{gears: 1}"))
	s.Patch("gadget-operator", doc.GadgetRef, "spec: {gears: 4}")
	s.Incoming(doc.Gadget("{gears: 1}"))
	return Want{
		Code: "drift", Needs: "takeover=Gadget/main", Optional: true, Mentions: []string{"gadget-operator"},
		After: all(s.Has(doc.GadgetRef, ".spec.gears", "1")),
	}
}

func containerPortGainsUDP(s *scene.Scene) Want {
	s.Deploy(api.Container("ports: [{name: tcp, containerPort: 514}]"))
	s.Incoming(api.Container("ports: [{name: tcp, containerPort: 514}, {name: udp, containerPort: 514, protocol: UDP}]"))
	return Want{
		Code: "drift", Between: all(s.SamePods(1)),
		After: all(s.Has("Deployment/api", container+".ports[*].protocol", "TCP UDP")),
	}
}

func servicePortLosesUDP(s *scene.Scene) Want {
	s.Deploy(doc.Service("log").Spec("ports: [{name: tcp, port: 514, protocol: TCP}, {name: udp, port: 514, protocol: UDP}]"))
	s.Incoming(doc.Service("log").Spec("ports: [{name: tcp, port: 514, protocol: TCP}]"))
	return Want{Code: "leftover-sibling", HelmError: "spec.ports", After: all(s.Same("Service/log"), s.Has("Service/log", ".spec.ports[*].protocol", "TCP"))}
}

func duplicateEnvNameRemoved(s *scene.Scene) Want {
	s.Deploy(api.Container("env: [{name: LEVEL, value: info}, {name: MODE, value: live}, {name: LEVEL, value: debug}]"))
	s.Incoming(api.Container("env: [{name: MODE, value: live}, {name: LEVEL, value: debug}]"))
	return Want{Code: "drift", Between: all(s.SamePods(1)), After: all(s.Has("Deployment/api", container+".env[*].value", "live debug"))}
}

func stringDataKeyDropped(s *scene.Scene) Want {
	s.Secrets = []string{"current-token", "revoked-token", "operator-token"}
	s.Deploy(doc.Secret("tokens", "{current: current-token, revoked: revoked-token}"))
	s.Incoming(doc.Secret("tokens", "{current: current-token}"))
	keyIsGone := scene.That("the key is not just empty", func() bool { return !strings.Contains(s.Field("Secret/tokens", ".data"), "revoked") })
	return Want{
		Code: "stale-field", Between: all(s.Keeps("Secret/tokens", ".data")),
		After: all(s.Has("Secret/tokens", ".data.revoked", ""), keyIsGone, s.Keeps("Secret/tokens", ".data.current")),
	}
}

func stringDataKeyDroppedBesideAForeignOne(s *scene.Scene) Want {
	want := stringDataKeyDropped(s)
	s.Patch("token-operator", "Secret/tokens", "stringData: {theirs: operator-token}")
	// A client-side patch can remove only the whole block, so there the key goes before the upgrade.
	want.Between = all(s.Keeps("Secret/tokens", ".data.theirs"))
	want.After = append(want.After, want.Between...)
	return want
}

func serviceAccountNameDropped(s *scene.Scene) Want {
	s.Deploy(doc.New("v1", "ServiceAccount", "runner"), api.Pod("serviceAccountName: runner"))
	s.Incoming(api)
	return Want{
		Code: "stale-field", Between: all(untouched(s)),
		After: all(s.Has("Deployment/api", ".spec.template.spec.serviceAccountName", "")),
	}
}

func serviceStaysHeadless(s *scene.Scene) Want {
	s.Deploy(doc.Service("db").Spec("clusterIP: None"))
	s.Incoming(doc.Service("db"))
	hasIP := scene.That("the Service has an IP", func() bool { return net.ParseIP(s.Field("Service/db", ".spec.clusterIP")) != nil })
	return Want{Code: "immutable-field", Needs: "recreate=Service/db", Optional: true, Between: all(s.Exists("Service/db")), After: all(hasIP)}
}

func replicasLeaveTheChart(s *scene.Scene) Want {
	db := doc.StatefulSet("db")
	s.Deploy(db.Spec("replicas: 3"))
	s.Incoming(db, doc.New("autoscaling/v1", "HorizontalPodAutoscaler", "db").
		Spec("{maxReplicas: 5, scaleTargetRef: {apiVersion: apps/v1, kind: StatefulSet, name: db}}"))
	return Want{Code: "replicas-reset", After: all(s.Has("StatefulSet/db", ".spec.replicas", "3"), s.SamePods(3))}
}

func dataBlockDropped(s *scene.Scene) Want {
	s.Deploy(red)
	s.Patch("paint-operator", "ConfigMap/settings", "data: {theirs: precious}")
	s.Incoming(doc.New("v1", "ConfigMap", "settings"))
	return Want{Code: "foreign-keys", Drops: "ConfigMap/settings key colour", After: all(s.Keeps("ConfigMap/settings", ".data.theirs"))}
}

func serviceAccountNameEmptied(s *scene.Scene) Want {
	want := serviceAccountNameDropped(s)
	s.Incoming(api.Pod("serviceAccountName: ''"))
	return want
}

func immutableSecretDropsAKey(s *scene.Scene) Want {
	s.Secrets = []string{"current-token", "revoked-token"}
	s.Deploy(doc.Secret("tokens", "{current: current-token, revoked: revoked-token}").With("immutable: true"))
	s.Incoming(doc.Secret("tokens", "{current: current-token}").With("immutable: true"))
	return Want{
		Code: "immutable-field", Needs: "recreate=Secret/tokens", Optional: true, Between: all(s.Keeps("Secret/tokens", ".data")),
		After: all(s.Has("Secret/tokens", ".data.revoked", ""), s.Has("Secret/tokens", ".immutable", "true")),
	}
}

// The server stores the entry without its merge key, after every upgrade.
func namelessPullSecretStays(s *scene.Scene) Want {
	const nameless = "imagePullSecrets: [{name: ''}]"
	s.Deploy(api.Pod(nameless))
	s.Incoming(api2.Pod(nameless))
	return Want{
		Code: "leftover-sibling", HelmError: "merge key", Recurs: true, Between: all(s.SamePods(1)),
		After: all(s.Has("Deployment/api", doc.Image, "app:2"), s.Has("Deployment/api", ".spec.paused", "")),
	}
}

func oldServiceAccountFieldDropped(s *scene.Scene) Want {
	s.Deploy(doc.New("v1", "ServiceAccount", "runner"), api.Pod("serviceAccount: runner"))
	s.Incoming(api)
	return Want{Code: "stale-field", Between: all(untouched(s)), After: all(s.Has("Deployment/api", ".spec.template.spec.serviceAccountName", ""))}
}

func finishIsDropped(s *scene.Scene) Want {
	s.Deploy(red.With("data: {finish: matt}"))
	s.Incoming(red)
	return Want{Code: "stale-field", Between: all(s.Keeps("ConfigMap/settings", ".data")), After: all(s.Has("ConfigMap/settings", ".data", `{"colour":"red"}`))}
}

func droppedKeyHasASecondOwner(s *scene.Scene) Want {
	want := finishIsDropped(s)
	s.Apply("kubectl", doc.ConfigMap("settings", "{finish: matt}"))
	return want
}

func droppedKeyHasNoOwner(s *scene.Scene) Want {
	want := finishIsDropped(s)
	s.Edit("ConfigMap/settings", "metadata: {managedFields: [{}]}")
	return want
}

// A nodeSelector is owned as a whole.
func droppedSelectorHasASecondOwner(s *scene.Scene) Want {
	pinned := api.Pod("nodeSelector: {disk: fast}")
	s.Deploy(pinned)
	s.Apply("kubectl", pinned)
	s.Incoming(api)
	return Want{Code: "stale-field", Between: all(untouched(s)), After: all(s.Has("Deployment/api", ".spec.template.spec.nodeSelector", ""))}
}

// The first release held a recreated Deployment so. If a hook then failed and Helm was run alone, no baseline had the hold.
func holdOutlastedItsBaseline(s *scene.Scene) Want {
	s.Deploy(api)
	s.Patch("helm", "Deployment/api", "{metadata: {annotations: {unsnag/hold: spec.paused}}, spec: {paused: true}}")
	s.Incoming(api2)
	return Want{Code: "stale-field", Mentions: []string{"spec.paused"}, After: all(s.Has("Deployment/api", ".spec.paused", ""))}
}
