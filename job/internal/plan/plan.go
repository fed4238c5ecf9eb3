// Package plan rehearses and diagnoses in rounds, until the simulated repairs leave nothing new. It writes nothing.
package plan

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/manifest"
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
	diagnose.Policy

	// Checks are those of the command and of the deployer.
	Checks []*diagnose.Check
	// Driver is the kind in which the release records are kept.
	Driver       cluster.Resource
	StaleAfter   time.Duration
	KnownDead    func(ctx context.Context, pending *record.Record) (bool, error)
	CreatedAhead func() ([]snag.Ref, error)
	// Parser may be that of an earlier plan, so that its documents are not parsed again.
	Parser *manifest.Parser
}

// Plan is all that is wrong with an upgrade, and the writes that mend it.
type Plan struct {
	Findings []snag.Finding
	// Repairs are in the order in which they must be made. Those of the findings are among them.
	Repairs []*snag.Repair
	// Records gives the resourceVersion of each release record that the plan rests on.
	Records map[string]string
	// Facts are what the plan was made from, for the diff.
	Facts *diagnose.Facts
	// Gated says that the deployer is not ready for anything to be done, so that not even the records were looked at.
	Gated bool
	// Chart and Upgrade are set if the plan got as far as a rehearsal.
	Chart   string
	Upgrade *snag.Upgrade
	// Revision is the one that a rollback goes to.
	Revision int
	// Marked are the objects that an uninstall leaves behind with a mark of unsnag's.
	Marked []snag.Ref
}

// First returns the first finding with a status, or nil.
func (p *Plan) First(status snag.Status) *snag.Finding {
	if at := slices.IndexFunc(p.Findings, func(finding snag.Finding) bool { return finding.Status == status }); at >= 0 {
		return &p.Findings[at]
	}
	return nil
}

// Make plans the repairs for an upgrade. It returns what it has found even if it fails.
func Make(ctx context.Context, view *world.World, input Input) (*Plan, error) {
	var vetoes []*diagnose.Veto
	for {
		p, err := newPlanner(view, record.NewStore(view, input.Driver, input.Release), input)
		if err != nil {
			return &Plan{}, err
		}
		p.Vetoes = vetoes
		if err := p.planUpgrade(ctx); err != nil || len(p.Vetoes) == len(vetoes) {
			return p.finish(ctx, err)
		}
		// Later repairs may build on one that is now forbidden, so all are planned again.
		view, vetoes = view.AsFound(), p.Vetoes
	}
}

func (p *planner) planUpgrade(ctx context.Context) error {
	if err := p.driver.Run(ctx, diagnose.Gate); err != nil {
		return err
	}
	if p.has(snag.StatusWaiting) || p.has(snag.StatusBlocked) {
		p.gated = p.has(snag.StatusWaiting)
		return nil
	}
	p.Rehearser = rehearsal.New(p.World, p.Parser, p.Upgrade)
	p.Rehearser.ReadAhead(ctx)
	if p.Deployer.KeepsRecords() {
		err := p.checkStorage(ctx)
		if cluster.Refused(err, cluster.Forbidden) {
			return p.allMissingPermissions(ctx, cluster.RefusalOf(err).Rule)
		}
		if errors.Is(err, errNothingToDo) {
			return nil
		}
		if err != nil || p.has(snag.StatusWaiting) || p.hopeless() {
			return err
		}
		p.followRecordedNamespace()
	}
	for range mostRounds {
		if err := p.round(ctx); err != nil {
			return err
		}
		switch {
		case p.progressed():
		case p.Result.Err != nil:
			return p.unrendered()
		default:
			return p.close(ctx)
		}
	}
	return errors.New("the repairs keep uncovering further faults, so none is made")
}

// round rehearses once, and runs the phases until one has planned a repair.
func (p *planner) round(ctx context.Context) error {
	result, err := p.Rehearser.Rehearse(ctx, p.Store, p.History)
	if err != nil {
		return err
	}
	p.begin(result)
	for _, phase := range []diagnose.Phase{diagnose.Groundwork, diagnose.Objects, diagnose.Verdict, diagnose.Harm} {
		if err := p.driver.Run(ctx, phase); err != nil {
			return err
		}
		if p.progressed() {
			break
		}
		if result.Err != nil {
			return nil //nolint:nilerr // there are no objects for the later phases, and the caller ends the plan
		}
	}
	if err := p.recordDepartures(ctx); err != nil {
		return err
	}
	if err := p.rebase(ctx); err != nil {
		return err
	}
	return p.reloadHistory(ctx)
}

// unrendered ends a plan whose templates have failed. That is bad input, unless a check has blamed this cluster.
func (p *planner) unrendered() error {
	if (&Plan{Findings: p.current}).First(snag.StatusBlocked) != nil {
		return nil
	}
	return p.Result.Err
}

// close completes a plan whose last round has found nothing more to repair.
func (p *planner) close(ctx context.Context) error {
	p.summary = p.Result.Summary()
	p.summary.Recorded = p.Result.RecordedIn(p.History.Last())
	if p.has(snag.StatusWaiting) || p.has(snag.StatusBlocked) {
		return nil
	}
	return p.driver.Run(ctx, diagnose.Closing)
}

// allMissingPermissions rehearses without the records that may not be read, so that one run names every missing rule.
func (p *planner) allMissingPermissions(ctx context.Context, refused snag.Rule) error {
	forRecords := p.Store.Resource.Rule(p.Release.StorageNamespace, "get", "list", "create", "update", "delete")
	rules := []snag.Rule{refused, forRecords}
	if !p.Operation.FromRecord() {
		_, err := p.Rehearser.Rehearse(ctx, p.Store, &record.History{})
		if missing, ok := errors.AsType[*snag.PermissionError](err); ok {
			rules = append(rules, missing.Rules...)
		}
	}
	if err := p.World.Require(ctx, rules); err != nil {
		return err
	}
	return &snag.PermissionError{Rules: []snag.Rule{refused}}
}
