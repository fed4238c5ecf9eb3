package admission

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/unsnag/unsnag/job/internal/deployer"
	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/pick"
	"github.com/unsnag/unsnag/job/internal/record"
	"github.com/unsnag/unsnag/job/internal/rehearsal"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// Unverified tells what the rehearsal could not show.
var Unverified = &diagnose.Check{
	Name:  "unverified",
	Codes: []*snag.Explanation{diagnose.CodeUnverified},
	Phase: diagnose.Verdict,
	Run:   unverified,
}

func unverified(_ context.Context, p *diagnose.Pass) error {
	unjudged(p)
	changedVersions(p)
	newWebhooks(p)
	runningHooks(p)
	return nil
}

func unjudged(p *diagnose.Pass) {
	var reasons []string
	objects := map[string][]snag.Ref{}
	for _, c := range slices.Concat(p.Result.Changes, p.Result.Hooks) {
		if c.Unverified == "" {
			continue
		}
		if objects[c.Unverified] == nil {
			reasons = append(reasons, c.Unverified)
		}
		objects[c.Unverified] = append(objects[c.Unverified], c.Ref)
	}
	for _, reason := range reasons {
		message := fmt.Sprintf("The server could not judge %s: %s.", snag.Names(objects[reason]), reason)
		p.Report(diagnose.Unverified(snag.Ref{}, message))
	}
}

// changedVersions only tells, since a repair for a Helm of unknown version would write to healthy releases.
func changedVersions(p *diagnose.Pass) {
	var moved []snag.Ref
	for _, c := range p.Result.Changes {
		if c.ChangesVersion() {
			moved = append(moved, c.Ref)
		}
	}
	if len(moved) > 0 && p.Deployer.Prune.DeletesOnVersionChange() == deployer.Unknown {
		finding := diagnose.Unverified(snag.Ref{}, "Helm 4.0.0 to 4.1.0 delete an object whose apiVersion changes. "+
			"Mind which one upgrades "+snag.Names(moved)+".")
		finding.Remedy = "Give --helm-version, or put that helm on PATH."
		p.Report(finding)
	}
}

// newWebhooks names the objects that are applied after a webhook of the same upgrade, which no dry run has asked.
func newWebhooks(p *diagnose.Pass) {
	late := pick.Where(p.Result.Hooks, func(hook *rehearsal.Change) bool {
		return hook.Fires && hook.Hook.FiresOn(record.PostInstall, record.PostUpgrade)
	})
	for at, c := range p.Result.Changes {
		if c.Live != nil || !strings.HasSuffix(c.Ref.Kind, "WebhookConfiguration") {
			continue
		}
		watched := rehearsal.Watched{}
		for _, webhook := range fields.At("webhooks").Items(c.Target) {
			watched.Add(fields.At("rules").Items(webhook))
		}
		var guarded []snag.Ref
		for _, later := range slices.Concat(p.Result.Changes[at+1:], late) {
			if watched.Covers(later.Resource) {
				guarded = append(guarded, later.Ref)
			}
		}
		if len(guarded) > 0 {
			message := "It is new, and its server may be asked about " + snag.Names(guarded) + " before it is ready."
			p.Report(diagnose.Unverified(c.Ref, message))
		}
	}
}

func runningHooks(p *diagnose.Pass) {
	var running []snag.Ref
	for _, hook := range p.Result.Hooks {
		if hook.Fires && hook.Ref.Is(snag.Job, snag.Pod) {
			running = append(running, hook.Ref)
		}
	}
	if len(running) > 0 {
		p.Report(diagnose.Unverified(snag.Ref{}, "Whether these hooks succeed shows only when they run: "+snag.Names(running)+"."))
	}
}
