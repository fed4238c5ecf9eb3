package fault

import (
	"strings"

	"github.com/unsnag/unsnag/e2e/internal/doc"
	"github.com/unsnag/unsnag/e2e/internal/scene"
)

// A write meets a guard in a way that no dry run has.
var (
	certainMeetings = []Fault{
		{Name: "namespace-opts-into-a-dead-webhook", Stage: namespaceOptsIntoADeadWebhook, Only: helm3, Loopback: true},
		{Name: "new-webhook-guards-a-hooks-delete", Stage: newWebhookGuardsAHooksDelete, Only: helm3, Loopback: true},
		{Name: "ca-is-replaced-before-a-late-hook", Stage: caIsReplacedBeforeALateHook, Only: helm3, Loopback: true},
		{Name: "late-hook-loses-its-class", Stage: lateHookLosesItsClass, Only: helm4, Loopback: true},
		{
			Name: "late-hook-loses-a-parameter", Stage: lateHookLosesAParameter,
			Only: helm4, Since: sincePolicies, Loopback: true,
		},
	}
	openMeetings = []Fault{
		{Name: "policy-keeps-a-new-hook", Stage: policyKeepsANewHook, Only: helm4, Since: sincePolicies},
		{
			Name: "policy-freezes-the-first-record", Stage: policyFreezesTheFirstRecord,
			Only: helm3, Since: sincePolicies,
		},
		{Name: "new-ingresses-share-a-host", Stage: newIngressesShareAHost, Only: helm3, Loopback: true},
		{Name: "ca-is-replaced-with-its-secret", Stage: caIsReplacedWithItsSecret, Only: helm4, Loopback: true},
		{
			Name: "namespace-opts-into-a-policy", Stage: namespaceOptsIntoAPolicy,
			Only: helm4, Since: sincePolicies, Loopback: true,
		},
	}
	harmlessMeetings = []Fault{
		{Name: "namespace-gets-another-label", Stage: namespaceGetsAnotherLabel, Only: helm4},
		{
			Name: "policy-keeps-others-than-a-new-hook", Stage: policyKeepsOthersThanANewHook,
			Only: helm3, Since: sincePolicies,
		},
	}
)

const optedIn = "namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: $NS-jobs, guarded: 'yes'}}"

var (
	jobs          = doc.New("v1", "Namespace", "$NS-jobs")
	serviceOfJobs = doc.Service("queue").Meta("namespace: $NS-jobs")
	deadOptIn     = doc.Webhook("Validating", guardName, "{service: {name: guard, namespace: $NS}}", "services").
			Webhook(optedIn)
)

// optIn has the chart's namespace gain the label under which a new Service is refused with that text.
func optIn(s *scene.Scene, text string, guards ...doc.Doc) {
	s.Deploy(jobs)
	s.Create(guards...)
	s.Incoming(guarded(jobs), pauseAfterLimits(s, refuses(s, serviceOfJobs, text)), serviceOfJobs)
}

func namespaceOptsIntoADeadWebhook(s *scene.Scene) Want {
	optIn(s, "failed calling webhook", deadOptIn)
	return hopeless(s, "webhook-down", "failed calling webhook", guardName, "Service/queue", "other labels")
}

func namespaceOptsIntoAPolicy(s *scene.Scene) Want {
	policy := doc.Policy("CREATE", "services", "false", "no Services here")
	optIn(s, "no Services here", policy[0].Spec("matchConstraints: {"+optedIn+"}"), policy[1])
	return Want{HelmError: "no Services here", Mentions: []string{"Service/queue", "other labels"}}
}

func namespaceGetsAnotherLabel(s *scene.Scene) Want {
	s.Deploy(jobs)
	s.Create(deadOptIn)
	s.Incoming(jobs.Meta("labels: {team: shop}"), serviceOfJobs)
	return Want{After: all(s.History("superseded", "deployed"))}
}

// fleeting is a hook that is never there between two operations.
var fleeting = doc.ConfigMap("seed", "{}").Hook("post-upgrade", "hook-succeeded")

func policyKeepsANewHook(s *scene.Scene) Want {
	s.Deploy(red)
	forbidDeleting(s, "configmaps", "ConfigMap/settings")
	s.Incoming(blue, fleeting)
	return Want{HelmError: "kept by policy", Mentions: []string{"ConfigMap/seed", "deletes what does not exist yet"}}
}

func policyKeepsOthersThanANewHook(s *scene.Scene) Want {
	s.Deploy(red, doc.Role("reader"))
	forbidDeleting(s, "roles", "Role/reader")
	s.Incoming(blue, doc.Role("reader"), fleeting)
	return Want{After: all(isBlue(s))}
}

func policyFreezesTheFirstRecord(s *scene.Scene) Want {
	s.Create(doc.Secret("probe", "{}"))
	s.Create(doc.Policy("UPDATE", "secrets", "false", "frozen by policy")...)
	s.Expect(scene.That("the policy is in force", func() bool {
		err := s.TryPatch("probe", "Secret/probe", "metadata: {labels: {probed: 'yes'}}")
		return err != nil && strings.Contains(err.Error(), "frozen by policy")
	}))
	s.Incoming(red)
	return Want{Mentions: []string{"updates a record"}, Unaided: all(s.History("pending-install"))}
}

func newIngressesShareAHost(s *scene.Scene) Want {
	oneIngressPerRoute(s)
	s.Deploy(red)
	s.Incoming(red, doc.Ingress("first", "api", shop), doc.Ingress("second", "api", shop))
	return Want{HelmError: routeTaken, Mentions: []string{"Ingress/second", "Ingress/first takes the same host"}}
}

// pauseBeforeLateHooks is a pause that comes after the prunes, and before any other late hook.
func pauseBeforeLateHooks(s *scene.Scene, until scene.Claim) doc.Doc {
	first := doc.New("v1", "ServiceAccount", "pause").Hook("post-upgrade").Annotate("helm.sh/hook-weight", "-1")
	return pause(s, first, "serviceaccounts", until)
}

func newWebhookGuardsAHooksDelete(s *scene.Scene) Want {
	s.Deploy(red)
	s.Create(guarded(doc.ConfigMap("probe", "{}")))
	onDelete := deadGuard.Webhook("rules: [{operations: [DELETE], apiGroups: [''], apiVersions: [v1], " +
		"resources: [configmaps]}]")
	inForce := scene.That("the webhook is in force", func() bool {
		return s.TryDelete("ConfigMap/probe", onlyAskToDelete) != nil
	})
	s.Incoming(red, guardService, onDelete, pauseBeforeLateHooks(s, inForce), guarded(fleeting))
	return hopeless(s, "webhook-not-ready", "failed calling webhook", guardName, "ConfigMap/seed")
}

// replaceTheCA has the chart give its webhook a CA that has not signed the server's certificate.
func replaceTheCA(s *scene.Scene, beside ...doc.Doc) {
	server := liveGuard(s)
	s.Incoming(append(beside, guardWith(server.Client(otherCA(s))), pauseBeforeLateHooks(s, guardIsDown(s)),
		guarded(fleeting))...)
}

func caIsReplacedBeforeALateHook(s *scene.Scene) Want {
	replaceTheCA(s, doc.Secret("login", "{user: shop}"))
	return hopeless(s, "webhook-not-ready", "unknown authority", guardName, "clientConfig.caBundle")
}

// A real server might load the new certificate in time.
func caIsReplacedWithItsSecret(s *scene.Scene) Want {
	replaceTheCA(s, doc.Secret("guard", "{tls.crt: '-----BEGIN CERTIFICATE-----'}"))
	return Want{HelmError: "unknown authority", Mentions: []string{"replaces the caBundle", "ConfigMap/seed"}}
}

func lateHookLosesItsClass(s *scene.Scene) Want {
	s.Deploy(red, urgent)
	s.Expect(admits(s, urgentWorker))
	s.Incoming(red, pauseBeforeLateHooks(s, refuses(s, urgentWorker, "no PriorityClass")),
		urgentWorker.Hook("post-upgrade"))
	return hopeless(s, "hook-rejected", "no PriorityClass", "Pod/worker", "deletes first")
}

func lateHookLosesAParameter(s *scene.Scene) Want {
	allowedServiceIs(s, "api")
	late := doc.Service("api")
	s.Incoming(red, pauseBeforeLateHooks(s, refuses(s, late, "no params found")), late.Hook("post-upgrade"))
	return hopeless(s, "hook-rejected", "no params found", "Service/api", "ConfigMap/allowed")
}
