package admission_test

import (
	"testing"

	"github.com/unsnag/unsnag/job/internal/replay"
)

func TestWritesBesideTheChartsObjects(t *testing.T) {
	replay.Check(t,
		replay.Helm4("policy-keeps-a-dropped-object",
			replay.Blocked("rejected", "ConfigMap/dropped").Saying("refuses to delete", "kept by policy")),
		replay.Helm3("helm-overlooks-a-kept-object",
			replay.Warning("rejected", "ConfigMap/dropped").Saying("leaves the object behind")),
		replay.Helm3("policy-keeps-a-hook", replay.Blocked("hook-rejected", "Role/seed").Saying("refuses to delete")),
	)
}

func TestEarlierWriteChangesAVerdict(t *testing.T) {
	replay.Check(t,
		replay.Helm3("chart-raises-its-quota", replay.Unverified("Service/admin", "ResourceQuota/allowance")),
		replay.Helm3("chart-lowers-its-quota",
			replay.Blocked("quota", "ResourceQuota/allowance").At("spec.hard.services")),
		replay.Helm4("chart-widens-its-limit-range",
			replay.Unverified("PersistentVolumeClaim/files", "LimitRange/limits")),
		replay.Helm4("chart-narrows-its-limit-range",
			replay.Blocked("rejected", "PersistentVolumeClaim/files").At("spec.resources.requests.storage")),
		replay.Helm3("route-moves-to-a-later-ingress", replay.Unverified("Ingress/blog", "Ingress/site")),
		replay.Helm4("moved-route-has-another-fault", replay.Blocked("rejected", "Ingress/blog")),
		replay.Helm3("denial-names-a-new-role", replay.Blocked("rejected", "RoleBinding/reader")),
	)
}

func TestWrongOrder(t *testing.T) {
	replay.Check(t,
		replay.Helm4("ingress-is-renamed", replay.Blocked("wrong-order", "Ingress/new").
			At("spec.rules[0].host", "spec.rules[0].http.paths[0].path").Needs("recreate=Ingress/old").
			By("delete Ingress/old", "apply"),
			replay.Unverified("Ingress/new", "Ingress/old")),
	)
}

func TestWritesThatNoDryRunShows(t *testing.T) {
	replay.Check(t,
		replay.Helm4("policy-keeps-a-new-hook", replay.Unverified("ConfigMap/seed", "does not exist yet")),
		replay.Helm3("policy-keeps-others-than-a-new-hook"),
		replay.Helm4("namespace-gets-another-label"),
	)
}

func TestWhatLiesBehindARefusal(t *testing.T) {
	replay.Check(t,
		replay.Helm3("defaults-satisfy-a-policy", replay.Unverified("Pod/worker", "LimitRange/limits")),
		replay.Helm4("policy-wants-the-new-class", replay.Unverified("Pod/worker", "PriorityClass/$NS")),
	)
}
