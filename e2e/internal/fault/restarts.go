package fault

import (
	"github.com/unsnag/unsnag/e2e/internal/doc"
	"github.com/unsnag/unsnag/e2e/internal/scene"
)

// These are about the pods of a StatefulSet that no upgrade would replace.
var (
	restarts = []Fault{
		{Name: "claim-template-added", Stage: claimTemplateAdded},
		{Name: "service-name-changes-alone", Stage: serviceNameChangesAlone, Only: helm4},
		{Name: "rollout-is-stuck", Stage: rolloutIsStuck},
	}
	refusedRestarts = []Fault{
		{Name: "budget-allows-no-restart", Stage: budgetAllowsNoRestart, Only: helm4},
	}
	needlessRestarts = []Fault{
		{Name: "parallel-rollout-is-broken", Stage: parallelRolloutIsBroken, Only: helm3},
		{Name: "first-template-is-broken", Stage: firstTemplateIsBroken, Only: helm4},
	}
)

const podImage = ".spec.containers[0].image"

var (
	orderedSet = doc.StatefulSet("db").Spec("{podManagementPolicy: OrderedReady, replicas: 2}")
	withClaim  = orderedSet.Claiming("data", "1Gi").Container("volumeMounts: [{name: data, mountPath: /data}]")
)

// deployRunning deploys a StatefulSet db of two pods, and waits until both are ready.
func deployRunning(s *scene.Scene, docs ...doc.Doc) {
	s.RunPods()
	s.Deploy(docs...)
	s.Expect(s.Has("StatefulSet/db", ".status.readyReplicas", "2"))
}

func bothPods(s *scene.Scene, path, value string) []scene.Claim {
	return all(s.Has("Pod/db-0", path, value), s.Has("Pod/db-1", path, value))
}

func claimTemplateAdded(s *scene.Scene) Want {
	s.Flags = []string{"--allow", "all"}
	deployRunning(s, orderedSet)
	s.Incoming(withClaim.Container("image: app:2"))
	return Want{
		Code: "needs-restart", Needs: "restart=StatefulSet/db", HelmError: forbiddenSet, Restarts: true,
		Mentions: []string{"creates the claims data-db-0"},
		Between:  append(bothPods(s, podImage, "app:1"), bothPods(s, ".spec.volumes[0].name", "data")...),
		After:    bothPods(s, podImage, "app:2"), RolledBack: bothPods(s, podImage, "app:1"),
	}
}

func serviceNameChangesAlone(s *scene.Scene) Want {
	s.Flags = []string{"--allow", "recreate"}
	headless := func(name string) doc.Doc { return serviceFor(name, "{app: db}").Spec("clusterIP: None") }
	deployRunning(s, orderedSet, headless("db"))
	s.Incoming(orderedSet.Spec("serviceName: peers"), headless("peers"))
	// The recreate needs no restart, and the run that has made it would have warned.
	s.Fix().Exits(0).Finds("needs-restart", scene.Warning)
	named := bothPods(s, ".spec.subdomain", "peers")
	return Want{
		Code: "needs-restart", Needs: "restart=StatefulSet/db", Optional: true, Restarts: true,
		Between: named, After: named,
	}
}

// Helm has called the broken revision deployed, so its baseline lacks the variable of the one before.
func rolloutIsStuck(s *scene.Scene) Want {
	deployRunning(s, orderedSet.Container("env: [{name: RETIRED, value: 'yes'}]"))
	s.Deploy(orderedSet.Container("image: " + scene.BrokenImage))
	s.Expect(s.Has("Pod/db-1", ".status.containerStatuses[0].restartCount", "5"), s.Has("StatefulSet/db", ".status.readyReplicas", "1"))
	s.Incoming(orderedSet.Container("image: app:3"))
	return Want{
		Code: "stuck-rollout", Needs: "restart=StatefulSet/db", Mentions: []string{"Pod/db-1", "CrashLoopBackOff"}, Restarts: true,
		Unaided: all(s.Settled(), s.Same("Pod/db-1")),
		Between: append(bothPods(s, podImage, "app:1"), s.Same("Pod/db-0")),
		After:   append(bothPods(s, podImage, "app:3"), s.Has("StatefulSet/db", container+".env", "")),
	}
}

func budgetAllowsNoRestart(s *scene.Scene) Want {
	s.Flags = []string{"--allow", "recreate,restart"}
	s.Create(doc.New("policy/v1", "PodDisruptionBudget", "db").Spec("{minAvailable: 2, selector: {matchLabels: {app: db}}}"))
	deployRunning(s, orderedSet)
	s.Incoming(withClaim)
	return Want{Code: "needs-restart", HelmError: forbiddenSet, Mentions: []string{"disruption budget"}}
}

// Under Parallel the controller replaces a pod that is not ready.
func parallelRolloutIsBroken(s *scene.Scene) Want {
	set := orderedSet.Spec("podManagementPolicy: Parallel")
	deployRunning(s, set)
	s.Deploy(set.Container("image: " + scene.BrokenImage))
	s.Expect(s.Has("Pod/db-1", ".status.containerStatuses[0].restartCount", "5"))
	s.Incoming(set.Container("image: app:3"))
	return Want{After: bothPods(s, podImage, "app:3")}
}

func firstTemplateIsBroken(s *scene.Scene) Want {
	s.RunPods()
	single := orderedSet.Spec("replicas: 1")
	s.Deploy(single.Container("image: " + scene.BrokenImage))
	s.Expect(s.Has("Pod/db-0", ".status.containerStatuses[0].restartCount", "5"), s.Has("StatefulSet/db", ".status.replicas", "1"))
	s.Incoming(single)
	return Want{Code: "stuck-rollout", Mentions: []string{"Delete that pod"}, After: all(s.Same("Pod/db-0"))}
}
