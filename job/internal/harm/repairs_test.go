package harm_test

import (
	"context"
	"slices"
	"testing"

	"github.com/unsnag/unsnag/job"
	"github.com/unsnag/unsnag/job/internal/checks"
	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/deployer/helm"
	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/plan"
	"github.com/unsnag/unsnag/job/internal/record"
	"github.com/unsnag/unsnag/job/internal/rehearsal"
	"github.com/unsnag/unsnag/job/internal/replay"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/source"
	"github.com/unsnag/unsnag/job/internal/world"
)

func TestTidyingThatWouldLoseSomethingIsLeftOut(t *testing.T) {
	replay.Check(t,
		replay.Helm3("failed-leftover-owns-a-claim", replay.Warning("failed-leftovers", "Service/db").Saying(files)),
		replay.Helm3("failed-leftover-owns-a-secret", replay.Warning("failed-leftovers", "Service/vault").Saying("only copy")),
		replay.Helm4("failed-leftover-is-a-secret", replay.Warning("failed-leftovers", "Secret/login").Saying("only copy")),
		replay.Helm3("failed-leftover-is-looked-up", replay.Warning("failed-leftovers", "ConfigMap/identity").Saying("lookup")),
		replay.Helm3("resource-is-filled-in-behind-a-placeholder",
			replay.Warning("drift", "Gadget/main").At("spec.label").Saying("placeholder")),
		replay.Helm4("person-keeps-an-adopted-object", replay.Warning("adopted-keep", "Service/db").Saying("to be kept")),
	)
}

// reckless is a check that harm has never heard of. Its repair deletes ConfigMap/settings.
func reckless(optional bool) *diagnose.Check {
	code := &snag.Explanation{Code: "reckless"}
	return &diagnose.Check{
		Name: "reckless", Codes: []*snag.Explanation{code}, Phase: diagnose.Objects,
		Change: func(_ context.Context, p *diagnose.Pass, c *rehearsal.Change) error {
			if c.Live != nil && c.Ref.Is(snag.ConfigMap) {
				made := snag.RepairBy("delete it", snag.Step{Op: snag.OpDelete, Object: c.Ref, Before: c.Live})
				p.Report(diagnose.Finding{Code: code, Object: c.Ref, Message: "It is in the way.", Repair: made, Optional: optional})
			}
			return nil
		},
	}
}

// planWith returns a command that plans a Helm 3 upgrade with a further check.
func planWith(t *testing.T, extra *diagnose.Check) func(context.Context, job.Config) *job.Report {
	t.Helper()
	must := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	return func(ctx context.Context, config job.Config) *job.Report {
		client, err := cluster.Connect(config.Cluster)
		must(err)
		input := plan.Input{Checks: append(slices.Clip(checks.Upgrade), extra)}
		input.Release = snag.Release{Name: config.Release, Namespace: config.Namespace, StorageNamespace: config.Namespace}
		input.Deployer, input.Flags = helm.V3(), config.Helm
		input.CreatedAhead = func() ([]snag.Ref, error) { return nil, nil }
		input.Driver, err = record.Driver("")
		must(err)
		command := source.Command{Major: 3}
		input.Incoming, err = source.Load(ctx, command, config.Chart, config.Values, config.PostRender)
		must(err)
		made, err := plan.Make(ctx, world.New(ctx, client.Reader), input)
		must(err)
		return &job.Report{Namespace: config.Namespace, Findings: made.Findings}
	}
}

// The chart drops one of a claim's two owners, which is healthy. The repair would delete the other.
func TestABadRepairThatNoCheckKnowsIsStopped(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		optional bool
		want     []replay.Finding
	}{
		"tidying": {true, []replay.Finding{replay.Warning("reckless", "ConfigMap/settings").Saying(files)}},
		"needed": {false, []replay.Finding{
			replay.Repairable("reckless", "ConfigMap/settings").By("delete"),
			lost(files, "owner reference"),
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			staged := replay.Stage(t, "one-of-two-owners-dropped", job.Helm3)
			staged.Do(planWith(t, reckless(c.optional))).Finds(c.want...).StoresNothing()
		})
	}
}
