package fault

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unsnag/unsnag/e2e/internal/doc"
	"github.com/unsnag/unsnag/e2e/internal/scene"
)

// The stagings of this file are the guards that the faults of order share.

// sincePolicies is the first Kubernetes with ValidatingAdmissionPolicy v1.
const sincePolicies = "1.30"

var (
	onlyAsk         = metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}
	onlyAskToDelete = metav1.DeleteOptions{DryRun: []string{metav1.DryRunAll}}
)

// admits claims that the API server would create the object.
func admits(s *scene.Scene, d doc.Doc) scene.Claim {
	return func() error { return s.TryCreate(d, onlyAsk) }
}

// pause returns an object of the chart whose write takes until the claim holds. Helm races the server's caches, and
// this decides the race without anything that unsnag could see.
func pause(s *scene.Scene, d doc.Doc, resource string, until scene.Claim) doc.Doc {
	var asked atomic.Bool
	server := s.ServeAdmission(func(request *admissionv1.AdmissionRequest) string {
		asked.Store(true)
		for deadline := time.Now().Add(25 * time.Second); !*request.DryRun && time.Now().Before(deadline); {
			if until() == nil {
				break
			}
			time.Sleep(50 * time.Millisecond)
		}
		return ""
	})
	s.Create(doc.Webhook("Mutating", "pause.unsnag.test", server.Client(), resource).Meta("name: $NS-pause").
		Webhook("{timeoutSeconds: 30, objectSelector: {matchLabels: {pause: 'yes'}}}"))
	d = d.Meta("labels: {pause: 'yes'}")
	s.Expect(admits(s, d), scene.That("the pause is in place", asked.Load))
	return d
}

// pauseAfterLimits is a pause that comes after quotas, limit ranges and namespaces, and before claims and workloads.
func pauseAfterLimits(s *scene.Scene, until scene.Claim) doc.Doc {
	return pause(s, doc.ConfigMap("pause", "{}"), "configmaps", until)
}

// forbidDeleting returns once a policy keeps the objects of a core or apps resource from being deleted.
func forbidDeleting(s *scene.Scene, resource, sample string) {
	s.Create(doc.Policy("DELETE", resource, "false", "kept by policy")...)
	s.Expect(scene.That("the policy is in force", func() bool {
		err := s.TryDelete(sample, onlyAskToDelete)
		return err != nil && strings.Contains(err.Error(), "kept by policy")
	}))
}

// Routes of the Ingresses.
var (
	shop    = doc.Route{Host: "shop", Path: "/"}
	shopAPI = doc.Route{Host: "shop", Path: "/api"}
	blog    = doc.Route{Host: "blog", Path: "/"}
)

const routeTaken = "is already defined"

// oneIngressPerRoute sets up a webhook that denies a host and path which another Ingress has, as ingress controllers'
// do. It also denies an Ingress with the annotation snippet.
func oneIngressPerRoute(s *scene.Scene) {
	server := s.ServeAdmission(func(request *admissionv1.AdmissionRequest) string {
		var asking networkingv1.Ingress
		others, err := s.Client.NetworkingV1().Ingresses(s.Namespace).List(s.T.Context(), metav1.ListOptions{})
		if err != nil || json.Unmarshal(request.Object.Raw, &asking) != nil {
			return "no answer"
		}
		for _, other := range others.Items {
			for _, route := range routesOf(other) {
				if other.Name != asking.Name && slices.Contains(routesOf(asking), route) {
					return fmt.Sprintf("%s %s in %s", route, routeTaken, other.Name)
				}
			}
		}
		if asking.Annotations["snippet"] != "" {
			return "snippets are off"
		}
		return ""
	})
	s.Create(doc.Webhook("Validating", "routes.unsnag.test", server.Client(), "ingresses"))
	s.Expect(refuses(s, doc.Ingress("probe", "api", blog).Annotate("snippet", "x"), "snippets are off"))
}

func routesOf(ingress networkingv1.Ingress) (routes []string) {
	for _, rule := range ingress.Spec.Rules {
		if rule.HTTP == nil {
			continue
		}
		for _, path := range rule.HTTP.Paths {
			routes = append(routes, rule.Host+path.Path)
		}
	}
	return routes
}

// leads claims that an Ingress sends a host's paths to these Services.
func leads(s *scene.Scene, ingress, host, services string) scene.Claim {
	path := fmt.Sprintf(`.spec.rules[?(@.host=="%s.unsnag.test")].http.paths[*].backend.service.name`, host)
	return s.Has("Ingress.networking.k8s.io/"+ingress, path, services)
}

const guardName = "guard.unsnag.test"

var (
	// deadGuard has no server, and is asked about what has the label of guarded.
	deadGuard = guardWith("{service: {name: guard, namespace: $NS}}")
	// guardService has no pods.
	guardService = doc.Service("guard").Spec("ports: [{port: 443}]")
)

func guardWith(client string) doc.Doc {
	return doc.Webhook("Validating", guardName, client, "configmaps, gadgets").
		Webhook("objectSelector: {matchLabels: {guarded: 'yes'}}")
}

func guarded(d doc.Doc) doc.Doc { return d.Meta("labels: {guarded: 'yes'}") }

// guardIsDown claims that the server calls the guard, and gets no answer.
func guardIsDown(s *scene.Scene) scene.Claim {
	return refuses(s, guarded(doc.ConfigMap("probe", "{}")), "failed calling webhook")
}

// secondNamespace is a Namespace of the chart that enforces a Pod Security standard.
func secondNamespace(level string) doc.Doc {
	return doc.New("v1", "Namespace", "$NS-jobs").Meta("labels: {pod-security.kubernetes.io/enforce: " + level + "}")
}

func claimsUpTo(size string) doc.Doc {
	return doc.New("v1", "LimitRange", "limits").
		Spec("limits: [{type: PersistentVolumeClaim, max: {storage: " + size + "}}]")
}
