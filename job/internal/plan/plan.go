// Package plan rehearses and diagnoses in rounds, until the simulated repairs leave nothing new. It writes nothing.
package plan

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/unsnag/unsnag/job/internal/check"
	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/record"
	"github.com/unsnag/unsnag/job/internal/rehearsal"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/world"
)

// mostRounds is far above what any chain of repairs needs. Each round uncovers what the last one's faults were hiding.
const mostRounds = 12

// Input is what a plan is made from.
type Input struct {
	rehearsal.Upgrade

	// Client has the deployer's rights.
	Client     *cluster.Client
	Driver     cluster.Resource
	Consent    snag.Consent
	Skips      snag.Skips
	StaleAfter time.Duration
	KnownDead  func(ctx context.Context, pending *record.Record) (bool, error)

	// Gate runs first, and ends the plan if it waits or blocks. Extra runs after the checks of the objects.
	Gate, Extra []check.Check
}

// Plan is all that is wrong with an upgrade, and the writes that mend it.
type Plan struct {
	Findings []snag.Finding
	// Repairs are in the order in which they must be made. Those of the findings are among them.
	Repairs []*snag.Repair
	// Records gives the resourceVersion of each release record that the plan rests on.
	Records map[string]string
	// Chart and Upgrade are set if the plan got as far as a rehearsal.
	Chart   string
	Upgrade *snag.Upgrade
}

// First returns the first finding with a status, or nil.
func (p *Plan) First(status snag.Status) *snag.Finding {
	if at := slices.IndexFunc(p.Findings, func(finding snag.Finding) bool { return finding.Status == status }); at >= 0 {
		return &p.Findings[at]
	}
	return nil
}

// Make plans the repairs for an upgrade.
func Make(ctx context.Context, snapshot *world.World, input Input) (*Plan, error) {
	p := newPlanner(snapshot, record.NewStore(snapshot, input.Driver, input.Release), input)
	if err := p.run(ctx, input.Gate...); err != nil || p.has(snag.StatusWaiting) || p.has(snag.StatusBlocked) {
		return p.result(), err
	}
	p.scope.Rehearser = rehearsal.New(snapshot, p.scope.Parser, input.Upgrade)
	if input.Deployer != snag.ArgoCD {
		history, err := p.scope.Store.History(ctx)
		if err == nil {
			err = p.checkStorage(ctx, history)
		}
		if cluster.Refused(err, cluster.Forbidden) {
			err = p.allMissingPermissions(ctx, cluster.RefusalOf(err).Rule)
		}
		if err != nil || p.has(snag.StatusWaiting) {
			return p.result(), err
		}
		p.followRecordedNamespace()
	}
	for range mostRounds {
		if settled, err := p.round(ctx); err != nil {
			return p.result(), err
		} else if settled {
			plan := p.result()
			plan.Upgrade = p.scope.Result.Summary()
			return plan, nil
		}
	}
	return p.result(), errors.New("the repairs keep uncovering further faults, so none is made")
}

// round rehearses once and runs the checks. It reports whether they found nothing more to repair.
func (p *planner) round(ctx context.Context) (settled bool, err error) {
	s := p.scope
	result, err := s.Rehearser.Rehearse(ctx, s.Store, s.History)
	if err != nil {
		return false, err
	}
	p.begin(result)
	if result.Err != nil {
		// A template may insist on a CRD that only a repair brings.
		if err := p.run(ctx, check.Groundwork[0]); err != nil || p.progressed() {
			return false, err
		}
		return false, result.Err
	}
	if err := p.runUntilProgress(ctx, check.Groundwork); err != nil {
		return false, err
	}
	if !p.progressed() {
		if err := p.run(ctx, slices.Concat(check.Objects, p.Extra)...); err != nil {
			return false, err
		}
	}
	if err := p.rebase(ctx); err != nil {
		return false, err
	}
	return !p.progressed(), p.reloadHistory(ctx)
}

// allMissingPermissions rehearses without the records that may not be read, so that one run names every missing rule.
func (p *planner) allMissingPermissions(ctx context.Context, refused snag.Rule) error {
	rules := []snag.Rule{refused, p.Driver.Rule(p.Release.StorageNamespace, "get", "list", "create", "update", "delete")}
	_, err := p.scope.Rehearser.Rehearse(ctx, p.scope.Store, &record.History{})
	if missing, ok := errors.AsType[*snag.PermissionError](err); ok {
		rules = append(rules, missing.Rules...)
	}
	if err := p.scope.Cluster.Require(ctx, rules); err != nil {
		return err
	}
	return &snag.PermissionError{Rules: []snag.Rule{refused}}
}
