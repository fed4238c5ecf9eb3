package fault

import (
	"fmt"

	"github.com/unsnag/unsnag/e2e/internal/doc"
	"github.com/unsnag/unsnag/e2e/internal/scene"
)

// In these a deletion reaches further than the object that the chart drops.
var cascades = []Fault{
	{Name: "claim-two-owners-below-a-dropped-object", Stage: claimTwoOwnersBelowADroppedObject, Only: helm3},
	{Name: "cluster-wide-owner-of-a-claim-dropped", Stage: clusterWideOwnerOfAClaimDropped, Only: helm4},
	{Name: "resource-with-a-cascading-finalizer-dropped", Stage: resourceWithACascadingFinalizerDropped, Only: helm3},
	{Name: "statefulset-moves-to-another-namespace", Stage: statefulSetMovesToAnotherNamespace, Only: helm4},
	{Name: "scale-down-deletes-a-claim", Stage: scaleDownDeletesAClaim, Since: "1.27", Only: helm3},
}

var containedDeletions = []Fault{
	{Name: "one-of-two-owners-dropped", Stage: oneOfTwoOwnersDropped, Only: helm3},
	{Name: "scale-down-retains-its-claims", Stage: scaleDownRetainsItsClaims, Only: helm4},
}

// ownerReference returns one to a live object, as an item of ownerReferences.
func ownerReference(s *scene.Scene, ref string) string {
	owner := s.Get(ref)
	return fmt.Sprintf("{apiVersion: %s, kind: %s, name: %s, uid: %s}",
		owner.GetAPIVersion(), owner.GetKind(), owner.GetName(), owner.GetUID())
}

func dependentOf(s *scene.Scene, dependent doc.Doc, owners ...string) doc.Doc {
	references := ""
	for _, owner := range owners {
		references += ownerReference(s, owner) + ", "
	}
	return dependent.Meta("ownerReferences: [" + references + "]")
}

// boundFiles creates the bound claim files under those owners.
func boundFiles(s *scene.Scene, owners ...string) {
	s.Create(append(doc.Storage("1Gi"), dependentOf(s, doc.Claim("files", "1Gi"), owners...))...)
	awaitBound(s, "files")
}

func claimTwoOwnersBelowADroppedObject(s *scene.Scene) Want {
	s.Create(doc.GadgetCRD(gears))
	s.Deploy(red, doc.Gadget("{gears: 1}"))
	s.Create(dependentOf(s, doc.Service("db"), doc.GadgetRef))
	boundFiles(s, "Service/db")
	s.Incoming(blue)
	return loses(s, "PersistentVolumeClaim/files", s.Same(doc.GadgetRef))
}

func clusterWideOwnerOfAClaimDropped(s *scene.Scene) Want {
	s.Deploy(red, doc.New("rbac.authorization.k8s.io/v1", "ClusterRole", "$NS"))
	boundFiles(s, "ClusterRole/$NS")
	s.Incoming(blue)
	return loses(s, "PersistentVolumeClaim/files", s.Same("ClusterRole/$NS"))
}

func resourceWithACascadingFinalizerDropped(s *scene.Scene) Want {
	s.Create(doc.GadgetCRD(gears))
	s.Deploy(red, doc.Gadget("{gears: 1}").Meta("finalizers: [resources-finalizer.argocd.argoproj.io]"))
	s.Incoming(blue)
	return loses(s, "Gadget/main", s.Same(doc.GadgetRef))
}

func statefulSetMovesToAnotherNamespace(s *scene.Scene) Want {
	db := doc.StatefulSet("db").Claiming("data", "1Gi")
	s.Create(append(doc.Storage("1Gi"), doc.New("v1", "Namespace", "$NS-data"))...)
	s.Deploy(db)
	awaitBound(s, "data-db-0")
	s.Incoming(db.Meta("namespace: $NS-data"))
	return loses(s, "PersistentVolumeClaim/data-db-0", s.Same("StatefulSet/db"))
}

func scalingDown(s *scene.Scene, db doc.Doc) {
	db = db.Claiming("data", "1Gi")
	s.Create(doc.Storage("1Gi", "1Gi")...)
	s.Deploy(db.Spec("replicas: 2"))
	awaitBound(s, "data-db-0", "data-db-1")
	s.Incoming(db.Spec("replicas: 1"))
}

func scaleDownDeletesAClaim(s *scene.Scene) Want {
	scalingDown(s, doc.StatefulSet("db").Spec("persistentVolumeClaimRetentionPolicy: {whenScaled: Delete}"))
	return loses(s, "PersistentVolumeClaim/data-db-1", s.Has("StatefulSet/db", ".spec.replicas", "2"))
}

func scaleDownRetainsItsClaims(s *scene.Scene) Want {
	scalingDown(s, doc.StatefulSet("db"))
	return Want{After: all(s.Same("PersistentVolumeClaim/data-db-1"))}
}

func oneOfTwoOwnersDropped(s *scene.Scene) Want {
	s.Deploy(red, doc.Service("db"))
	boundFiles(s, "Service/db", "ConfigMap/settings")
	s.Incoming(blue)
	return Want{After: all(s.Gone("Service/db"), s.Same("PersistentVolumeClaim/files"))}
}
