package fault

import (
	"encoding/json"
	"strings"

	"github.com/unsnag/unsnag/e2e/internal/doc"
	"github.com/unsnag/unsnag/e2e/internal/scene"
)

var harmless = []Fault{
	{Name: "defaults-and-normalised-values", Stage: defaultsAndNormalisedValues},
	{Name: "fields-added-by-others", Stage: fieldsAddedByOthers},
	{Name: "random-and-looked-up-values", Stage: randomAndLookedUpValues},
	{Name: "hooks-that-need-each-other", Stage: hooksThatNeedEachOther},
	{Name: "resources-become-passing-hooks", Stage: resourcesBecomePassingHooks},
	{Name: "objects-that-need-each-other", Stage: objectsThatNeedEachOther, SinceHelm: "3.14"},
	{Name: "install-with-a-crd-and-its-resource", Stage: installWithACRDAndItsResource},
	{Name: "install-into-a-new-namespace", Stage: installIntoANewNamespace},
	{Name: "reinstall-over-kept-objects", Stage: reinstallOverKeptObjects},
	{Name: "failed-revision-that-left-nothing", Stage: failedRevisionThatLeftNothing},
	{Name: "failed-rollback-from-a-killed-upgrade", Stage: failedRollbackFromAKilledUpgrade},
	{Name: "mutable-changes", Stage: mutableChanges},
	{Name: "unused-claim-and-crd-dropped", Stage: unusedClaimAndCRDDropped},
	{Name: "uncompressed-record", Stage: uncompressedRecord},
	{Name: "clean-switch-to-server-side-apply", Stage: cleanSwitchToServerSideApply, Only: helm4},
	{Name: "unused-newer-crd", Stage: unusedNewerCRD},
	{Name: "misplaced-field", Stage: misplacedField, Only: helm3, Since: "1.25"},
	{Name: "adopted-resource-gets-an-invalid-value", Stage: adoptedResourceGetsAnInvalidValue, Only: helm3, Since: "1.25"},
	{Name: "resource-becomes-a-late-hook", Stage: resourceBecomesALateHook},
	{Name: "differing-duplicates-under-apply", Stage: differingDuplicatesUnderApply, Only: helm4},
	{Name: "records-under-the-other-driver", Stage: recordsUnderTheOtherDriver},
	{Name: "replicas-rendered-as-null", Stage: replicasRenderedAsNull, Only: helm3},
	{Name: "another-release-has-taken-an-object", Stage: anotherReleaseHasTakenAnObject, Only: helm3},
	{Name: "force-erases-a-finalizer", Stage: forceErasesAFinalizer, Only: helm3},
	{Name: "install-applies-an-older-crd", Stage: installAppliesAnOlderCRD, Only: helm4},
	{Name: "helm-is-told-to-take-a-secret", Stage: helmIsToldToTakeASecret, Only: helm3, SinceHelm: "3.17"},
}

func defaultsAndNormalisedValues(s *scene.Scene) Want {
	app := api.Meta("annotations: {}").Pod("{hostNetwork: false, tolerations: [], securityContext: {}, dnsPolicy: '', priorityClassName: ''}").
		Container("{resources: {limits: {cpu: 0.5, memory: 1024Mi}, requests: {cpu: '0.0001', memory: 1e9}}, env: [{name: EMPTY, value: ''}], " +
			"readinessProbe: {initialDelaySeconds: 0, periodSeconds: 0, httpGet: {port: 80}}, ports: [{containerPort: 80, hostPort: 0}]}")
	others := []doc.Doc{
		doc.Service("api").Spec("{type: NodePort, ports: [{port: 80, nodePort: null, targetPort: 0}], externalIPs: []}"),
		doc.StatefulSet("db").Claiming("data", "1024Mi"),
		doc.Secret("login", "{password: plain, empty: ''}").With("data: {}"),
		doc.Role("reader").Meta("creationTimestamp: null").With("rules: []"),
		"apiVersion: v1\nkind: List\nitems: [{apiVersion: v1, kind: ConfigMap, metadata: {name: listed, labels: null}, data: null}]",
		"# nothing but a comment",
	}
	s.Deploy(append(others, app)...)
	s.Incoming(append(others, app.Container("image: app:2"))...)
	return Want{After: all(s.Has("Deployment/api", doc.Image, "app:2"))}
}

func fieldsAddedByOthers(s *scene.Scene) Want {
	s.Create(doc.GadgetCRD("{gears: {type: integer}, label: {type: string, default: plain}, state: {type: string}}"))
	s.Deploy(api, doc.Gadget("{gears: 1}"), doc.New("v1", "Secret", "filled"), doc.Service("deleted"))
	s.Edit("Deployment/api", "[{op: add, path: /spec/template/spec/containers/-, value: {name: debug, image: 'debug:1'}}]")
	s.Patch("kubectl-rollout", "Deployment/api", "spec: {template: {metadata: {annotations: {kubectl.kubernetes.io/restartedAt: today}}}}")
	s.Patch("kube-controller-manager", "Deployment/api", "spec: {replicas: 2}", "scale")
	s.Patch("gadget-operator", doc.GadgetRef, "spec: {state: running}")
	s.Patch("cert-manager", "Secret/filled", "stringData: {key: issued}")
	s.Delete("Service/deleted")
	s.Incoming(api2, doc.Gadget("{gears: 2}"), doc.New("v1", "Secret", "filled"), doc.Service("deleted"))
	return Want{After: all(s.Has("Deployment/api", ".spec.replicas", "2"), s.Keeps("Secret/filled", ".data"), s.Exists("Service/deleted"))}
}

// Without a live lookup the immutable Secret would seem to change.
func randomAndLookedUpValues(s *scene.Scene) Want {
	s.Create(doc.GadgetCRD(gears))
	docs := []doc.Doc{
		api.Spec("template: {metadata: {annotations: {roll: 'at-{{ randAlphaNum 8 }}'}}}"),
		doc.Gadget("{label: 'at-{{ now.UnixNano }}'}"),
		doc.New("v1", "ConfigMap", "run-{{ randAlpha 6 | lower }}"),
		`{{ $live := lookup "v1" "Secret" .Release.Namespace "login" }}
apiVersion: v1
kind: Secret
metadata: {name: login}
immutable: true
data:
  password: {{ dig "data" "password" (randAlphaNum 16 | b64enc) $live }}`,
	}
	s.Deploy(docs...)
	s.Incoming(docs...)
	return Want{After: all(s.Keeps("Secret/login", ".data.password"))}
}

func hooksThatNeedEachOther(s *scene.Scene) Want {
	const events = "pre-install,pre-upgrade"
	docs := []doc.Doc{
		doc.New("v1", "ServiceAccount", "migrate").Hook(events, "before-hook-creation", "hook-succeeded").Annotate("helm.sh/hook-weight", "-2"),
		doc.Role("migrate").Hook(events).Annotate("helm.sh/hook-weight", "-2"),
		doc.RoleBinding("migrate", "Role/migrate", "migrate").Hook(events),
		doc.Job("migrate").Spec("completions: 0").Pod("serviceAccountName: migrate").Hook(events).Annotate("helm.sh/hook-weight", "1"),
		doc.New("v1", "Pod", "smoke").Spec("{serviceAccountName: absent, containers: [{name: app, image: 'app:1'}]}").Hook("test"),
	}
	s.AsNamespaceAdmin()
	s.Deploy(append(docs, red)...)
	docs[3] = docs[3].Container("image: app:2")
	s.Incoming(append(docs, blue)...)
	return Want{After: all(isBlue(s), s.Has("Job/migrate", doc.Image, "app:2"))}
}

func resourcesBecomePassingHooks(s *scene.Scene) Want {
	s.Deploy(red, doc.Role("smoke"), doc.Role("migrate"), doc.Role("announce"))
	s.Incoming(blue, doc.Role("smoke").Hook("test"), doc.Role("announce").Hook("post-upgrade"),
		doc.Role("migrate").Hook("pre-upgrade", "before-hook-creation", "hook-succeeded"))
	return Want{After: all(s.Gone("Role/smoke"), s.Gone("Role/migrate"), s.Exists("Role/announce"))}
}

func objectsThatNeedEachOther(s *scene.Scene) Want {
	s.Deploy(red)
	s.Incoming(red, doc.New("v1", "Namespace", "$NS-jobs"), blue.Meta("namespace: $NS-jobs"), doc.New("v1", "ServiceAccount", "runner"),
		doc.New("scheduling.k8s.io/v1", "PriorityClass", "$NS").With("value: 5"),
		doc.New("v1", "Pod", "worker").Spec("{serviceAccountName: runner, priorityClassName: $NS, containers: [{name: app, image: 'app:1'}]}"))
	return Want{After: all(s.Has("Pod/worker", ".spec.priority", "5"))}
}

func installWithACRDAndItsResource(s *scene.Scene) Want {
	s.Incoming(doc.Gadget("{gears: 1}"))
	s.AddFile("crds/gadget.yaml", string(doc.GadgetCRD(gears)))
	return Want{After: all(s.Has(doc.GadgetRef, ".spec.gears", "1"))}
}

func installIntoANewNamespace(s *scene.Scene) Want {
	s.Namespace += "-new"
	s.HelmFlags = []string{"--create-namespace"}
	s.Incoming(blue, api, doc.Role("setup").Hook("pre-install"))
	return Want{After: all(isBlue(s))}
}

func reinstallOverKeptObjects(s *scene.Scene) Want {
	s.Deploy(red.Keep(), doc.Claim("files", "1Gi").Keep(), doc.Service("api"))
	s.Helm("uninstall", s.Release).Exits(0)
	s.Incoming(red.Keep(), doc.Service("api"))
	return Want{After: all(s.Same("ConfigMap/settings"), s.Same("PersistentVolumeClaim/files"), s.History("deployed"))}
}

func failedRevisionThatLeftNothing(s *scene.Scene) Want {
	s.Deploy(red)
	s.CopyRecord(1, 2, "failed")
	s.SetManifest(2, doc.ConfigMap("settings", "{colour: green, never: applied}"), doc.Service("never-created"))
	s.Incoming(blue)
	return Want{After: all(isBlue(s))}
}

// The rollback marks the unfinished revision superseded, which does not make it a good one.
func failedRollbackFromAKilledUpgrade(s *scene.Scene) Want {
	s.Deploy(red)
	s.CopyRecord(1, 2, "superseded")
	s.EditRecord(2, func(r scene.Record) {
		r["info"] = map[string]any{"status": "superseded", "description": "Preparing upgrade"}
	})
	s.CopyRecord(1, 3, "failed")
	s.Incoming(blue)
	return Want{After: all(isBlue(s))}
}

func mutableChanges(s *scene.Scene) Want {
	s.Create(doc.Storage("1Gi")...)
	s.Deploy(doc.Claim("files", "1Gi"), doc.Service("api").Spec("type: NodePort"),
		api.Container("{env: [{name: A, value: x}, {name: B, value: x}], livenessProbe: {tcpSocket: {port: 80}}}"))
	awaitBound(s, "files")
	s.Incoming(doc.Claim("files", "2Gi"), doc.Service("api").Spec("{type: ClusterIP, ports: [{name: http, port: 8080}]}"),
		api.Container("{env: [{name: B, valueFrom: {fieldRef: {fieldPath: metadata.name}}}], livenessProbe: {httpGet: {port: 80}}}"))
	return Want{After: all(s.Has("PersistentVolumeClaim/files", storageSize, "2Gi"), s.Has("Service/api", ".spec.ports[*].port", "8080"))}
}

func unusedClaimAndCRDDropped(s *scene.Scene) Want {
	s.Deploy(red, doc.Claim("never-bound", "1Gi"), doc.GadgetCRD(gears))
	s.Incoming(blue)
	return Want{After: all(s.Gone("PersistentVolumeClaim/never-bound"), s.Gone(doc.GadgetCRDRef))}
}

func uncompressedRecord(s *scene.Scene) Want {
	s.Deploy(red)
	plain, err := json.Marshal(s.Record(1))
	s.Must(err)
	s.SetPayload(1, encoded(string(plain)))
	s.Incoming(blue)
	return Want{After: all(isBlue(s))}
}

func cleanSwitchToServerSideApply(s *scene.Scene) Want {
	s.StartDeploy([]doc.Doc{red, api.Container("env: [{name: A, value: x}]"), doc.Service("api")}, "--server-side=false").Wait().Exits(0)
	s.Incoming(blue, api2.Container("env: [{name: A, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]").Spec("strategy: {type: Recreate}"),
		doc.Service("api").Spec("ports: [{name: http, port: 8080}]"))
	s.HelmFlags = []string{"--server-side=true"}
	return Want{After: all(isBlue(s), s.Has("Deployment/api", doc.Image, "app:2"))}
}

func unusedNewerCRD(s *scene.Scene) Want {
	s.Create(doc.GadgetCRD(gearsOnly))
	s.Deploy(doc.Gadget("{gears: 1}"))
	s.Incoming(doc.Gadget("{gears: 2}"))
	s.AddFile("crds/gadget.yaml", string(doc.GadgetCRD(gears)))
	return Want{Code: "stale-crd", After: all(s.Has(doc.GadgetRef, ".spec.gears", "2"), s.Keeps(doc.GadgetCRDRef, ".spec"))}
}

func misplacedField(s *scene.Scene) Want {
	s.Deploy(api)
	s.Incoming(api2.Container("nodeSelector: {disk: fast}"))
	return Want{Code: "pruned-field", Mentions: []string{"nodeSelector"}, After: all(s.Has("Deployment/api", doc.Image, "app:2"))}
}

func differingDuplicatesUnderApply(s *scene.Scene) Want {
	s.Deploy(red)
	s.Incoming(red, blue)
	return Want{Code: "duplicate-object", Mentions: []string{"doc-0.yaml", "doc-1.yaml"}, After: all(s.Exists("ConfigMap/settings"))}
}

func recordsUnderTheOtherDriver(s *scene.Scene) Want {
	s.Deploy(red)
	s.Driver = "configmap"
	s.Deploy(red)
	s.Incoming(blue)
	return Want{Code: "other-storage", After: all(isBlue(s))}
}

// Helm sends an adopted custom resource no patch, so the server never sees the value.
func adoptedResourceGetsAnInvalidValue(s *scene.Scene) Want {
	s.Create(doc.GadgetCRD(gears))
	s.Create(ownedBy(doc.Gadget("{gears: 1}"), s.Release, s.Namespace))
	s.Incoming(doc.Gadget("{gears: many}"))
	return Want{Code: "drift", Mentions: []string{"spec.gears"}, After: all(s.Has(doc.GadgetRef, ".spec.gears", "1"))}
}

// Helm prunes the object before the hook, which would otherwise collide with it.
func resourceBecomesALateHook(s *scene.Scene) Want {
	s.Deploy(red, doc.Role("notify"))
	s.Incoming(red, doc.Role("notify").Hook("post-upgrade", "hook-succeeded"))
	return Want{After: all(s.Gone("Role/notify"))}
}

// Helm sends the null whatever the baseline says, so no repair keeps the count.
func replicasRenderedAsNull(s *scene.Scene) Want {
	counted := api.Spec("replicas: 2")
	s.Deploy(counted)
	s.Incoming(doc.Doc(strings.Replace(string(counted), "replicas: 2", "replicas: null", 1)), doc.New("autoscaling/v1", "HorizontalPodAutoscaler", "api").
		Spec("{maxReplicas: 5, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: api}}"))
	return Want{Code: "replicas-reset", After: all(s.Has("Deployment/api", ".spec.replicas", "1"))}
}

func anotherReleaseHasTakenAnObject(s *scene.Scene) Want {
	s.Deploy(red)
	s.Neighbour("billing").Deploy(doc.Role("reader"))
	s.Edit("ConfigMap/settings", "metadata: {annotations: {meta.helm.sh/release-name: billing}}")
	s.Incoming(blue)
	return Want{Code: "ownership", Mentions: []string{"billing"}, After: all(isBlue(s))}
}

func forceErasesAFinalizer(s *scene.Scene) Want {
	s.Create(doc.GadgetCRD(gears))
	s.Deploy(doc.Gadget("{gears: 1}"))
	s.Patch("gadget-operator", doc.GadgetRef, "{metadata: {"+held+"}, spec: {label: running}}")
	s.HelmFlags = []string{"--force"}
	s.Incoming(doc.Gadget("{gears: 2}"))
	return Want{
		Code: "foreign-keys", Mentions: []string{"metadata.finalizers", "spec.label", "gadget-operator"},
		After: all(s.Has(doc.GadgetRef, ".metadata.finalizers", "")),
	}
}

func installAppliesAnOlderCRD(s *scene.Scene) Want {
	s.Apply("helm", doc.GadgetCRD(gears))
	s.Incoming(red)
	s.AddFile("crds/gadget.yaml", string(doc.GadgetCRD("{gears: {type: integer}}")))
	const label = ".spec.versions[0].schema.openAPIV3Schema.properties.spec.properties.label"
	return Want{Code: "stale-crd", Mentions: []string{"spec.label"}, After: all(s.Has(doc.GadgetCRDRef, label, ""))}
}

func helmIsToldToTakeASecret(s *scene.Scene) Want {
	s.Create(doc.Secret("login", "{password: real}"))
	s.HelmFlags = []string{"--take-ownership"}
	s.Incoming(doc.Secret("login", "{password: default}"))
	return Want{Code: "ownership", Mentions: []string{"data.password"}, After: all(s.Same("Secret/login"))}
}
