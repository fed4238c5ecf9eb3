package fault

import (
	"github.com/unsnag/unsnag/e2e/internal/doc"
	"github.com/unsnag/unsnag/e2e/internal/scene"
)

// In these the chart drops what something else still needs.
var needed = []Fault{
	{Name: "secret-dropped-and-still-read", Stage: secretDroppedAndStillRead},
	{Name: "claim-dropped-and-still-mounted", Stage: claimDroppedAndStillMounted},
	{Name: "account-dropped-under-a-neighbour", Stage: accountDroppedUnderANeighbour, Only: helm3},
	{Name: "configmap-dropped-under-old-pods", Stage: configMapDroppedUnderOldPods, Only: helm4},
	{Name: "owner-of-a-secret-in-use-dropped", Stage: ownerOfASecretInUseDropped, Only: helm4},
	{Name: "workload-that-owns-a-secret-in-use-dropped", Stage: workloadThatOwnsASecretInUseDropped, Only: helm3},
	{Name: "namespace-dropped-around-the-charts-objects", Stage: namespaceDroppedAroundTheChartsObjects, Only: helm3},
}

var unneeded = []Fault{
	{Name: "configmap-renamed-with-its-reader", Stage: configMapRenamedWithItsReader},
	{Name: "optional-secret-dropped", Stage: optionalSecretDropped, Only: helm4},
}

const readsLogin = "env: [{name: PASSWORD, valueFrom: {secretKeyRef: {name: login, key: password}}}]"

var login = doc.Secret("login", "{password: only-copy-of-it}")

func mountingConfigMap(workload doc.Doc, name string) doc.Doc {
	return workload.Pod("volumes: [{name: settings, configMap: {name: " + name + "}}]")
}

func keeps(s *scene.Scene, ref, user string) Want {
	return Want{Code: "still-needed", Mentions: []string{user}, After: all(s.Same(ref))}
}

func secretDroppedAndStillRead(s *scene.Scene) Want {
	s.Deploy(login, api.Container(readsLogin))
	s.Incoming(api2.Container(readsLogin))
	return keeps(s, "Secret/login", "Deployment/api")
}

func claimDroppedAndStillMounted(s *scene.Scene) Want {
	mounting := api.Pod("volumes: [{name: files, persistentVolumeClaim: {claimName: files}}]")
	s.Create(doc.Storage("1Gi")...)
	s.Deploy(doc.Claim("files", "1Gi"), mounting)
	awaitBound(s, "files")
	s.Incoming(mounting)
	return keeps(s, "PersistentVolumeClaim/files", "Deployment/api")
}

func accountDroppedUnderANeighbour(s *scene.Scene) Want {
	s.Deploy(red, doc.New("v1", "ServiceAccount", "worker"))
	s.Create(doc.Deployment("neighbour").Pod("serviceAccountName: worker"))
	s.Incoming(blue)
	return keeps(s, "ServiceAccount/worker", "Deployment/neighbour")
}

// With OnDelete the upgrade replaces no pod.
func configMapDroppedUnderOldPods(s *scene.Scene) Want {
	db := doc.StatefulSet("db").Spec("updateStrategy: {type: OnDelete}")
	s.Deploy(red, mountingConfigMap(db, "settings"))
	s.Incoming(doc.ConfigMap("settings-2", "{}"), mountingConfigMap(db, "settings-2"))
	return keeps(s, "ConfigMap/settings", "StatefulSet/db")
}

func ownerOfASecretInUseDropped(s *scene.Scene) Want {
	s.Deploy(doc.Service("vault"), api.Container(readsLogin))
	s.Create(dependentOf(s, login, "Service/vault"))
	s.Incoming(api.Container(readsLogin))
	return keeps(s, "Service/vault", "Secret/login")
}

func workloadThatOwnsASecretInUseDropped(s *scene.Scene) Want {
	s.Deploy(doc.Deployment("issuer"), api.Container(readsLogin))
	s.Create(dependentOf(s, login, "Deployment/issuer"))
	s.Incoming(api.Container(readsLogin))
	want := keeps(s, "Secret/login", "Deployment/api")
	// The collector takes a moment, so the proof is that the Secret has no owner left to go with.
	want.After = append(want.After, s.Gone("Deployment/issuer"), s.Has("Secret/login", ".metadata.ownerReferences", ""))
	return want
}

func namespaceDroppedAroundTheChartsObjects(s *scene.Scene) Want {
	inside := red.Meta("namespace: $NS-jobs")
	s.Deploy(doc.New("v1", "Namespace", "$NS-jobs"), inside)
	s.Incoming(inside)
	return keeps(s, "Namespace/$NS-jobs", "ConfigMap/settings")
}

func configMapRenamedWithItsReader(s *scene.Scene) Want {
	s.Deploy(red, login, mountingConfigMap(api, "settings"))
	s.Expect(s.Count("Pod", 1))
	s.Incoming(doc.ConfigMap("settings-2", "{}"), mountingConfigMap(api, "settings-2"))
	return Want{After: all(s.Gone("ConfigMap/settings"), s.Gone("Secret/login"))}
}

func optionalSecretDropped(s *scene.Scene) Want {
	tolerant := api.Container("envFrom: [{secretRef: {name: login, optional: true}}]")
	s.Deploy(login, tolerant)
	s.Incoming(tolerant)
	return Want{After: all(s.Gone("Secret/login"))}
}
