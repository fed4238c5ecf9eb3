package diagnose

import (
	"context"
	"fmt"
	"iter"
	"slices"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/pick"
	"github.com/unsnag/unsnag/job/internal/rehearsal"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/world"
)

// Policy is what the user has said about findings.
type Policy struct {
	Consent snag.Consent
	Skips   snag.Skips
}

// Planner takes the findings that the driver has settled.
type Planner interface {
	// Add notes a finding, and lays its repair over the world if that is to be made.
	Add(ctx context.Context, finding snag.Finding) error
	// Halts reports whether the phase must end before its next check.
	Halts(ctx context.Context, phase Phase) (bool, error)
}

// Driver runs checks on the facts of one plan.
type Driver struct {
	Policy

	checks  []*Check
	facts   *Facts
	planner Planner
	round   round
}

// round is what the driver remembers from one rehearsal to the next.
type round struct {
	// withheld are the objects of which the rehearsal no longer tells the truth, or that are lost causes.
	withheld  map[snag.Key]bool
	explained map[*cluster.Refusal]bool
	shared    map[*int]any
}

func (r round) unexplained(change *rehearsal.Change) bool {
	return change.Refusal != nil && !r.explained[change.Refusal] && !r.withheld[change.Ref.Key()]
}

// NewDriver validates the checks, and leaves out those whose faults the deployer or the operation cannot have.
func NewDriver(checks []*Check, policy Policy, facts *Facts, planner Planner) (*Driver, error) {
	ordered, err := Order(checks)
	if err != nil {
		return nil, err
	}
	ordered = pick.Where(ordered, func(check *Check) bool { return check.appliesTo(facts.Upgrade) })
	driver := &Driver{Policy: policy, checks: ordered, facts: facts, planner: planner}
	driver.NewRound()
	return driver, nil
}

// NewRound forgets what the checks made of the last rehearsal.
func (d *Driver) NewRound() {
	d.round = round{withheld: map[snag.Key]bool{}, explained: map[*cluster.Refusal]bool{}, shared: map[*int]any{}}
}

// Run runs the checks of a phase, until the planner halts it.
func (d *Driver) Run(ctx context.Context, phase Phase) error {
	if phase == Harm {
		d.NewRound()
	}
	unrendered := d.facts.Result != nil && d.facts.Result.Err != nil
	for _, check := range d.checks {
		if check.Phase != phase || unrendered && !check.Unrendered {
			continue
		}
		if err := d.run(ctx, check); err != nil {
			return err
		}
		if halts, err := d.planner.Halts(ctx, phase); err != nil || halts {
			return err
		}
	}
	return nil
}

func (d *Driver) run(ctx context.Context, check *Check) error {
	// Report returns nothing, so that no check can drop its error.
	var failure error
	pass := &Pass{Facts: d.facts, driver: d, report: func(finding Finding) {
		if failure == nil {
			failure = d.take(ctx, check, finding)
		}
	}}
	for call := range d.calls(ctx, check, pass) {
		// The world has noted an unseen object, and ReportBlindSpots will tell of it.
		if err := call(); err != nil && !world.Unseen(err) {
			return err
		}
		if failure != nil {
			return failure
		}
	}
	return nil
}

// calls yields the calls that a check is due. Each is decided on only after the one before it has been made.
func (d *Driver) calls(ctx context.Context, check *Check, pass *Pass) iter.Seq[func() error] {
	return func(yield func(func() error) bool) {
		if check.Run != nil && !yield(func() error { return check.Run(ctx, pass) }) {
			return
		}
		result := d.facts.Result
		if result == nil {
			return
		}
		open := func(change *rehearsal.Change) bool { return !d.round.withheld[change.Ref.Key()] }
		firing := func(hook *rehearsal.Change) bool { return hook.Fires && open(hook) }
		for _, group := range []struct {
			visit   func(context.Context, *Pass, *rehearsal.Change) error
			changes []*rehearsal.Change
			due     func(*rehearsal.Change) bool
		}{
			{check.Change, result.Changes, open},
			{check.Refused, result.Changes, d.round.unexplained},
			{check.Hook, result.Hooks, firing},
		} {
			for _, change := range group.changes {
				if group.visit != nil && group.due(change) && !yield(func() error { return group.visit(ctx, pass, change) }) {
					return
				}
			}
		}
		for _, prune := range result.Prunes {
			due := check.Prune != nil && !d.round.withheld[prune.Ref.Key()]
			if due && !yield(func() error { return check.Prune(ctx, pass, prune) }) {
				return
			}
		}
	}
}

func (d *Driver) take(ctx context.Context, check *Check, found Finding) error {
	if !slices.Contains(check.Codes, found.Code) {
		return fmt.Errorf("check %s reports a code that it does not declare", check.Name)
	}
	finding := d.reword(d.settle(d.heedInstall(d.heedVetoes(found))))
	if found.Explains != nil {
		d.round.explained[found.Explains] = true
	}
	switch finding.Status {
	case snag.StatusRepairable, snag.StatusBlocked, snag.StatusWaiting:
		d.withhold(finding)
	}
	return d.planner.Add(ctx, finding)
}

func (d *Driver) withhold(finding snag.Finding) {
	d.round.withheld[finding.Object.Key()] = true
	if finding.Repair == nil {
		return
	}
	for _, step := range finding.Repair.Steps {
		d.round.withheld[step.Object.Key()] = true
	}
}
