package plan

import (
	"context"
	"slices"

	"github.com/unsnag/unsnag/job/internal/check"
	"github.com/unsnag/unsnag/job/internal/manifest"
	"github.com/unsnag/unsnag/job/internal/record"
	"github.com/unsnag/unsnag/job/internal/rehearsal"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/world"
)

// planner collects what the checks report, and lays each repair over the snapshot.
type planner struct {
	Input

	scope *check.Scope
	// lasting findings are those that no later round will report again. The others hold only for the round in hand.
	lasting, current []snag.Finding
	repairs          []*snag.Repair
	// roundStart is the number of repairs before the round in hand, and loadedAt that when the history was read.
	roundStart, loadedAt int
}

func newPlanner(snapshot *world.World, store *record.Store, input Input) *planner {
	p := &planner{Input: input}
	p.scope = &check.Scope{
		Upgrade: input.Upgrade, Consent: input.Consent, StaleAfter: input.StaleAfter, KnownDead: input.KnownDead, Report: p.report,
		Cluster: snapshot, Parser: &manifest.Parser{}, Store: store, History: &record.History{},
	}
	return p
}

func (p *planner) begin(result *rehearsal.Result) {
	p.current, p.roundStart = nil, len(p.repairs)
	p.scope.Begin(result)
	p.scope.Repairing = len(p.repairs) > 0
}

func (p *planner) progressed() bool { return len(p.repairs) > p.roundStart || p.scope.Outdated }

func (p *planner) run(ctx context.Context, checks ...check.Check) error {
	for _, step := range checks {
		if err := step(ctx, p.scope); err != nil {
			return err
		}
	}
	return nil
}

func (p *planner) runUntilProgress(ctx context.Context, checks []check.Check) error {
	for _, step := range checks {
		if err := step(ctx, p.scope); err != nil || p.progressed() {
			return err
		}
	}
	return nil
}

func (p *planner) reloadHistory(ctx context.Context) (err error) {
	if p.loadedAt != len(p.repairs) && p.Deployer != snag.ArgoCD {
		p.loadedAt = len(p.repairs)
		p.scope.History, err = p.scope.Store.History(ctx)
	}
	return err
}

func (p *planner) has(status snag.Status) bool {
	return (&Plan{Findings: slices.Concat(p.lasting, p.current)}).First(status) != nil
}

// report takes a finding. A repair that only lacks consent is simulated too, so that the faults behind it show in the same run.
func (p *planner) report(ctx context.Context, finding snag.Finding) error {
	switch {
	case p.Skips.Covers(finding.Code, finding.Object):
		finding.Status, finding.Repair, finding.Needs, finding.Remedy = snag.StatusSkipped, nil, "", ""
	case finding.Repair != nil && slices.ContainsFunc(p.lasting, func(earlier snag.Finding) bool { return sameFault(earlier, finding) }):
		finding.Status, finding.Repair, finding.Needs = snag.StatusBlocked, nil, ""
		finding.Remedy = "The rehearsal shows that unsnag's repair would not cure this. Change the chart, or leave it alone with --skip " + string(finding.Code) + "."
	case finding.Repair != nil:
		finding.Repair.Steps = record.Unseal(finding.Repair.Steps)
		finding.Repair.Diff = p.diff(finding.Repair)
		if finding.Status == snag.StatusRepairable || finding.Status == snag.StatusBlocked {
			p.lasting, p.repairs = append(p.lasting, finding), append(p.repairs, finding.Repair)
			return p.simulate(ctx, finding.Repair)
		}
	}
	if p.scope.Result == nil {
		p.lasting = append(p.lasting, finding)
	} else {
		p.current = append(p.current, finding)
	}
	return nil
}

func sameFault(a, b snag.Finding) bool {
	return a.Code == b.Code && a.Object == b.Object && a.Message == b.Message && slices.Equal(a.Fields, b.Fields)
}

func (p *planner) simulate(ctx context.Context, repair *snag.Repair) error {
	for _, step := range repair.Steps {
		if err := p.scope.Cluster.Simulate(ctx, step); err != nil {
			return err
		}
	}
	return nil
}

func (p *planner) result() *Plan {
	plan := &Plan{Findings: slices.Concat(p.lasting, p.current), Repairs: deletesLast(p.repairs), Records: p.scope.Store.Versions()}
	if p.scope.Result != nil {
		plan.Chart = p.scope.Result.Chart
	}
	return plan
}

// deletesLast moves to the end the repairs that delete a live object, and the later ones that build on them.
func deletesLast(repairs []*snag.Repair) []*snag.Repair {
	var early, late []*snag.Repair
	postponed := map[snag.Key]bool{}
	for _, repair := range repairs {
		if !slices.ContainsFunc(repair.Steps, func(step snag.Step) bool {
			_, revision := record.ParseName(step.Object.Name)
			return step.Op == snag.OpDelete && revision == 0 || postponed[step.Object.Key()]
		}) {
			early = append(early, repair)
			continue
		}
		late = append(late, repair)
		for _, step := range repair.Steps {
			postponed[step.Object.Key()] = true
		}
	}
	return append(early, late...)
}
