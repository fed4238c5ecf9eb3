package pods_test

import (
	"testing"

	"github.com/unsnag/unsnag/job/internal/replay"
)

func TestNeededEarlier(t *testing.T) {
	mayFail := replay.Unverified("only when they run", "Pod/migrate")

	replay.Check(t,
		replay.Helm3("hook-needs-a-new-key",
			replay.Repairable("needed-earlier", "ConfigMap/settings").By("patch").Saying("the key size"), mayFail),
		replay.Helm4("hook-needs-a-later-hook",
			replay.Blocked("needed-earlier", "Pod/migrate").Advising("lower hook-weight"), mayFail),
		replay.Helm4("new-secret-is-only-an-install-hook",
			replay.Repairable("needed-earlier", "Secret/login").By("apply")),
	)
}

func TestPodsThatCannotRun(t *testing.T) {
	replay.Check(t,
		replay.Helm3("pods-lack-the-requests-of-a-quota",
			replay.Blocked("pod-refused", "Deployment/api").Saying("must specify")),
		replay.Helm3("surge-exceeds-a-quota", replay.Warning("pod-refused", "Deployment/api").Saying("exceeded quota")),
		replay.Helm4("pods-need-a-missing-account",
			replay.Warning("missing-reference", "Deployment/api").Saying("ServiceAccount/absent")),
		replay.Helm4("rollout-waits-for-its-own-claim",
			replay.Blocked("unschedulable", "Deployment/api").At("spec.strategy")),
		replay.Helm4("service-selects-nothing", replay.Warning("no-endpoints", "Service/api").At("spec.selector")),
		replay.Helm4("operator-may-bring-the-secret",
			replay.Unverified("Secret/login", "Gadget/main").About("Deployment/api")),

		replay.Helm3("pods-have-all-they-need"),
		replay.Helm4("recreate-fits-a-full-quota"),
		replay.Helm3("service-follows-its-pods"),
	)
}
