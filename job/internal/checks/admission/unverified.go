package admission

import (
	"cmp"
	"context"
	"fmt"

	"github.com/unsnag/unsnag/job/internal/deployer"
	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/remedy"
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
	awaitedKinds(p)
	changedVersions(p)
	runningHooks(p)
	return nil
}

func unjudged(p *diagnose.Pass) {
	var byReason grouped
	for _, c := range p.Result.Timeline.Distinct() {
		if c.Unverified != "" {
			byReason.add(c.Unverified, c.Ref)
		}
	}
	for _, reason := range byReason.texts {
		message := fmt.Sprintf("The server could not judge %s: %s.", snag.Names(byReason.objects[reason]), reason)
		p.Report(diagnose.Unverified(snag.Ref{}, message))
	}
}

func awaitedKinds(p *diagnose.Pass) {
	var refs []snag.Ref
	for _, c := range p.Result.Awaited {
		refs = append(refs, c.Ref)
	}
	if len(refs) > 0 {
		message := "The server could not judge " + snag.Names(refs) + ": it does not serve their kinds yet."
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
	if len(moved) > 0 && p.Deployer.Prune.OnVersionChange.Is(deployer.Unknown) {
		finding := diagnose.Unverified(snag.Ref{}, "Helm 4.0.0 to 4.1.0 delete an object whose apiVersion changes. "+
			"Mind which one upgrades "+snag.Names(moved)+".")
		finding.Remedy = remedy.NameTheHelm(p)
		p.Report(finding)
	}
}

func runningHooks(p *diagnose.Pass) {
	var running []snag.Ref
	for _, hook := range p.Result.Hooks {
		if hook.Fires && hook.Ref.Is(snag.Job, snag.Pod) {
			named := hook.Ref
			named.Name = cmp.Or(named.Name, hook.Target.GetGenerateName())
			running = append(running, named)
		}
	}
	if len(running) > 0 {
		message := "Whether these hooks succeed shows only when they run: " + snag.Names(running) + "."
		p.Report(diagnose.Unverified(snag.Ref{}, message))
	}
}
