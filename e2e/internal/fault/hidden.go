package fault

import (
	"github.com/unsnag/unsnag/e2e/internal/doc"
	"github.com/unsnag/unsnag/e2e/internal/scene"
)

// The server's first objection is not the last word: a default cures it, or another lies behind it.
var (
	hiddenRefusals = []Fault{
		{
			Name: "defaults-do-not-satisfy-a-policy", Stage: defaultsDoNotSatisfyAPolicy,
			Only: helm4, Since: sincePolicies,
		},
		{Name: "invalid-pod-behind-a-new-class", Stage: invalidPodBehindANewClass, Only: helm3},
		{
			Name: "denial-behind-a-wider-limit", Stage: denialBehindAWiderLimit,
			Only: helm4, Since: sincePolicies, Loopback: true,
		},
	}
	curedRefusals = []Fault{
		{
			Name: "defaults-satisfy-a-policy", Stage: defaultsSatisfyAPolicy,
			Only: helm3, Since: sincePolicies, Loopback: true,
		},
		{
			Name: "policy-wants-the-new-class", Stage: policyWantsTheNewClass,
			Only: helm4, Since: sincePolicies, Loopback: true,
		},
	}
)

var worker = doc.Pod("worker")

// demand returns once a policy denies the creation of the sample, for which the expression does not hold.
func demand(s *scene.Scene, resource, expression string, sample doc.Doc) {
	s.Create(doc.Policy("CREATE", resource, expression, "not as demanded")...)
	s.Expect(refuses(s, sample, "not as demanded"))
}

func limitsByDefault(limits string) doc.Doc {
	return doc.New("v1", "LimitRange", "limits").Spec("limits: [{type: Container, default: " + limits + "}]")
}

func demandMemoryLimits(s *scene.Scene) {
	s.Deploy(red)
	const limited = "object.spec.containers.all(c, has(c.resources.limits) && 'memory' in c.resources.limits)"
	demand(s, "pods", limited, worker)
}

func defaultsSatisfyAPolicy(s *scene.Scene) Want {
	demandMemoryLimits(s)
	s.Incoming(limitsByDefault("{memory: 64Mi}"), pauseAfterLimits(s, admits(s, worker)), worker)
	return Want{After: all(s.Exists("Pod/worker"))}
}

func defaultsDoNotSatisfyAPolicy(s *scene.Scene) Want {
	demandMemoryLimits(s)
	s.Incoming(limitsByDefault("{cpu: 100m}"), worker)
	return hopeless(s, "rejected", "not as demanded", "Pod/worker")
}

var (
	urgent       = doc.New("scheduling.k8s.io/v1", "PriorityClass", "$NS").With("value: 10")
	urgentWorker = worker.Spec("priorityClassName: $NS")
)

func invalidPodBehindANewClass(s *scene.Scene) Want {
	s.Deploy(red)
	s.Incoming(red, urgent, urgentWorker.Spec("restartPolicy: Sometimes"))
	return hopeless(s, "rejected", "failed to create resource", "spec.restartPolicy")
}

// The pod that stands in for the chart's has no class, and is denied for that.
func policyWantsTheNewClass(s *scene.Scene) Want {
	s.Deploy(red)
	demand(s, "pods", "has(object.spec.priorityClassName)", worker)
	s.Incoming(urgent, pauseAfterLimits(s, admits(s, urgentWorker)), urgentWorker)
	return Want{After: all(s.Exists("Pod/worker"))}
}

func denialBehindAWiderLimit(s *scene.Scene) Want {
	s.Deploy(claimsUpTo("1Gi"))
	files := doc.Claim("files", "2Gi")
	s.Expect(refuses(s, files, "maximum storage"))
	demand(s, "persistentvolumeclaims", "object.metadata.name != 'files'", doc.Claim("files", "1Gi"))
	s.Incoming(claimsUpTo("2Gi"), files, pauseAfterLimits(s, admits(s, doc.Claim("probe", "2Gi"))))
	return hopeless(s, "rejected", "not as demanded", "PersistentVolumeClaim/files", "not as demanded")
}
