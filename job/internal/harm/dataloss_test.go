package harm_test

import (
	"testing"

	"github.com/unsnag/unsnag/job/internal/replay"
)

const (
	files = "PersistentVolumeClaim/files"
	first = "PersistentVolumeClaim/data-db-0"
	crd   = "CustomResourceDefinition/gadgets.$NS.test"
	keep  = "helm.sh/resource-policy=keep"
)

// lost has no repair. The stagings give every other kind of consent, and only data-loss clears it.
func lost(object, remedy string) replay.Finding {
	return replay.Blocked("data-loss", object).Needs("data-loss="+object).Advising(remedy, "--allow data-loss="+object)
}

func TestDeletedData(t *testing.T) {
	replay.Check(t,
		replay.Both("bound-claim-renamed", lost(files, keep).Saying("bound volume")),
		replay.Helm3("namespace-dropped", lost("Namespace/$NS-jobs", keep)),
		replay.Helm4("crd-with-instances-dropped", lost(crd, keep).Saying("Gadget/main")),
		replay.Helm3("crd-with-a-dead-converter-dropped", lost(crd, keep).Saying("Gadget/main")),
		replay.Helm4("claim-becomes-a-hook", lost(files, "ordinary object").Saying("becomes a hook")),
		replay.Helm3("install-hook-claim-fires-again", lost(files, "ordinary object").Saying("is a hook")),

		replay.Both("unused-claim-and-crd-dropped"),
	)
}

func TestDataDeletedWithItsOwner(t *testing.T) {
	replay.Check(t,
		replay.Helm4("owner-of-a-claim-dropped", lost(files, "owner reference").Saying("Service/db")),
		replay.Helm3("dropped-statefulset-deletes-a-reused-claim", lost(first, "Retain").Saying("retention policy")),
		replay.Helm3("claim-two-owners-below-a-dropped-object", lost(files, "owner reference").Saying("Gadget/main")),
		replay.Helm4("cluster-wide-owner-of-a-claim-dropped", lost(files, "owner reference").Saying("ClusterRole")),
		replay.Helm3("resource-with-a-cascading-finalizer-dropped", lost("Gadget/main", keep).Saying("finalizer")),
		replay.Helm3("scale-down-deletes-a-claim", lost("PersistentVolumeClaim/data-db-1", "Retain")),

		replay.Helm3("one-of-two-owners-dropped"),
		replay.Helm4("scale-down-retains-its-claims"),
	)
}

func TestAbandonedData(t *testing.T) {
	const remedy = "existing claim"

	replay.Check(t,
		replay.Helm3("workload-leaves-its-kept-claim", lost(files, remedy).Saying("empty claim shop-files")),
		replay.Both("statefulset-renamed", lost(first, remedy).Saying("empty claim data-shop-db-0")),
		replay.Helm4("statefulset-renamed-by-a-failed-upgrade", lost(first, remedy).Saying("a failed upgrade")),
		replay.Helm4("statefulset-moves-to-another-namespace", lost(first, remedy).Saying("empty claim")),
		replay.Helm3("statefulset-renamed-with-only-a-later-claim-bound",
			lost("PersistentVolumeClaim/data-db-1", remedy).Saying("StatefulSet/shop-db")),

		// The StatefulSet's template gives way to the very claim that it made.
		replay.Helm3("claim-template-becomes-an-existing-claim",
			replay.Blocked("immutable-field", "StatefulSet/db").At("spec.volumeClaimTemplates").
				Needs("recreate=StatefulSet/db").Saying("name revision 2").
				By("delete", "create", "await-owner Pod/", replay.Rebase, "create Secret/shop.v3", "patch Secret/shop.v2")),
	)
}
