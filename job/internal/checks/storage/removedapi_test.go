package storage_test

import (
	"testing"

	"github.com/unsnag/unsnag/job/internal/replay"
)

func TestRemovedAPI(t *testing.T) {
	rewritten := func(record, version string, objects ...string) replay.Finding {
		return replay.Repairable("removed-api", record).At(objects...).By("patch").Saying(version)
	}

	replay.Check(t,
		replay.Both("deployment-without-a-selector", rewritten("Secret/shop.v1", "apps/v1beta1", "Deployment/api")),
		replay.Helm3("beta-ingress", rewritten("Secret/shop.v1", "extensions/v1beta1", "Ingress/api")),
		// The policy is there twice: in the manifest, and as a hook.
		replay.Helm4("apis-removed-in-1.25", rewritten("Secret/shop.v1", "policy/v1beta1",
			"PodSecurityPolicy/$NS", "PodDisruptionBudget/api", "CronJob/nightly", "PodSecurityPolicy/$NS")),
		replay.Helm4("removed-api-behind-a-failed-revision",
			rewritten("Secret/shop.v1", "extensions/v1beta1", "NetworkPolicy/fence"),
			rewritten("Secret/shop.v2", "extensions/v1beta1", "NetworkPolicy/fence")),
		replay.Helm3("crd-version-no-longer-served", rewritten("Secret/shop.v1", "$NS.test/v1alpha1", "Gadget/main")),
		replay.Helm4("crd-deleted", rewritten("Secret/shop.v1", "$NS.test/v1", "Gadget/main")),
		replay.Helm3("ingress-changes-its-group",
			replay.Repairable("changed-group", "Ingress/api").
				By("patch Secret/shop.v1").Saying("networking.k8s.io/v1")),
	)
}
