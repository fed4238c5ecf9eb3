package fault

import (
	"github.com/unsnag/unsnag/e2e/internal/doc"
	"github.com/unsnag/unsnag/e2e/internal/scene"
)

// In these the upgrade succeeds, and After says what it destroys.
var losses = []Fault{
	{Name: "bound-claim-renamed", Stage: boundClaimRenamed},
	{Name: "namespace-dropped", Stage: namespaceDropped},
	{Name: "crd-with-instances-dropped", Stage: crdWithInstancesDropped},
	{Name: "crd-with-a-dead-converter-dropped", Stage: crdWithADeadConverterDropped},
	{Name: "workload-leaves-its-kept-claim", Stage: workloadLeavesItsKeptClaim},
	{Name: "statefulset-renamed", Stage: statefulSetRenamed},
	{Name: "statefulset-renamed-by-a-failed-upgrade", Stage: statefulSetRenamedByAFailedUpgrade},
	{Name: "claim-becomes-a-hook", Stage: claimBecomesAHook, SinceHelm: awaitsHookDeletes},
	{Name: "statefulset-renamed-with-only-a-later-claim-bound", Stage: statefulSetRenamedWithOnlyALaterClaimBound},
	{Name: "dropped-statefulset-deletes-a-reused-claim", Stage: droppedStatefulSetDeletesAReusedClaim, Since: "1.27"},
	{Name: "install-hook-claim-fires-again", Stage: installHookClaimFiresAgain, SinceHelm: awaitsHookDeletes},
	{Name: "owner-of-a-claim-dropped", Stage: ownerOfAClaimDropped, Only: helm4},
}

func loses(s *scene.Scene, ref string, kept scene.Claim) Want {
	s.Flags = []string{"--allow", "recreate,takeover,crds"}
	return Want{Code: "data-loss", Needs: "data-loss=" + ref, After: all(kept)}
}

// awaitsHookDeletes is the oldest Helm under test that waits for a hook's old object to go. Before it, the claim is
// lost all the same, and the upgrade fails too.
const awaitsHookDeletes = "3.14"

func boundClaimRenamed(s *scene.Scene) Want {
	s.Create(doc.Storage("1Gi")...)
	s.Deploy(doc.Claim("files", "1Gi"))
	awaitBound(s, "files")
	s.Incoming(doc.Claim("shop-files", "1Gi"))
	return loses(s, "PersistentVolumeClaim/files", s.Same("PersistentVolumeClaim/files"))
}

func namespaceDropped(s *scene.Scene) Want {
	s.Deploy(red, doc.New("v1", "Namespace", "$NS-jobs"))
	s.Incoming(blue)
	return loses(s, "Namespace/$NS-jobs", s.Same("Namespace/$NS-jobs"))
}

func crdWithInstancesDropped(s *scene.Scene) Want {
	s.Deploy(red, doc.GadgetCRD(gears))
	s.Create(doc.Gadget("{gears: 1}"))
	s.Incoming(blue)
	return loses(s, doc.GadgetCRDRef, s.Same(doc.GadgetCRDRef))
}

func crdWithADeadConverterDropped(s *scene.Scene) Want {
	s.Deploy(red, doc.GadgetCRD(gears, "v1alpha1", "v1").Spec(
		"conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: {service: {name: absent, namespace: $NS}}}}"))
	s.Create(doc.Gadget("{gears: 1}"))
	s.Incoming(blue)
	want := loses(s, doc.GadgetCRDRef, s.Same(doc.GadgetCRDRef))
	want.Mentions = []string{"Gadget/main"}
	return want
}

func workloadLeavesItsKeptClaim(s *scene.Scene) Want {
	mounting := func(claim string) doc.Doc {
		return api.Pod("volumes: [{name: files, persistentVolumeClaim: {claimName: " + claim + "}}]")
	}
	s.Create(doc.Storage("1Gi")...)
	s.Deploy(doc.Claim("files", "1Gi").Keep(), mounting("files"))
	awaitBound(s, "files")
	s.Incoming(doc.Claim("shop-files", "1Gi").Keep(), mounting("shop-files"))
	return loses(s, "PersistentVolumeClaim/files", s.Keeps("Deployment/api", ".spec.template.spec.volumes"))
}

func statefulSetRenamed(s *scene.Scene) Want {
	s.Create(doc.Storage("1Gi")...)
	s.Deploy(doc.StatefulSet("db").Claiming("data", "1Gi"))
	awaitBound(s, "data-db-0")
	s.Incoming(doc.StatefulSet("shop-db").Claiming("data", "1Gi"))
	return loses(s, "PersistentVolumeClaim/data-db-0", s.Same("StatefulSet/db"))
}

// Helm creates the successor, and fails before it deletes anything.
func statefulSetRenamedByAFailedUpgrade(s *scene.Scene) Want {
	successor := doc.StatefulSet("shop-db").Claiming("data", "1Gi")
	s.Create(doc.Storage("1Gi", "1Gi")...)
	s.Deploy(api, doc.StatefulSet("db").Claiming("data", "1Gi"))
	s.StartDeploy([]doc.Doc{api.Selecting("{app: storefront}"), successor}).Wait().Fails(immutable)
	awaitBound(s, "data-db-0", "data-shop-db-0")
	s.Incoming(api, successor)
	return loses(s, "PersistentVolumeClaim/data-db-0", s.Same("StatefulSet/db"))
}

func claimBecomesAHook(s *scene.Scene) Want {
	s.Create(doc.Storage("1Gi")...)
	s.Deploy(red, doc.Claim("files", "1Gi").Keep())
	awaitBound(s, "files")
	s.Incoming(blue, doc.Claim("files", "1Gi").Keep().Hook("post-upgrade"))
	return loses(s, "PersistentVolumeClaim/files", s.Same("PersistentVolumeClaim/files"))
}

func statefulSetRenamedWithOnlyALaterClaimBound(s *scene.Scene) Want {
	s.Create(append(doc.Storage("1Gi"), doc.Claim("data-db-1", "1Gi"))...)
	awaitBound(s, "data-db-1")
	s.Deploy(doc.StatefulSet("db").Spec("replicas: 2").Claiming("data", "1Gi"))
	s.Incoming(doc.StatefulSet("shop-db").Spec("replicas: 2").Claiming("data", "1Gi"))
	return loses(s, "PersistentVolumeClaim/data-db-1", s.Same("StatefulSet/db"))
}

func droppedStatefulSetDeletesAReusedClaim(s *scene.Scene) Want {
	s.Create(doc.Storage("1Gi")...)
	s.Deploy(doc.StatefulSet("db").Claiming("data", "1Gi").Spec("persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete}"))
	awaitBound(s, "data-db-0")
	s.Incoming(api.Pod("volumes: [{name: data, persistentVolumeClaim: {claimName: data-db-0}}]"))
	return loses(s, "PersistentVolumeClaim/data-db-0", s.Same("StatefulSet/db"))
}

func installHookClaimFiresAgain(s *scene.Scene) Want {
	s.Create(doc.Storage("1Gi")...)
	s.Deploy(red, doc.Claim("files", "1Gi").Hook("pre-install"))
	awaitBound(s, "files")
	s.Incoming(blue, doc.Claim("files", "1Gi").Hook("pre-install,pre-upgrade"))
	return loses(s, "PersistentVolumeClaim/files", s.Same("PersistentVolumeClaim/files"))
}

func ownerOfAClaimDropped(s *scene.Scene) Want {
	s.Create(doc.Storage("1Gi")...)
	s.Deploy(red, doc.Service("db"))
	s.Create(doc.Claim("files", "1Gi").Meta("ownerReferences: [{apiVersion: v1, kind: Service, name: db, uid: " + s.Field("Service/db", ".metadata.uid") + "}]"))
	awaitBound(s, "files")
	s.Incoming(blue)
	return loses(s, "PersistentVolumeClaim/files", s.Same("Service/db"))
}
