package fault

import (
	"strings"

	"github.com/unsnag/unsnag/e2e/internal/doc"
	"github.com/unsnag/unsnag/e2e/internal/scene"
)

// Upgrades that apply, and whose pods then cannot run.
var (
	certainlyDoomed = []Fault{
		{Name: "pods-violate-pod-security", Stage: podsViolatePodSecurity, Since: "1.23"},
		{Name: "pods-lack-the-requests-of-a-quota", Stage: podsLackTheRequestsOfAQuota, Only: helm3},
		{Name: "pods-exceed-a-new-limit-range", Stage: podsExceedANewLimitRange, Only: helm4, Loopback: true},
		{Name: "rollout-waits-for-its-own-claim", Stage: rolloutWaitsForItsOwnClaim, Only: helm4, Since: "1.27"},
	}
	perhapsDoomed = []Fault{
		{Name: "namespace-bars-the-running-pods-too", Stage: namespaceBarsTheRunningPodsToo, Since: "1.25", Only: helm3},
		{Name: "pods-need-a-missing-secret", Stage: podsNeedAMissingSecret, Only: helm3},
		{Name: "pods-need-a-missing-account", Stage: podsNeedAMissingAccount, Only: helm4},
		{Name: "volume-beside-a-claim-template", Stage: volumeBesideAClaimTemplate, Only: helm4},
		{Name: "pods-need-a-missing-class", Stage: podsNeedAMissingClass, Only: helm3},
		{Name: "running-pods-lose-a-key", Stage: runningPodsLoseAKey, Only: helm4},
		{Name: "surge-exceeds-a-quota", Stage: surgeExceedsAQuota, Only: helm3},
		{Name: "service-selects-nothing", Stage: serviceSelectsNothing, Only: helm4},
		{Name: "service-port-loses-its-name", Stage: servicePortLosesItsName, Only: helm3},
		{Name: "foreign-service-loses-its-pods", Stage: foreignServiceLosesItsPods, Only: helm4},
		{Name: "server-warns-of-a-change", Stage: serverWarnsOfAChange, Only: helm4, Since: "1.23"},
	}
	notDoomed = []Fault{
		{Name: "pods-have-all-they-need", Stage: podsHaveAllTheyNeed},
		{Name: "insecure-pods-are-scaled-to-zero", Stage: insecurePodsAreScaledToZero, Only: helm3, Since: "1.23"},
		{Name: "new-limit-range-fills-in-requests", Stage: newLimitRangeFillsInRequests, Only: helm4},
		{Name: "recreate-fits-a-full-quota", Stage: recreateFitsAFullQuota, Only: helm4},
		{Name: "recreate-frees-its-own-claim", Stage: recreateFreesItsOwnClaim, Only: helm3, Since: "1.27"},
		{Name: "service-follows-its-pods", Stage: serviceFollowsItsPods, Only: helm3},
		{Name: "claim-template-replaces-a-volume", Stage: claimTemplateReplacesAVolume, Only: helm3},
		{Name: "operator-may-bring-the-secret", Stage: operatorMayBringTheSecret, Only: helm4},
	}
)

// podsAreRefused claims that a ReplicaSet has failed to create a pod, with this in its reason.
func podsAreRefused(s *scene.Scene, text string) scene.Claim {
	return scene.That("a pod is refused with "+text, func() bool {
		for _, set := range s.List("ReplicaSet") {
			if strings.Contains(s.Field("ReplicaSet/"+set.GetName(), ".status.conditions[*].message"), text) {
				return true
			}
		}
		return false
	})
}

// doomed is a block for an upgrade that Helm applies, after which the proof comes true.
func doomed(s *scene.Scene, code string, proof scene.Claim, mentions ...string) Want {
	want := hopeless(s, code, "", mentions...)
	want.Unaided = all(proof)
	return want
}

var privileged = api.Container("securityContext: {privileged: true}")

func enforce(s *scene.Scene, mode, level string) {
	s.Edit("Namespace/$NS", "metadata: {labels: {pod-security.kubernetes.io/"+mode+": "+level+"}}")
}

func enforceBaseline(s *scene.Scene) {
	enforce(s, "enforce", "baseline")
	s.Expect(refuses(s, doc.Pod("probe").Spec("hostPID: true"), "violates PodSecurity"))
}

func podsViolatePodSecurity(s *scene.Scene) Want {
	s.Deploy(api)
	enforceBaseline(s)
	s.Incoming(privileged)
	return doomed(s, "pod-refused", podsAreRefused(s, "violates PodSecurity"), "privileged")
}

func namespaceBarsTheRunningPodsToo(s *scene.Scene) Want {
	s.Deploy(privileged)
	enforceBaseline(s)
	s.Incoming(privileged.Container("image: app:2"))
	return Want{Code: "pod-refused", Mentions: []string{"today's pods too"}, After: all(s.Has("Deployment/api", doc.Image, "app:2"))}
}

func insecurePodsAreScaledToZero(s *scene.Scene) Want {
	s.Deploy(privileged.Spec("replicas: 0"), red)
	enforceBaseline(s)
	s.Incoming(privileged.Spec("replicas: 0"), blue)
	return Want{After: all(isBlue(s))}
}

func serverWarnsOfAChange(s *scene.Scene) Want {
	s.Deploy(api)
	enforceBaseline(s)
	s.Incoming(privileged.Spec("replicas: 0"))
	return Want{Code: "server-warning", Mentions: []string{"would violate PodSecurity"}, After: all(s.Count("Pod", 0))}
}

func requireRequests(s *scene.Scene) {
	s.Create(doc.Quota("allowance", "{requests.cpu: 4}"))
	s.Expect(refuses(s, doc.Pod("probe"), "must specify"))
}

func podsLackTheRequestsOfAQuota(s *scene.Scene) Want {
	s.Deploy(api)
	requireRequests(s)
	s.Incoming(api2)
	return doomed(s, "pod-refused", podsAreRefused(s, "must specify"), "requests.cpu")
}

func containersUpTo(cpu string) doc.Doc {
	return doc.New("v1", "LimitRange", "limits").Spec("limits: [{type: Container, max: {cpu: " + cpu + "}}]")
}

func newLimitRangeFillsInRequests(s *scene.Scene) Want {
	s.Deploy(red)
	requireRequests(s)
	s.Incoming(red, containersUpTo("1"), api)
	return Want{After: all(s.Exists("Deployment/api"))}
}

func podsExceedANewLimitRange(s *scene.Scene) Want {
	const greedy = "resources: {limits: {cpu: 2}}"
	s.Deploy(api)
	probe := doc.Pod("probe").Spec("containers: [{name: app, image: 'app:1', " + greedy + "}]")
	s.Incoming(containersUpTo("1"), api.Container(greedy), pauseAfterLimits(s, refuses(s, probe, "maximum cpu")))
	return doomed(s, "pod-refused", podsAreRefused(s, "maximum cpu"), "LimitRange/limits", "resources.limits.cpu")
}

// onePodOnly deploys a Deployment whose pod fills a quota.
func onePodOnly(s *scene.Scene, deployment doc.Doc) {
	s.Deploy(deployment)
	s.Expect(s.Count("Pod", 1))
	limit(s, "pods", "1", "1")
	s.Expect(refuses(s, doc.Pod("probe"), "exceeded quota"))
	s.Incoming(deployment.Container("image: app:2"))
}

func surgeExceedsAQuota(s *scene.Scene) Want {
	onePodOnly(s, api)
	return Want{Code: "pod-refused", Mentions: []string{"exceeded quota"}, After: all(podsAreRefused(s, "exceeded quota"))}
}

const recreating = "strategy: {type: Recreate}"

func recreateFitsAFullQuota(s *scene.Scene) Want {
	onePodOnly(s, api.Spec(recreating))
	return Want{After: all(s.Has("Deployment/api", doc.Image, "app:2"))}
}

func withOwnClaim(s *scene.Scene, deployment doc.Doc) {
	claim := doc.Claim("files", "1Gi").Spec("accessModes: [ReadWriteOncePod]")
	deployment = deployment.Pod("volumes: [{name: files, persistentVolumeClaim: {claimName: files}}]")
	s.Deploy(claim, deployment)
	s.Expect(s.Has("Deployment/api", ".status.replicas", "1"))
	s.Incoming(claim, deployment.Container("image: app:2"))
}

func rolloutWaitsForItsOwnClaim(s *scene.Scene) Want {
	withOwnClaim(s, api)
	return doomed(s, "unschedulable", s.Count("Pod", 2), "ReadWriteOncePod", "Recreate")
}

func recreateFreesItsOwnClaim(s *scene.Scene) Want {
	withOwnClaim(s, api.Spec(recreating))
	return Want{After: all(s.Has("Deployment/api", doc.Image, "app:2"))}
}

func podsNeedAMissingSecret(s *scene.Scene) Want {
	s.Deploy(api)
	s.Incoming(api.Container(reading("secret", "absent", "user")))
	return Want{Code: "missing-reference", Mentions: []string{"Secret/absent"}, After: all(s.Gone("Secret/absent"))}
}

func operatorMayBringTheSecret(s *scene.Scene) Want {
	s.Create(doc.GadgetCRD(gears))
	s.Deploy(api)
	s.Incoming(api.Container(reading("secret", "login", "user")), doc.Gadget("{label: login}"))
	return Want{After: all(s.Exists(doc.GadgetRef))}
}

func podsNeedAMissingAccount(s *scene.Scene) Want {
	s.Deploy(api)
	s.Incoming(api.Pod("serviceAccountName: absent"))
	return Want{Code: "missing-reference", Mentions: []string{"ServiceAccount/absent"}, After: all(podsAreRefused(s, "absent"))}
}

// besideTemplate upgrades a StatefulSet that has the claim template data, and a volume for a claim that is not there.
func besideTemplate(s *scene.Scene, volume string) {
	db := doc.StatefulSet("db").Claiming("data", "1Gi").Spec("podManagementPolicy: Parallel").
		Pod("volumes: [{name: " + volume + ", persistentVolumeClaim: {claimName: absent}}]")
	s.Deploy(db)
	s.Incoming(db.Container("image: app:2"))
}

func claimTemplateReplacesAVolume(s *scene.Scene) Want {
	besideTemplate(s, "data")
	return Want{After: all(s.Has("Pod/db-0", ".spec.volumes[*].persistentVolumeClaim.claimName", "data-db-0"))}
}

func volumeBesideAClaimTemplate(s *scene.Scene) Want {
	besideTemplate(s, "logs")
	return Want{
		Code: "missing-reference", Mentions: []string{"PersistentVolumeClaim/absent"},
		After: all(s.Has("Pod/db-0", ".spec.volumes[*].persistentVolumeClaim.claimName", "data-db-0 absent")),
	}
}

func podsNeedAMissingClass(s *scene.Scene) Want {
	s.Deploy(api)
	s.Incoming(api.Pod("priorityClassName: absent"))
	return Want{Code: "pod-refused", Mentions: []string{"PriorityClass"}, After: all(podsAreRefused(s, "absent"))}
}

func runningPodsLoseAKey(s *scene.Scene) Want {
	reader := api.Container(reading("configMap", "settings", "size"))
	s.Deploy(red.With("data: {size: large}"), reader)
	s.Incoming(red, reader)
	return Want{
		Code: "missing-reference", Mentions: []string{"the key size of ConfigMap/settings"},
		After: all(s.Has("ConfigMap/settings", ".data.size", "")),
	}
}

func podsHaveAllTheyNeed(s *scene.Scene) Want {
	s.Create(doc.Secret("login", "{user: shop}"))
	s.Deploy(api)
	optional := "envFrom: [{configMapRef: {name: absent, optional: true}}, {secretRef: {name: login}}]"
	s.Incoming(runner, blue, doc.New("scheduling.k8s.io/v1", "PriorityClass", "$NS").With("value: 1"),
		api.Pod("{serviceAccountName: runner, priorityClassName: $NS}").Container(optional).Container(reading("configMap", "settings", "colour")),
		doc.StatefulSet("db").Claiming("data", "1Gi").Container("volumeMounts: [{name: data, mountPath: /data}]"))
	return Want{After: all(s.Count("Pod", 3))}
}

// served deploys a Deployment whose pods have one more label and a named port, beside these objects.
func served(s *scene.Scene, others ...doc.Doc) {
	s.Deploy(append(others, serving("blue", "http"))...)
	s.Expect(s.Count("Pod", 1))
}

func serving(colour, port string) doc.Doc {
	return api.Spec("template: {metadata: {labels: {colour: " + colour + "}}}").Container("ports: [{name: " + port + ", containerPort: 8080}]")
}

func serviceOf(colour, port string) doc.Doc {
	return doc.Service("api").Spec("{selector: {colour: " + colour + "}, ports: [{port: 80, targetPort: " + port + "}]}")
}

func serviceSelectsNothing(s *scene.Scene) Want {
	served(s, serviceOf("blue", "http"))
	s.Incoming(serving("blue", "http"), serviceOf("green", "http"))
	return Want{Code: "no-endpoints", Mentions: []string{"colour=green"}, After: all(s.Count("Pod", 0, "colour=green"))}
}

func servicePortLosesItsName(s *scene.Scene) Want {
	served(s, serviceOf("blue", "http"))
	s.Incoming(serving("blue", "web"), serviceOf("blue", "http"))
	return Want{Code: "no-endpoints", Mentions: []string{"port named http"}, After: all(s.Count("Pod", 2))}
}

func foreignServiceLosesItsPods(s *scene.Scene) Want {
	s.Create(serviceOf("blue", "http"))
	served(s)
	s.Incoming(serving("green", "http"))
	return Want{Code: "no-endpoints", Mentions: []string{"Service/api"}, After: all(s.Count("Pod", 1, "colour=green"))}
}

func serviceFollowsItsPods(s *scene.Scene) Want {
	served(s, serviceOf("blue", "http"))
	s.Incoming(serving("green", "web"), serviceOf("green", "web"))
	return Want{After: all(s.Count("Pod", 1, "colour=green"))}
}
