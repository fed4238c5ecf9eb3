package plan

import (
	"cmp"
	"context"
	"errors"

	"github.com/unsnag/unsnag/job/internal/check"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/record"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/world"
)

var errNotSound = errors.New("there is a finding")

// OfStorage plans the repairs that need no chart, for the deployer that wrote the release. The input's Extra checks see
// the records as they will be afterwards. The records are listed if they are not given.
func OfStorage(ctx context.Context, snapshot *world.World, input Input, records []fields.Object) (*Plan, error) {
	store := record.NewStore(snapshot, input.Driver, input.Release)
	if records != nil {
		store.Listed(records)
	}
	history, err := store.History(ctx)
	if err != nil {
		return &Plan{}, err
	}
	if last := history.Last(); last != nil {
		input.Release.Namespace = cmp.Or(last.Payload.Namespace, input.Release.Namespace)
	}
	if input.Deployer == "" || input.Deployer == snag.ArgoCD {
		if input.Deployer = snag.Helm4; history.WrittenBy(snag.Flux.FieldManager()) {
			input.Deployer = snag.Flux
		}
	}
	store.Release = input.Release

	// Helm has parsed a manifest that it alone wrote, so the kinds in it are enough to tell that nothing is wrong.
	if history.Untouched(input.Deployer.FieldManager()) {
		glance := newPlanner(snapshot, store, input)
		glance.scope.Parser.Skim = true
		glance.scope.Report = func(context.Context, snag.Finding) error { return errNotSound }
		if glance.checkWithoutChart(ctx, history) == nil {
			return &Plan{}, nil
		}
	}
	p := newPlanner(snapshot, store, input)
	err = p.checkWithoutChart(ctx, history)
	return p.result(), err
}

func (p *planner) checkWithoutChart(ctx context.Context, history *record.History) error {
	if err := p.checkStorage(ctx, history); err != nil {
		return err
	}
	return p.run(ctx, p.Extra...)
}

// checkStorage stops at an operation that is still at work, since nothing that follows would stay true.
func (p *planner) checkStorage(ctx context.Context, history *record.History) error {
	p.scope.History = history
	for _, step := range check.Storage {
		if err := p.run(ctx, step); err != nil || p.has(snag.StatusWaiting) {
			return err
		}
		if err := p.reloadHistory(ctx); err != nil {
			return err
		}
	}
	return nil
}

// followRecordedNamespace makes the rehearsal name the namespace in the baseline, as Helm's upgrade will.
func (p *planner) followRecordedNamespace() {
	if baseline := p.scope.History.Baseline(); baseline != nil && baseline.Payload.Namespace != p.Release.Namespace {
		p.scope.Release.RecordedNamespace = baseline.Payload.Namespace
		p.scope.Rehearser.Release = p.scope.Release
	}
}
