package plan

import (
	"cmp"
	"context"
	"slices"

	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/manifest"
	"github.com/unsnag/unsnag/job/internal/record"
	"github.com/unsnag/unsnag/job/internal/rehearsal"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/world"
)

// planner collects what the checks report, and lays each repair over the world.
type planner struct {
	*diagnose.Facts

	driver *diagnose.Driver
	// lasting findings are those that no later round will report again. The others hold only for the round in hand.
	lasting, current []snag.Finding
	repairs          []*snag.Repair
	// roundStart is where the plan stood when the round in hand began.
	roundStart progress
	// loadedAt is the number of repairs when the history was last read.
	loadedAt int
	// rollbackAdvice are the risks that name a revision to roll back to.
	rollbackAdvice []string

	gated   bool
	summary *snag.Upgrade
}

// progress counts what makes a rehearsal out of date.
type progress struct{ repairs, edits int }

func newPlanner(view *world.World, store *record.Store, input Input) (*planner, error) {
	p := &planner{Facts: &diagnose.Facts{
		Upgrade: &input.Upgrade, World: view, Parser: cmp.Or(input.Parser, &manifest.Parser{}), Store: store,
		History: &record.History{}, Found: &record.History{},
		StaleAfter: input.StaleAfter, KnownDead: input.KnownDead, CreatedAhead: input.CreatedAhead,
	}}
	p.Repairs = func() []*snag.Repair { return p.repairs }
	var err error
	p.driver, err = diagnose.NewDriver(input.Checks, input.Policy, p.Facts, p)
	return p, err
}

func (p *planner) begin(result *rehearsal.Result) {
	p.Result, p.current, p.roundStart = result, nil, p.progress()
	if p.First == nil && result.Err == nil {
		p.First = result
	}
	p.driver.NewRound()
}

func (p *planner) progress() progress { return progress{len(p.repairs), p.World.Edits()} }

func (p *planner) progressed() bool { return p.progress() != p.roundStart }

func (p *planner) has(status snag.Status) bool {
	return (&Plan{Findings: slices.Concat(p.lasting, p.current)}).First(status) != nil
}

// Halts ends a phase when what its next check would see is no longer true.
func (p *planner) Halts(ctx context.Context, phase diagnose.Phase) (bool, error) {
	switch phase {
	case diagnose.Gate:
		return p.has(snag.StatusWaiting), nil
	case diagnose.Storage:
		if p.has(snag.StatusWaiting) {
			return true, nil
		}
		return false, p.reloadHistory(ctx)
	case diagnose.Groundwork, diagnose.Harm:
		return p.progressed(), nil
	default:
		return false, nil
	}
}

// Add takes a finding. A repair that only lacks consent is simulated too, so that the faults behind it show in the
// same run.
func (p *planner) Add(ctx context.Context, finding snag.Finding) error {
	if finding.Repair != nil && p.triedBefore(finding) {
		finding.Status, finding.Repair, finding.Needs = snag.StatusBlocked, nil, ""
		finding.Remedy = "The rehearsal shows that unsnag's repair would not cure this. " +
			"Change the chart, or leave it alone with --skip " + string(finding.Code) + "."
	}
	if finding.Repair != nil {
		p.describe(finding.Repair)
	}
	switch {
	case finding.Repair != nil && finding.Status != snag.StatusWarning:
		p.lasting = append(p.lasting, finding)
		p.Planned = append(p.Planned, finding)
		p.repairs = append(p.repairs, finding.Repair)
		return p.simulate(ctx, finding.Repair)
	case p.Result == nil:
		p.lasting = append(p.lasting, finding)
	default:
		p.current = append(p.current, finding)
	}
	return nil
}

func (p *planner) triedBefore(finding snag.Finding) bool {
	return slices.ContainsFunc(p.lasting, func(earlier snag.Finding) bool {
		sameKind := earlier.Code == finding.Code && earlier.Object == finding.Object
		return sameKind && earlier.Message == finding.Message && slices.Equal(earlier.Fields, finding.Fields)
	})
}

// describe completes a repair with what every one needs: steps that work on an immutable record, and a diff.
func (p *planner) describe(made *snag.Repair) {
	if risk := p.Deployer.Records.EditRisk; risk != "" && slices.ContainsFunc(made.Steps, p.editsRecord) {
		made.Risks = append(made.Risks, risk)
	}
	made.Steps = record.Unseal(made.Steps)
	made.Diff = p.diff(made)
}

func (p *planner) editsRecord(step snag.Step) bool {
	release, _ := record.ParseName(step.Object.Name)
	return release == p.Release.Name && !fields.At("data").Same(step.Before, step.After)
}

func (p *planner) simulate(ctx context.Context, made *snag.Repair) error {
	for _, step := range made.Steps {
		if err := p.World.Simulate(ctx, step); err != nil {
			return err
		}
	}
	return nil
}

// finish returns the plan as far as it has got, and the error that ended it.
func (p *planner) finish(ctx context.Context, failure error) (*Plan, error) {
	failure = cmp.Or(failure, p.driver.ReportBlindSpots(ctx))
	made := &Plan{
		Findings: slices.Concat(p.lasting, p.current), Repairs: protectionsFirst(deletesLast(p.repairs)),
		Records: p.Store.Versions(), Gated: p.gated, Upgrade: p.summary, Revision: p.Revision,
	}
	if p.Result != nil {
		made.Chart, made.Marked = p.Result.Chart, p.marked()
	}
	made.Facts = p.Facts
	return made, failure
}
