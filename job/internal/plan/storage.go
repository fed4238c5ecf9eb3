package plan

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/unsnag/unsnag/job/internal/deployer"
	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/manifest"
	"github.com/unsnag/unsnag/job/internal/record"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/world"
)

var errNotSound = errors.New("there is a finding")

// OfStorage plans the repairs that need no chart. The records are listed if they are not given. The input's deployer
// is the one that deployerOf returns for the history.
func OfStorage(
	ctx context.Context, view *world.World, input Input, records []fields.Object, deployerOf func(*record.History) deployer.Profile,
) (*Plan, error) {
	store := record.NewStore(view, input.Driver, input.Release)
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
	store.Release, input.Deployer = input.Release, deployerOf(history)

	p, err := newPlanner(view, store, input)
	if err != nil {
		return &Plan{}, err
	}
	p.History, p.Found = history, history
	if history.Untouched(input.Deployer.Manager) && p.soundAtAGlance(ctx, input) {
		return &Plan{}, nil
	}
	return p.finish(ctx, p.driver.Run(ctx, diagnose.Storage))
}

// soundAtAGlance runs the checks on the kinds in the manifests alone. That is enough to tell that nothing is wrong
// with a record which only Helm has written, since Helm has parsed it.
func (p *planner) soundAtAGlance(ctx context.Context, input Input) bool {
	skimmed := *p.Facts
	skimmed.Parser = &manifest.Parser{Skim: true}
	driver, err := diagnose.NewDriver(input.Checks, input.Policy, &skimmed, glance{})
	return err == nil && driver.Run(ctx, diagnose.Storage) == nil
}

// glance is a planner that gives up at the first finding.
type glance struct{}

func (glance) Add(context.Context, snag.Finding) error { return errNotSound }

func (glance) Halts(context.Context, diagnose.Phase) (bool, error) { return false, nil }

func (p *planner) checkStorage(ctx context.Context) error {
	history, err := p.readHistory(ctx)
	if err != nil {
		return err
	}
	p.History, p.Found = history, history
	return p.driver.Run(ctx, diagnose.Storage)
}

func (p *planner) reloadHistory(ctx context.Context) error {
	if p.loadedAt == len(p.repairs) || !p.Deployer.KeepsRecords() {
		return nil
	}
	history, err := p.Store.History(ctx)
	if err != nil {
		return err
	}
	p.History, p.loadedAt = history, len(p.repairs)
	if len(p.Found.Records) == 0 && slices.ContainsFunc(history.Records, writtenByHelm) {
		return p.startFrom(ctx, history)
	}
	return nil
}

func writtenByHelm(stored *record.Record) bool { return stored.Sound() && !stored.Payload.Ours() }

// startFrom goes on as if the records that a repair has brought from elsewhere had been found in place. They may have
// faults of their own, and the install that was rehearsed without them is no measure of what the upgrade may do.
func (p *planner) startFrom(ctx context.Context, history *record.History) error {
	p.Found, p.First, p.Result = history, nil, nil
	return p.driver.Run(ctx, diagnose.Storage)
}

// followRecordedNamespace makes the rehearsal name the namespace in the baseline, as Helm's upgrade will.
func (p *planner) followRecordedNamespace() {
	if baseline := p.History.Baseline(); baseline != nil && baseline.Payload.Namespace != p.Release.Namespace {
		p.Release.RecordedNamespace = baseline.Payload.Namespace
	}
}
