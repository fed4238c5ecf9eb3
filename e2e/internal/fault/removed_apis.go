package fault

import (
	"github.com/unsnag/unsnag/e2e/internal/doc"
	"github.com/unsnag/unsnag/e2e/internal/scene"
)

var removedAPIs = []Fault{
	{Name: "deployment-without-a-selector", Stage: deploymentWithoutASelector},
	{Name: "apis-removed-in-1.25", Stage: apisRemovedIn125, Since: "1.25"},
	{Name: "beta-ingress", Stage: betaIngress, Since: "1.22"},
	{Name: "removed-api-behind-a-failed-revision", Stage: removedAPIBehindAFailedRevision},
	{Name: "crd-version-no-longer-served", Stage: crdVersionNoLongerServed},
	{Name: "crd-version-retired-by-hand", Stage: crdVersionRetiredByHand, Only: helm4},
	{Name: "crd-deleted", Stage: crdDeleted},
	{Name: "ingress-changes-its-group", Stage: ingressChangesItsGroup, Only: helm3, On: "1.21.2"},
	{Name: "empty-cluster-ip", Stage: emptyClusterIP, Only: helm3, On: "1.21.2"},
}

const noMatches = "no matches for kind"

func deploymentWithoutASelector(s *scene.Scene) Want {
	s.Deploy(api)
	s.SetManifest(1, api.With("apiVersion: apps/v1beta1").Spec("selector: null"))
	s.Incoming(api2)
	return Want{
		Code: "removed-api", HelmError: noMatches,
		Between:    all(s.SamePods(1)),
		After:      all(s.Same("Deployment/api"), s.Has("Deployment/api", doc.Image, "app:2")),
		RollbackTo: 1, RolledBack: all(s.Has("Deployment/api", doc.Image, "app:1")),
	}
}

func apisRemovedIn125(s *scene.Scene) Want {
	budget := doc.New("policy/v1", "PodDisruptionBudget", "api").Spec("{maxUnavailable: 1, selector: {matchLabels: {app: api}}}")
	nightly := doc.New("batch/v1", "CronJob", "nightly").
		Spec("{schedule: '@yearly', jobTemplate: {spec: {template: {spec: {restartPolicy: Never, containers: [{name: app, image: 'app:1'}]}}}}}")
	policy := doc.New("policy/v1beta1", "PodSecurityPolicy", "$NS")
	s.Deploy(budget, nightly)
	s.SetManifest(1, policy, budget.With("apiVersion: policy/v1beta1"), nightly.With("apiVersion: batch/v1beta1"))
	s.EditRecord(1, func(r scene.Record) {
		r["hooks"] = []map[string]any{{
			"name": s.Namespace, "kind": "PodSecurityPolicy", "path": "shop/templates/hook.yaml",
			"events": []string{"pre-rollback"}, "manifest": s.Expand(string(policy.Hook("pre-rollback"))),
		}}
	})
	s.Incoming(budget.Spec("maxUnavailable: 2"))
	return Want{
		Code: "removed-api", HelmError: noMatches, RollbackTo: 1,
		After: all(s.Same("PodDisruptionBudget/api"), s.Has("PodDisruptionBudget/api", ".spec.maxUnavailable", "2"), s.Gone("CronJob/nightly")),
	}
}

func betaIngress(s *scene.Scene) Want {
	const backend = "{service: {name: api, port: {name: http}}}"
	routes := doc.New("networking.k8s.io/v1", "Ingress", "api").
		Spec("rules: [{http: {paths: [{path: /v1, pathType: ImplementationSpecific, backend: " + backend + "}]}}]")
	s.Deploy(routes.Spec("defaultBackend: " + backend))
	s.SetManifest(1, doc.New("extensions/v1beta1", "Ingress", "api").
		Spec("{backend: {serviceName: api, servicePort: http}, rules: [{http: {paths: [{path: /v1, backend: {serviceName: api, servicePort: http}}]}}]}"))
	s.Incoming(routes)
	return Want{
		Code: "removed-api", HelmError: noMatches,
		After:      all(s.Same("Ingress/api"), s.Has("Ingress/api", ".spec.defaultBackend", "")),
		RollbackTo: 1, RolledBack: all(s.Has("Ingress/api", ".spec.defaultBackend.service.port.name", "http")),
	}
}

func removedAPIBehindAFailedRevision(s *scene.Scene) Want {
	fence := doc.New("networking.k8s.io/v1", "NetworkPolicy", "fence").Spec("podSelector: {}")
	s.Deploy(red, fence)
	s.SetManifest(1, red, fence.With("apiVersion: extensions/v1beta1"))
	s.CopyRecord(1, 2, "failed")
	s.Incoming(blue, fence)
	return Want{Code: "removed-api", HelmError: noMatches, After: all(isBlue(s), s.Same("NetworkPolicy/fence"))}
}

func crdVersionNoLongerServed(s *scene.Scene) Want {
	s.Create(doc.GadgetCRD(gears, "v1alpha1", "v1"))
	s.Deploy(doc.Gadget("{gears: 1, label: old}").With("apiVersion: $NS.test/v1alpha1"))
	s.Edit(doc.GadgetCRDRef, "[{op: replace, path: /spec/versions/0/served, value: false}]")
	s.Expect(s.Unserved("$NS.test/v1alpha1"))
	s.Incoming(doc.Gadget("{gears: 2}"))
	return Want{Code: "removed-api", HelmError: noMatches, After: all(s.Same(doc.GadgetRef), s.Has(doc.GadgetRef, ".spec", `{"gears":2}`))}
}

func crdDeleted(s *scene.Scene) Want {
	s.Create(doc.GadgetCRD(gears))
	s.Deploy(red, doc.Gadget("{gears: 1}"))
	s.Delete(doc.GadgetCRDRef)
	s.Expect(s.Unserved("$NS.test/v1"))
	s.Incoming(blue)
	return Want{Code: "removed-api", HelmError: noMatches, After: all(isBlue(s))}
}

// Both groups serve the one object, so Helm updates it under the new name and then deletes it under the old.
func ingressChangesItsGroup(s *scene.Scene) Want {
	const ref = "Ingress.networking.k8s.io/api"
	s.Deploy(doc.New("extensions/v1beta1", "Ingress", "api").Spec("{backend: {serviceName: api, servicePort: 80}, rules: [{host: old.test}]}"))
	s.Incoming(doc.New("networking.k8s.io/v1", "Ingress", "api").Spec("rules: [{host: new.test}]"))
	return Want{
		Code: "changed-group", After: all(s.Same(ref), s.Has(ref, ".spec", `{"rules":[{"host":"new.test"}]}`)),
		RollbackTo: 1, RolledBack: all(s.Same(ref), s.Has(ref, ".spec.defaultBackend.service.name", "api")),
	}
}

func emptyClusterIP(s *scene.Scene) Want {
	public := doc.Service("api").Spec("type: NodePort")
	s.Deploy(public.Spec("clusterIP: ''"))
	s.Incoming(public.Spec("sessionAffinity: ClientIP"))
	return Want{
		Code: "assigned-field", HelmError: "spec.clusterIP",
		After: all(s.Keeps("Service/api", ".spec.clusterIP"), s.Keeps("Service/api", ".spec.ports[0].nodePort"),
			s.Has("Service/api", ".spec.sessionAffinity", "ClientIP")),
	}
}

func crdVersionRetiredByHand(s *scene.Scene) Want {
	s.Create(doc.GadgetCRD(gears, "v1alpha1", "v1"))
	s.Deploy(doc.Gadget("{gears: 1}").With("apiVersion: $NS.test/v1alpha1"))
	s.Apply("kubectl", doc.GadgetCRD(gears, "v1"))
	s.Expect(s.Unserved("$NS.test/v1alpha1"))
	s.Incoming(doc.Gadget("{gears: 2}"))
	return Want{Code: "retired-version", HelmError: noMatches, After: all(s.Same(doc.GadgetRef), s.Has(doc.GadgetRef, ".spec.gears", "2"))}
}
