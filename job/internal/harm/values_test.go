package harm_test

import (
	"testing"

	"github.com/unsnag/unsnag/job/internal/replay"
)

// Generated values differ in every request, so only the end-to-end tests have those.
func TestValuesThatExistOnlyInTheCluster(t *testing.T) {
	replay.Check(t,
		replay.Helm3("placeholder-returns", lost("Secret/keys", "lookup").At("data.signing").Saying("placeholder")),
		replay.Helm3("rotated-password-is-put-back", lost("Secret/login", "give it to the chart").At("data.password")),
		replay.Helm3("injected-ca-blanked",
			replay.Warning("overwritten-value", "ValidatingWebhookConfiguration/$NS").At("webhooks*caBundle")),

		replay.Helm4("database-password-changed-on-purpose"),
	)
}
