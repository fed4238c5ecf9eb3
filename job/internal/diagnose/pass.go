package diagnose

import (
	"context"
	"time"

	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/manifest"
	"github.com/unsnag/unsnag/job/internal/record"
	"github.com/unsnag/unsnag/job/internal/rehearsal"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/world"
)

// Facts are what is known of the upgrade. The planner keeps them up to date, and checks only read them.
type Facts struct {
	*rehearsal.Upgrade

	// World is the cluster with the repairs so far. Read what the deployer itself does not need with Peek or Browse.
	World  *world.World
	Parser *manifest.Parser
	Store  *record.Store
	// History has the repairs so far. Found is the history without any.
	History, Found *record.History

	// Rehearser and Result are set from Groundwork on. First is the earliest result, before any object was repaired.
	Rehearser     *rehearsal.Rehearser
	Result, First *rehearsal.Result
	// Planned are the findings whose repairs lie over the world.
	Planned []snag.Finding
	// Repairs returns those repairs, and the ones that store their baseline edits.
	Repairs func() []*snag.Repair
	// Removals are the objects that the deployer deletes before it starts on the chart.
	Removals []Removal
	// Vetoes are what the judge of harm has ruled on earlier attempts at this plan.
	Vetoes []*Veto

	// StaleAfter is the silence after which an operation counts as dead.
	StaleAfter time.Duration
	// KnownDead reports whether the process that left a record pending is known to have ended.
	KnownDead func(ctx context.Context, pending *record.Record) (bool, error)
	// CreatedAhead returns the objects that earlier runs set out to create ahead of the deployer.
	CreatedAhead func() ([]snag.Ref, error)
}

// Removal is an object that the deployer deletes apart from its pruning.
type Removal struct {
	Live fields.Object
	// By names the cause, as the subject of a sentence. Remedy says how to avoid it.
	By, Remedy string
}

// Pass is all that one run of a check gets.
type Pass struct {
	*Facts

	driver *Driver
	report func(Finding)
}

// Report takes a finding. Its repair lies over the world when the call returns.
func (p *Pass) Report(finding Finding) { p.report(finding) }

// Granted reports whether the user has consented, for a check whose search depends on that. To make a repair depend
// on consent, set the finding's Needs instead.
func (p *Pass) Granted(grant snag.Grant, ref snag.Ref) bool {
	return p.driver.granted(Consent{Grant: grant}, ref)
}

// Skipped reports whether the user wants a fault left alone, for a check whose one repair mends several objects.
func (p *Pass) Skipped(code *snag.Explanation, ref snag.Ref) bool {
	return p.driver.Skips.Covers(code.Code, ref)
}

// Withheld reports whether a finding of this round has dealt with the object. The driver asks that before it calls a
// check for one.
func (p *Pass) Withheld(key snag.Key) bool { return p.driver.round.withheld[key] }

// Unexplained reports whether the server has refused the write, and no finding has said why.
func (p *Pass) Unexplained(change *rehearsal.Change) bool { return p.driver.round.unexplained(change) }

// Remove notes that the deployer deletes an object before it starts on the chart, and lays that over the world.
func (p *Pass) Remove(ctx context.Context, removal Removal) error {
	p.Removals = append(p.Removals, removal)
	return p.World.Simulate(ctx, snag.Step{Op: snag.OpDelete, Object: snag.RefOf(removal.Live), Before: removal.Live})
}

// Documents returns the objects of a record's manifest whose kinds are served.
func (p *Pass) Documents(ctx context.Context, stored *record.Record) ([]fields.Object, error) {
	if !stored.Sound() {
		return nil, nil
	}
	return manifest.Served(ctx, p.World, p.Parser, stored.Payload.Manifest, p.Release.Namespace)
}

// Shared returns a function that computes its result once in each round, for all the checks that call it.
func Shared[Result any](compute func(context.Context, *Pass) (Result, error)) func(context.Context, *Pass) (Result, error) {
	id := new(int)
	return func(ctx context.Context, p *Pass) (Result, error) {
		if known, found := p.driver.round.shared[id].(Result); found {
			return known, nil
		}
		result, err := compute(ctx, p)
		if err == nil {
			p.driver.round.shared[id] = result
		}
		return result, err
	}
}
