package plan

import (
	"context"
	"slices"

	"github.com/unsnag/unsnag/job/internal/pick"
	"github.com/unsnag/unsnag/job/internal/record"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// recordDepartures takes the objects that the round moves out of other releases out of their records. Each record is
// written once, as the start of the first such repair, so that no object has moved while its old release lists it.
func (p *planner) recordDepartures(ctx context.Context) error {
	leaving := pick.Where(p.repairs[p.roundStart.repairs:], func(made *snag.Repair) bool { return made.Leaves != nil })
	for len(leaving) > 0 {
		from := leaving[0].Leaves.From
		leavesIt := func(made *snag.Repair) bool { return made.Leaves.From == from }
		repairs := pick.Where(leaving, leavesIt)
		leaving = slices.DeleteFunc(leaving, leavesIt)

		refs := pick.Map(repairs, func(made *snag.Repair) snag.Ref { return made.Leaves.Object })
		rewrite, err := p.withoutObjects(ctx, from, refs)
		if err != nil {
			return err
		}
		p.describe(rewrite)
		for _, made := range repairs {
			made.Diff = slices.Concat(rewrite.Diff, made.Diff)
		}
		repairs[0].Steps = slices.Concat(rewrite.Steps, repairs[0].Steps)
		if err := p.simulate(ctx, rewrite); err != nil {
			return err
		}
	}
	return nil
}

// withoutObjects edits the revisions that a release's upgrade and uninstall go by.
func (p *planner) withoutObjects(ctx context.Context, from snag.Storage, refs []snag.Ref) (*snag.Repair, error) {
	driver, err := record.Driver(from.Driver)
	if err != nil {
		return nil, err
	}
	history, err := record.NewStore(p.World, driver, from.Release).History(ctx)
	if err != nil {
		return nil, err
	}
	rewrite := &snag.Repair{}
	for _, stored := range slices.Compact([]*record.Record{history.Baseline(), history.Last()}) {
		if stored == nil {
			continue
		}
		steps, err := stored.DropObjects(p.Parser, refs, from.Release.Namespace)
		if err != nil {
			return nil, err
		}
		rewrite.Steps = append(rewrite.Steps, steps...)
	}
	return rewrite, nil
}
