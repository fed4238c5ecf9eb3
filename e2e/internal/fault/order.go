package fault

import (
	"encoding/json"

	admissionv1 "k8s.io/api/admission/v1"
	"k8s.io/client-go/util/cert"

	"github.com/unsnag/unsnag/e2e/internal/doc"
	"github.com/unsnag/unsnag/e2e/internal/scene"
)

// An earlier write changes the verdict on a later one.
var (
	causesBrought = []Fault{
		{Name: "chart-lowers-its-quota", Stage: chartLowersItsQuota, Only: helm3, Loopback: true},
		{Name: "chart-raises-its-quota-too-little", Stage: chartRaisesItsQuotaTooLittle, Only: helm4},
		{Name: "chart-narrows-its-limit-range", Stage: chartNarrowsItsLimitRange, Only: helm4, Loopback: true},
		{
			Name: "chart-tightens-pod-security", Stage: chartTightensPodSecurity,
			Only: helm3, Since: "1.23", Loopback: true,
		},
		{Name: "new-webhook-has-no-server-yet", Stage: newWebhookHasNoServerYet, Only: helm4, Loopback: true},
		{Name: "chart-replaces-the-ca", Stage: chartReplacesTheCA, Only: helm4, Loopback: true},
		{Name: "denial-names-a-new-role", Stage: denialNamesANewRole, Only: helm3, Since: sincePolicies},
		{Name: "moved-route-has-another-fault", Stage: movedRouteHasAnotherFault, Only: helm4, Loopback: true},
	}
	causesRemoved = []Fault{
		{Name: "chart-raises-its-quota", Stage: chartRaisesItsQuota, Only: helm3, Loopback: true},
		{Name: "chart-widens-its-limit-range", Stage: chartWidensItsLimitRange, Only: helm4, Loopback: true},
		{
			Name: "chart-relaxes-pod-security", Stage: chartRelaxesPodSecurity,
			Only: helm4, Since: "1.23", Loopback: true,
		},
		{Name: "chart-lets-its-webhook-fail-open", Stage: chartLetsItsWebhookFailOpen, Only: helm4, Loopback: true},
		{Name: "new-webhook-fails-open", Stage: newWebhookFailsOpen, Only: helm4},
		{Name: "chart-adds-a-ca", Stage: chartAddsACA, Only: helm4, Loopback: true},
		{
			Name: "policy-parameter-changes-first", Stage: policyParameterChangesFirst,
			Only: helm3, Since: sincePolicies, Loopback: true,
		},
		{Name: "route-moves-to-a-later-ingress", Stage: routeMovesToALaterIngress, Only: helm3, Loopback: true},
		{Name: "webhook-wants-a-new-secret", Stage: webhookWantsANewSecret, Only: helm4, Loopback: true},
	}
)

// oneServiceOf deploys a quota that its one Service fills, or does not.
func oneServiceOf(s *scene.Scene, most string) {
	s.Deploy(doc.Service("api")) // the quota's controller misses a Service that is created while it first counts
	s.Deploy(doc.Quota("allowance", "{services: "+most+"}"), doc.Service("api"))
	s.Expect(s.Has("ResourceQuota/allowance", ".status.used.services", "1"))
}

func chartRaisesItsQuota(s *scene.Scene) Want {
	oneServiceOf(s, "1")
	s.Expect(refuses(s, doc.Service("probe"), "exceeded quota"))
	s.Incoming(doc.Quota("allowance", "{services: 2}"), doc.Service("api"), doc.Service("admin"),
		pauseAfterLimits(s, admits(s, doc.Service("probe"))))
	return Want{After: all(s.Exists("Service/admin"))}
}

func chartRaisesItsQuotaTooLittle(s *scene.Scene) Want {
	oneServiceOf(s, "1")
	s.Expect(refuses(s, doc.Service("probe"), "exceeded quota"))
	s.Incoming(doc.Quota("allowance", "{services: 2}"), doc.Service("api"), doc.Service("admin"),
		doc.Service("metrics"))
	return hopeless(s, "quota", "exceeded quota", "2 more of services", "spec.hard.services")
}

func chartLowersItsQuota(s *scene.Scene) Want {
	oneServiceOf(s, "5")
	s.Incoming(doc.Quota("allowance", "{services: 1}"), doc.Service("api"), doc.Service("admin"),
		pauseAfterLimits(s, refuses(s, doc.Service("probe"), "exceeded quota")))
	return hopeless(s, "quota", "exceeded quota", "spec.hard.services")
}

func chartWidensItsLimitRange(s *scene.Scene) Want {
	s.Deploy(claimsUpTo("1Gi"))
	s.Expect(refuses(s, doc.Claim("probe", "2Gi"), "maximum storage"))
	s.Incoming(claimsUpTo("2Gi"), doc.Claim("files", "2Gi"), pauseAfterLimits(s, admits(s, doc.Claim("probe", "2Gi"))))
	return Want{After: all(s.Exists("PersistentVolumeClaim/files"))}
}

func chartNarrowsItsLimitRange(s *scene.Scene) Want {
	s.Deploy(claimsUpTo("2Gi"))
	s.Incoming(claimsUpTo("1Gi"), doc.Claim("files", "2Gi"),
		pauseAfterLimits(s, refuses(s, doc.Claim("probe", "2Gi"), "maximum storage")))
	return hopeless(s, "rejected", "maximum storage", "LimitRange/limits", "spec.resources.requests.storage")
}

var podOfJobs = doc.Pod("worker").Meta("namespace: $NS-jobs")

func chartRelaxesPodSecurity(s *scene.Scene) Want {
	s.Deploy(secondNamespace("restricted"))
	s.Expect(refuses(s, podOfJobs, "violates PodSecurity"))
	s.Incoming(secondNamespace("baseline"), podOfJobs, pauseAfterLimits(s, admits(s, podOfJobs)))
	return Want{After: all(s.History("superseded", "deployed"))}
}

func chartTightensPodSecurity(s *scene.Scene) Want {
	s.Deploy(secondNamespace("baseline"))
	s.Expect(admits(s, podOfJobs))
	s.Incoming(secondNamespace("restricted"), podOfJobs,
		pauseAfterLimits(s, refuses(s, podOfJobs, "violates PodSecurity")))
	return hopeless(s, "rejected", "violates PodSecurity", "Pod/worker", "allowPrivilegeEscalation")
}

// pauseAfterWebhooks is a pause that Helm 4 makes after the webhook configurations, and before a Gadget listed later.
func pauseAfterWebhooks(s *scene.Scene, until scene.Claim) doc.Doc {
	return pause(s, doc.Gadget("{}").Meta("name: pause"), "gadgets", until)
}

func newWebhookHasNoServerYet(s *scene.Scene) Want {
	s.Create(doc.GadgetCRD(gears))
	s.Deploy(red)
	s.Incoming(red, guardService, doc.Deployment("guard"), deadGuard,
		pauseAfterWebhooks(s, guardIsDown(s)), guarded(doc.Gadget("{}")))
	return hopeless(s, "webhook-not-ready", "failed calling webhook", guardName, "Gadget/main", "failurePolicy")
}

func newWebhookFailsOpen(s *scene.Scene) Want {
	s.Create(doc.GadgetCRD(gears))
	s.Deploy(red)
	s.Incoming(red, guardService, deadGuard.Webhook("failurePolicy: Ignore"), guarded(doc.Gadget("{}")))
	return Want{After: all(s.Exists(doc.GadgetRef))}
}

func chartLetsItsWebhookFailOpen(s *scene.Scene) Want {
	s.Create(doc.GadgetCRD(gears))
	s.Deploy(guardService, deadGuard)
	s.Expect(guardIsDown(s))
	s.Incoming(guardService, deadGuard.Webhook("failurePolicy: Ignore"),
		pauseAfterWebhooks(s, admits(s, guarded(doc.ConfigMap("probe", "{}")))), guarded(doc.Gadget("{}")))
	return Want{After: all(s.Exists(doc.GadgetRef))}
}

// liveGuard deploys a guard whose server admits all.
func liveGuard(s *scene.Scene) scene.Admission {
	server := s.ServeAdmission(func(*admissionv1.AdmissionRequest) string { return "" })
	s.Create(doc.GadgetCRD(gears))
	s.Deploy(guardWith(server.Client()))
	return server
}

// otherCA returns a certificate that has signed no webhook's.
func otherCA(s *scene.Scene) string {
	pem, _, err := cert.GenerateSelfSignedCertKey("other.unsnag.test", nil, nil)
	s.Must(err)
	return string(pem)
}

func chartReplacesTheCA(s *scene.Scene) Want {
	server := liveGuard(s)
	s.Incoming(guardWith(server.Client(otherCA(s))), pauseAfterWebhooks(s, guardIsDown(s)), guarded(doc.Gadget("{}")))
	return hopeless(s, "webhook-not-ready", "unknown authority", guardName, "clientConfig.caBundle")
}

func chartAddsACA(s *scene.Scene) Want {
	server := liveGuard(s)
	s.Incoming(guardWith(server.Client(otherCA(s), server.CA)), guarded(doc.Gadget("{}")))
	return Want{After: all(s.Exists(doc.GadgetRef))}
}

func allowing(name string) doc.Doc { return doc.ConfigMap("allowed", "{name: "+name+"}") }

// allowedServiceIs deploys the parameter of a policy, which names the one Service that may be created.
func allowedServiceIs(s *scene.Scene, name string) {
	s.Deploy(allowing(name))
	policy := doc.Policy("CREATE", "services", "object.metadata.name == params.data.name", "not this name")
	s.Create(policy[0].Spec("paramKind: {apiVersion: v1, kind: ConfigMap}"),
		policy[1].Spec("paramRef: {name: allowed, namespace: $NS, parameterNotFoundAction: Deny}"))
	s.Expect(refuses(s, doc.Service("admin"), "not this name"))
}

func policyParameterChangesFirst(s *scene.Scene) Want {
	allowedServiceIs(s, "api")
	s.Incoming(allowing("admin"), pauseAfterLimits(s, admits(s, doc.Service("admin"))), doc.Service("admin"))
	return Want{After: all(s.Exists("Service/admin"))}
}

func denialNamesANewRole(s *scene.Scene) Want {
	s.Deploy(red)
	s.Create(doc.Policy("CREATE", "rolebindings", "false", `role "reader" not found`)...)
	s.Expect(refuses(s, doc.RoleBinding("probe", "ClusterRole/view", "default"), "denied request"))
	s.Incoming(red, doc.Role("reader"), doc.RoleBinding("reader", "Role/reader", "default"))
	return hopeless(s, "rejected", "denied request", "RoleBinding/reader")
}

func routeMovesToALaterIngress(s *scene.Scene) Want {
	oneIngressPerRoute(s)
	s.Deploy(doc.Ingress("site", "api", shop, blog))
	s.Incoming(doc.Ingress("site", "api", shop), doc.Ingress("blog", "api", blog))
	return Want{After: all(leads(s, "blog", "blog", "api"))}
}

func movedRouteHasAnotherFault(s *scene.Scene) Want {
	routeMovesToALaterIngress(s)
	s.Incoming(doc.Ingress("site", "api", shop), doc.Ingress("blog", "api", blog).Annotate("snippet", "x"))
	return hopeless(s, "rejected", "snippets are off", "Ingress/blog")
}

func webhookWantsANewSecret(s *scene.Scene) Want {
	server := s.ServeAdmission(func(request *admissionv1.AdmissionRequest) string {
		var gadget struct{ Spec struct{ SecretName string } }
		if json.Unmarshal(request.Object.Raw, &gadget) != nil || s.Get("Secret/"+gadget.Spec.SecretName) == nil {
			return "there is no Secret " + gadget.Spec.SecretName
		}
		return ""
	})
	s.Create(doc.GadgetCRD("{secretName: {type: string}}"), guardWith(server.Client()))
	gadget := guarded(doc.Gadget("{secretName: login}"))
	s.Expect(refuses(s, gadget, "there is no Secret"))
	s.Deploy(red)
	s.Incoming(red, doc.Secret("login", "{}"), gadget)
	return Want{After: all(s.Exists(doc.GadgetRef))}
}
