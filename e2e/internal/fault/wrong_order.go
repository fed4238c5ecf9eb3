package fault

import (
	"fmt"

	"github.com/unsnag/unsnag/e2e/internal/doc"
	"github.com/unsnag/unsnag/e2e/internal/scene"
)

// The upgrade removes too late what stands in its way.
var wrongOrders = []Fault{
	{Name: "ingress-is-renamed", Stage: ingressIsRenamed, Loopback: true},
	{Name: "route-moves-to-an-earlier-ingress", Stage: routeMovesToAnEarlierIngress, Loopback: true},
	{Name: "path-moves-to-a-new-ingress", Stage: pathMovesToANewIngress, Only: helm4, Loopback: true},
	{Name: "chart-drops-its-dead-webhook", Stage: chartDropsItsDeadWebhook, Only: helm3},
	{Name: "webhook-fails-open-too-late", Stage: webhookFailsOpenTooLate},
	{Name: "chart-drops-its-full-quota", Stage: chartDropsItsFullQuota, Only: helm4},
	{Name: "service-is-renamed-under-a-full-quota", Stage: serviceIsRenamedUnderAFullQuota},
	{Name: "node-port-moves-to-a-new-service", Stage: nodePortMovesToANewService},
	{Name: "node-port-moves-to-an-earlier-service", Stage: nodePortMovesToAnEarlierService},
}

// No order of the writes works.
var hopelessOrders = []Fault{
	{Name: "services-swap-their-node-ports", Stage: servicesSwapTheirNodePorts, Only: helm3},
}

// Its backend is renamed too, so the chart's Ingress would lead nowhere before Helm runs.
func ingressIsRenamed(s *scene.Scene) Want {
	oneIngressPerRoute(s)
	s.Deploy(doc.Ingress("old", "old-api", shop).Annotate("rewrite", "on"))
	s.Incoming(doc.Ingress("new", "new-api", shop))
	const rewrite = ".metadata.annotations.rewrite"
	return Want{
		Code: "wrong-order", Needs: "recreate=Ingress/old", HelmError: routeTaken,
		Between: all(leads(s, "new", "shop", "old-api"), s.Has("Ingress.networking.k8s.io/new", rewrite, "on")),
		After: all(leads(s, "new", "shop", "new-api"), s.Has("Ingress.networking.k8s.io/new", rewrite, ""),
			s.Gone("Ingress.networking.k8s.io/old")),
	}
}

func routeMovesToAnEarlierIngress(s *scene.Scene) Want {
	oneIngressPerRoute(s)
	s.Deploy(doc.Ingress("first", "api", shopAPI), doc.Ingress("second", "old-blog", blog))
	s.Incoming(doc.Ingress("first", "api", shopAPI, blog), doc.Ingress("second", "api", shop))
	return Want{
		Code: "wrong-order", Needs: "recreate=Ingress/second", HelmError: routeTaken,
		Between: all(leads(s, "first", "blog", "old-blog"), leads(s, "first", "shop", "api")),
		After:   all(leads(s, "first", "blog", "api"), leads(s, "second", "shop", "api")),
	}
}

func pathMovesToANewIngress(s *scene.Scene) Want {
	oneIngressPerRoute(s)
	s.Deploy(doc.Ingress("site", "web", shop, shopAPI))
	s.Incoming(doc.Ingress("api", "api", shopAPI), doc.Ingress("site", "web", shop))
	return Want{
		Code: "wrong-order", Needs: "recreate=Ingress/site", HelmError: routeTaken,
		Between: all(leads(s, "api", "shop", "web"), leads(s, "site", "shop", "web")),
		After:   all(leads(s, "api", "shop", "api"), leads(s, "site", "shop", "web")),
	}
}

const guardRef = "ValidatingWebhookConfiguration/$NS"

func chartDropsItsDeadWebhook(s *scene.Scene) Want {
	s.Deploy(guarded(red), guardService, deadGuard)
	s.Expect(guardIsDown(s))
	s.Incoming(guarded(blue))
	return Want{
		Code: "wrong-order", Needs: "recreate=" + guardRef, HelmError: "failed calling webhook",
		After: all(isBlue(s), s.Gone(guardRef)),
	}
}

func webhookFailsOpenTooLate(s *scene.Scene) Want {
	want := chartDropsItsDeadWebhook(s)
	s.Incoming(guarded(blue), guardService, deadGuard.Webhook("failurePolicy: Ignore"))
	want.Between = all(s.Has("ConfigMap/settings", ".data.colour", "red"))
	want.After = all(isBlue(s), s.Same(guardRef), scene.That("unsnag owns none of the webhook", func() bool {
		return s.Field(guardRef, `.metadata.managedFields[?(@.manager=="unsnag")].manager`) == "" || !s.Helm4()
	}))
	return want
}

func chartDropsItsFullQuota(s *scene.Scene) Want {
	oneServiceOf(s, "1")
	s.Expect(refuses(s, doc.Service("probe"), "exceeded quota"))
	s.Incoming(doc.Service("api"), doc.Service("admin"))
	return Want{
		Code: "wrong-order", Needs: "recreate=ResourceQuota/allowance", HelmError: "exceeded quota",
		After: all(s.Exists("Service/admin"), s.Gone("ResourceQuota/allowance")),
	}
}

func serviceIsRenamedUnderAFullQuota(s *scene.Scene) Want {
	oneServiceOf(s, "1")
	s.Expect(refuses(s, doc.Service("probe"), "exceeded quota"))
	s.Incoming(doc.Quota("allowance", "{services: 1}"), doc.Service("front"))
	return Want{
		Code: "wrong-order", Needs: "recreate=Service/api", HelmError: "exceeded quota",
		Between: all(s.Has("Service/front", ".spec.selector.app", "api")),
		After:   all(s.Has("Service/front", ".spec.selector.app", "front"), s.Gone("Service/api")),
	}
}

func hasNodePort(s *scene.Scene, service string, port int32) scene.Claim {
	return s.Has("Service/"+service, ".spec.ports[0].nodePort", fmt.Sprint(port))
}

func nodePortMovesToANewService(s *scene.Scene) Want {
	port := nextNodePort()
	s.Deploy(withNodePort(doc.Service("web"), port))
	s.Incoming(withNodePort(doc.Service("front"), port), doc.Service("web").Spec("ports: [{port: 80}]"))
	return Want{
		Code: "wrong-order", Needs: "recreate=Service/web", HelmError: "already allocated",
		Between: all(hasNodePort(s, "front", port), s.Has("Service/front", ".spec.selector.app", "web")),
		After: all(hasNodePort(s, "front", port), s.Has("Service/front", ".spec.selector.app", "front"),
			s.Has("Service/web", ".spec.type", "ClusterIP")),
	}
}

func nodePortMovesToAnEarlierService(s *scene.Scene) Want {
	port, other := nextNodePort(), nextNodePort()
	s.Deploy(doc.Service("front").Spec("ports: [{port: 80}]"), withNodePort(doc.Service("web"), port))
	s.Incoming(withNodePort(doc.Service("front"), port), withNodePort(doc.Service("web"), other))
	moved := all(hasNodePort(s, "front", port), hasNodePort(s, "web", other))
	return Want{
		Code: "wrong-order", Needs: "recreate=Service/web", HelmError: "already allocated",
		Mentions: []string{"leads to the pods of Service/front"}, Between: moved, After: moved,
	}
}

func servicesSwapTheirNodePorts(s *scene.Scene) Want {
	port, other := nextNodePort(), nextNodePort()
	s.Deploy(withNodePort(doc.Service("front"), other), withNodePort(doc.Service("web"), port))
	s.Incoming(withNodePort(doc.Service("front"), port), withNodePort(doc.Service("web"), other))
	return hopeless(s, "wrong-order", "already allocated", "because of Service/web")
}
