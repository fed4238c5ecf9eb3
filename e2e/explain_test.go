package e2e_test

import (
	"strings"
	"testing"

	"github.com/unsnag/unsnag/e2e/internal/scene"
)

// Codes are a public interface: scripts give them to --skip.
const findingCodes = `pending-operation record-corrupt record-labels several-deployed history-order removed-api lost-storage other-storage
	record-too-large failed-leftovers duplicate-object ownership adopted-keep foreign-prune unknown-kind missing-crd stale-crd
	crd-stored-version crd-moved field-conflict leftover-sibling assigned-field immutable-field service-renamed force-replace
	rejected webhook-down quota terminating drift stale-field pruned-field replicas-reset foreign-keys data-loss resource-to-hook
	leftover-hook hook-rejected unverified interrupted-run still-needed overwritten-value changed-version created-ahead
	wrong-order webhook-not-ready repair-refused needed-earlier hook-in-use missing-reference pod-refused unschedulable
	no-endpoints server-warning render-fails hidden-default
	uninstall-leftovers records-elsewhere needs-restart stuck-rollout
	name-in-use never-ran unlisted-object ignored-keep skipped-object left-behind stranded-finalizer`

func TestExplainKnowsEveryCode(t *testing.T) {
	t.Parallel()
	s := scene.Single(t)
	s.Unsnag("explain").Exits(0).Mentions(strings.Fields(findingCodes)...)
	s.Unsnag("explain", "pending-operation").Exits(0).Mentions("another operation")
	s.Unsnag("explain", "pending-operaton").Exits(2).Mentions("did you mean pending-operation")
}
