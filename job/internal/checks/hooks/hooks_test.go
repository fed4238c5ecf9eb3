package hooks_test

import (
	"testing"

	"github.com/unsnag/unsnag/job/internal/replay"
)

func TestLeftoverHook(t *testing.T) {
	leftover := func(object string) replay.Finding { return replay.Repairable("leftover-hook", object).By("delete") }
	mayFail := replay.Unverified("only when they run", "Job/migrate")

	replay.Check(t,
		replay.Helm3("hook-left-by-a-success", leftover("ServiceAccount/runner").Saying("already exists")),
		replay.Both("hook-job-left-by-a-failure", leftover("Job/migrate").Saying("run it again"), mayFail),
		replay.Helm4("hook-left-by-a-client-side-apply", leftover("ConfigMap/settings")),

		// These hooks are still there too, and their policy has Helm delete them first.
		replay.Both("hooks-that-need-each-other", mayFail),
	)
}

func TestResourceBecomesAHook(t *testing.T) {
	spared := replay.Repairable("resource-to-hook", "Role/migrate").By(replay.Rebase).Saying("out of the baseline")

	replay.Check(t,
		replay.Both("resource-becomes-a-hook", spared),
		replay.Helm3("absent-resource-becomes-a-hook", spared),
		replay.Helm4("kept-resource-becomes-a-hook", spared),

		replay.Both("resources-become-passing-hooks"),
		replay.Helm3("resource-becomes-a-late-hook"),
	)
}

func TestHookThatCannotBeCreated(t *testing.T) {
	rejected := func(object string) replay.Finding {
		return replay.Blocked("hook-rejected", object).Advising("Change the chart")
	}

	replay.Check(t,
		replay.Both("invalid-hook",
			rejected("Job/notify").At("spec.template.spec.restartPolicy").Saying("doc-1.yaml")),
		replay.Helm4("hook-has-only-a-generated-name", rejected("Role/").At("metadata.name")),
		replay.Helm3("hook-is-rendered-twice", replay.Blocked("duplicate-object", "Role/seed").
			Saying("doc-1.yaml", "doc-2.yaml").Advising("before-hook-creation")),
	)
}
