package fault

import (
	"github.com/unsnag/unsnag/e2e/internal/doc"
	"github.com/unsnag/unsnag/e2e/internal/scene"
)

// These are about what selects the pods of a recreated workload. e2e/node has them under traffic.
var (
	handovers = []Fault{
		{Name: "service-follows-a-changed-label", Stage: serviceFollowsAChangedLabel},
		{Name: "service-follows-a-renamed-label", Stage: serviceFollowsARenamedLabel, Only: helm3},
		{Name: "failed-upgrade-has-moved-the-service", Stage: failedUpgradeHasMovedTheService},
		{Name: "recreate-fits-a-quota-of-one", Stage: recreateFitsAQuotaOfOne, Only: helm4},
		{Name: "one-service-selects-two-workloads", Stage: oneServiceSelectsTwoWorkloads, Only: helm4},
		{Name: "outside-service-selects-a-changed-label", Stage: outsideServiceSelectsAChangedLabel, Only: helm3},
		{Name: "policies-select-a-changed-label", Stage: policiesSelectAChangedLabel, Since: "1.22"},
	}
	refusedHandovers = []Fault{
		{Name: "owned-service-selects-a-changed-label", Stage: ownedServiceSelectsAChangedLabel, Only: helm4},
		{Name: "immutable-configmap-is-in-use", Stage: immutableConfigMapIsInUse},
	}
)

const serviceSelector = ".spec.selector"

// serviceFor returns a Service that selects just these labels.
func serviceFor(name, labels string) doc.Doc {
	return doc.New("v1", "Service", name).Spec("{ports: [{port: 80}], selector: " + labels + "}")
}

func serviceFollowsAChangedLabel(s *scene.Scene) Want {
	old := api.Spec("replicas: 2")
	s.Deploy(old, serviceFor("api", "{app: api}"))
	s.Incoming(old.Selecting("{app: shop}").Container("image: app:2"), serviceFor("api", "{app: shop}"))
	moved := s.Has("Service/api", serviceSelector, `{"app":"shop"}`)
	return Want{
		Code: "immutable-field", Needs: "recreate=Deployment/api", HelmError: immutable,
		Between: all(s.SamePods(2), s.NoOrphans(), moved, s.Count("Pod", 2, "app=shop"), s.Count("ReplicaSet", 1)),
		After:   all(moved, s.Has("Deployment/api", doc.Image, "app:2")),

		RolledBack: all(moved, s.Has("Deployment/api", doc.Image, "app:1")),
	}
}

// The pods keep the old label. The Service moves all the same, or a rollback would point it away from the new pods.
func serviceFollowsARenamedLabel(s *scene.Scene) Want {
	s.Deploy(api, serviceFor("api", "{app: api}"))
	s.Incoming(api2.Selecting("{name: api}"), serviceFor("api", "{name: api}"))
	moved := s.Has("Service/api", serviceSelector, `{"name":"api"}`)
	return Want{
		Code: "immutable-field", Needs: "recreate=Deployment/api", HelmError: immutable,
		Between: all(s.SamePods(1), moved, s.Count("Pod", 1, "app=api,name=api")),
		After:   all(moved, s.Has("Deployment/api", ".spec.template.metadata.labels", `{"name":"api"}`)),

		RolledBack: all(moved),
	}
}

// This is how most people meet the fault. Helm has changed the Service before it failed on the Deployment.
func failedUpgradeHasMovedTheService(s *scene.Scene) Want {
	want := serviceFollowsAChangedLabel(s)
	s.Upgrade().Fails(immutable)
	return want
}

func recreateFitsAQuotaOfOne(s *scene.Scene) Want {
	want := reselect(s, "Deployment/api", 1, api, "{app: api, tier: front}")
	s.Create(doc.Quota("allowance", "{count/deployments.apps: '1'}"))
	s.Expect(s.Has("ResourceQuota/allowance", ".status.used", `{"count/deployments.apps":"1"}`))
	return want
}

// One of the Services picks a single pod, by a label that no template has.
func oneServiceSelectsTwoWorkloads(s *scene.Scene) Want {
	chart := func(app string) []doc.Doc {
		return []doc.Doc{
			api.Selecting("{part: api, app: " + app + "}"), doc.StatefulSet("db").Selecting("{part: db, app: " + app + "}"),
			serviceFor("all", "{app: "+app+"}"), serviceFor("first", "{statefulset.kubernetes.io/pod-name: db-0, app: "+app+"}"),
		}
	}
	s.Flags = []string{"--allow", "recreate=StatefulSet/db"}
	s.Deploy(chart("old")...)
	s.Incoming(chart("new")...)
	handedOver := all(s.SamePods(2), s.NoOrphans(), s.Count("Pod", 2, "app=new"),
		s.Has("Service/all", serviceSelector, `{"app":"new"}`), s.Has("Service/first", ".spec.selector.app", "new"))
	return Want{
		Code: "immutable-field", Needs: "recreate=Deployment/api", HelmError: immutable, Mentions: []string{"together with"},
		Between: handedOver, After: handedOver,
	}
}

func outsideServiceSelectsAChangedLabel(s *scene.Scene) Want {
	s.Create(serviceFor("theirs", "{app: api}"), serviceFor("unrelated", "{app: other}"))
	want := reselect(s, "Deployment/api", 1, api, "{app: shop}")
	want.Mentions = []string{"Service/theirs is not the release's"}
	want.Between = append(want.Between,
		s.Has("Service/theirs", serviceSelector, `{"app":"shop"}`), s.Keeps("Service/unrelated", serviceSelector))
	return want
}

func ownedServiceSelectsAChangedLabel(s *scene.Scene) Want {
	s.Flags = []string{"--allow", "all"}
	s.Create(red)
	owner := "{apiVersion: v1, kind: ConfigMap, name: settings, uid: " + s.Field("ConfigMap/settings", ".metadata.uid") + "}"
	s.Create(serviceFor("theirs", "{app: api}").Meta("ownerReferences: [" + owner + "]"))
	s.Deploy(api)
	s.Incoming(api.Selecting("{app: shop}"))
	return Want{Code: "immutable-field", HelmError: immutable, Mentions: []string{"Service/theirs", "has an owner"}}
}

func policiesSelectAChangedLabel(s *scene.Scene) Want {
	policy := func(name, app string) doc.Doc {
		pods := "podSelector: {matchLabels: {app: " + app + "}}"
		return doc.New("networking.k8s.io/v1", "NetworkPolicy", name).Spec("{" + pods + ", ingress: [{from: [{" + pods + "}]}]}")
	}
	chart := func(app string) []doc.Doc {
		budget := doc.New("policy/v1", "PodDisruptionBudget", "api").Spec("{maxUnavailable: 1, selector: {matchLabels: {app: " + app + "}}}")
		return []doc.Doc{api.Selecting("{app: " + app + "}"), policy("api", app), budget}
	}
	s.Create(policy("theirs", "api"))
	s.Deploy(chart("api")...)
	s.Incoming(chart("shop")...)
	selecting := func(selector string) []scene.Claim {
		return all(s.Has("NetworkPolicy/api", ".spec.podSelector", selector), s.Has("PodDisruptionBudget/api", ".spec.selector", selector),
			s.Has("NetworkPolicy/api", ".spec.ingress[0].from[0].podSelector", selector), s.Keeps("NetworkPolicy/theirs", ".spec"))
	}
	return Want{
		Code: "immutable-field", Needs: "recreate=Deployment/api", HelmError: immutable,
		Mentions: []string{"NetworkPolicy/theirs stops selecting"},
		Between:  selecting(`{"matchExpressions":[{"key":"app","operator":"In","values":["api","shop"]}]}`),
		After:    selecting(`{"matchLabels":{"app":"shop"}}`),
	}
}

func immutableConfigMapIsInUse(s *scene.Scene) Want {
	s.Flags = []string{"--allow", "all"}
	s.RunPods()
	reader := api.Container("envFrom: [{configMapRef: {name: settings}}]")
	s.Deploy(red.With("immutable: true"), reader)
	s.Expect(s.Has("Deployment/api", ".status.readyReplicas", "1"))
	s.Incoming(blue.With("immutable: true"), reader)
	return Want{Code: "immutable-field", HelmError: immutable, Mentions: []string{"in use by Pod/api-", "new name"}}
}
