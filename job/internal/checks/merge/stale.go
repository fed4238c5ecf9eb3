package merge

import (
	"context"
	"slices"

	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/owners"
	"github.com/unsnag/unsnag/job/internal/pick"
	"github.com/unsnag/unsnag/job/internal/remedy"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// StaleFields finds the fields that an earlier chart set, that this one drops, and that the upgrade would leave.
var StaleFields = &diagnose.Check{
	Name:   "stale-fields",
	Codes:  []*snag.Explanation{codeStaleField, codeFailedLeftovers},
	Phase:  diagnose.Objects,
	After:  []string{"drift"},
	Change: ofOutcome(staleFields),
}

var codeStaleField = &snag.Explanation{
	Code:  "stale-field",
	Title: "A field that the chart has dropped would stay",
	Symptoms: []string{
		"No error: a key removed from stringData, a removed serviceAccountName, or a field that Helm set " +
			"before Argo CD took over, is still there.",
	},
	Cause: "The server stores the field under another name than the chart used, or another manager owns it too, " +
		"so the deployer's removal misses it.",
	Repair: "unsnag adds the field to the stored manifest or to the deployer's managed fields, so that the " +
		"upgrade removes it. Running pods keep it until then.",
}

func staleFields(ctx context.Context, p *diagnose.Pass, o outcome) error {
	o, err := withoutDefaults(ctx, p, o)
	if err != nil || len(o.stale) == 0 {
		return err
	}
	variant, left, err := o.improve(ctx, p, remedy.Removals(p, o.Change, pathsOf(o.stale)), func(left flaws) bool {
		return len(left.stale) < len(o.stale) && left.noWorse(o.flaws)
	})
	if err != nil || variant == nil {
		return err
	}

	removed := pick.Where(o.stale, func(field suspect) bool {
		return !slices.ContainsFunc(pathsOf(left.stale), field.path.Within)
	})
	paths := pathsOf(removed)
	finding := diagnose.Finding{
		Code: codeStaleField, Object: o.Ref, Optional: true,
		Message: "An earlier revision set " + snag.Names(paths) +
			", which the chart lacks and the upgrade would leave in place.",
		Fields: diagnose.Differences(o.Live, o.Target, paths...),
		Repair: variant.Repair(p, o.Change, "have the upgrade remove what the chart has dropped"),
	}
	if slices.ContainsFunc(removed, func(field suspect) bool { return field.failed != nil }) {
		finding.Code = codeFailedLeftovers
	}
	// Flux, as an earlier deployer of the release, is no rival.
	controllers := pick.Where(owners.Controllers(o.Live, p.Deployer.Manager, paths...), func(manager string) bool {
		return manager != owners.HelmRelease.Manager
	})
	if len(controllers) > 0 {
		finding.Message += " It is also written by " + snag.List(controllers) + "."
		finding.Needs.Grant = snag.Takeover
	}
	p.Report(finding)
	return nil
}

// withoutDefaults clears the server's defaults of suspicion. A manifest that was rebuilt from live objects holds them,
// and no removal gets rid of them.
func withoutDefaults(ctx context.Context, p *diagnose.Pass, o outcome) (outcome, error) {
	rebuilt := func(field suspect) bool { return field.failed != nil && field.failed.Payload.Ours() }
	if !slices.ContainsFunc(o.stale, rebuilt) {
		return o, nil
	}
	fresh, err := p.Rehearser.AsNew(ctx, o.Change)
	if err != nil || fresh == nil {
		return o, err
	}
	charted := func(field suspect) bool { return !field.survives(fresh) }
	o.suspects, o.stale = pick.Where(o.suspects, charted), pick.Where(o.stale, charted)
	return o, nil
}

func pathsOf(suspects []suspect) []fields.Path {
	return pick.Map(suspects, func(field suspect) fields.Path { return field.path })
}
