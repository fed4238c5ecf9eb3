package admission_test

import (
	"testing"

	"github.com/unsnag/unsnag/job/internal/replay"
)

func rejected(object string, fields ...string) replay.Finding {
	return replay.Blocked("rejected", object).At(fields...).Advising("Change the chart")
}

func TestRejectedObject(t *testing.T) {
	replay.Check(t,
		replay.Helm3("invalid-objects-beside-a-repairable-fault",
			rejected("Secret/login", "data[tls.crt]", "data[tls.key]").Saying("doc-1.yaml"),
			rejected("Deployment/api", "spec.template.spec.containers[0].name").Saying("doc-2.yaml"),
			rejected("Service/api", "spec.sessionAffinity").Saying("doc-3.yaml"),
			replay.Repairable("ownership", "ConfigMap/settings").By("patch")),
		// The field is immutable too, and recreating the object would not help.
		replay.Both("invalid-replacement", rejected("StatefulSet/db", "spec.podManagementPolicy")),
		replay.Helm3("node-port-of-a-stranger",
			rejected("Service/api", "spec.ports[0].nodePort").Saying("already allocated")),
		replay.Helm4("duplicate-env-name-under-apply",
			rejected("Deployment/api").Saying("LEVEL").Advising("duplicate list entries", "--server-side=false")),

		// The server refuses these dry runs only because the upgrade has not yet created what they need.
		replay.Both("objects-that-need-each-other",
			replay.Unverified("ConfigMap/settings", "Namespace/$NS-jobs"),
			replay.Unverified("Pod/worker", "ServiceAccount/runner")),
	)
}

// One case only: unsnag gives a webhook three seconds to come back, also in a replay.
func TestWebhookDown(t *testing.T) {
	replay.Check(t,
		replay.Helm4("webhook-without-endpoints", replay.Blocked("webhook-down", "ConfigMap/settings").
			Saying("policy.unsnag.test").Advising("Bring the webhook back")),
	)
}

func TestQuota(t *testing.T) {
	exceeded := func(object string, words ...string) replay.Finding {
		return replay.Blocked("quota", object).Saying(words...).Advising("Raise the quota")
	}
	const quota = "ResourceQuota/allowance"

	replay.Check(t,
		replay.Helm4("new-objects-together-exceed-a-quota", exceeded(quota, "2 more of services")),
		replay.Helm3("new-services-together-exceed-the-node-ports", exceeded(quota, "2 more of services.nodeports")),
		replay.Helm4("quota-has-no-room-for-the-record", exceeded("Secret/shop.v2", "allowance")),
		replay.Helm3("quota-has-no-room-for-the-journal", exceeded(quota, "journal", "2 more of secrets"),
			replay.Repairable("ownership", "ConfigMap/settings").By("patch")),
	)
}

func TestTerminating(t *testing.T) {
	doomed := func(object string) replay.Finding {
		return replay.Blocked("terminating", object).At("metadata.namespace").Advising("create the namespace again")
	}

	replay.Check(t,
		replay.Helm3("namespace-is-terminating", doomed("ConfigMap/settings"), doomed("Secret/shop.v1")),
		replay.Helm4("object-is-terminating", replay.Waiting("terminating", "PersistentVolumeClaim/files").
			Saying("unsnag.test/hold").Advising("Let the deletion end")),
	)
}
