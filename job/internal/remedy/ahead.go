package remedy

import (
	"context"
	"slices"

	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/record"
	"github.com/unsnag/unsnag/job/internal/world"
)

// Ahead returns a copy of the chart's object, marked as one that unsnag has created ahead of the deployer.
func Ahead(target fields.Object) fields.Object {
	early := target.DeepCopy()
	record.Origin.Set(early, record.Created)
	return early
}

// Unwanted returns the live objects that an earlier run created for another chart, and that no revision holds.
var Unwanted = diagnose.Shared(func(ctx context.Context, p *diagnose.Pass) ([]fields.Object, error) {
	refs, err := p.CreatedAhead()
	if err != nil {
		return nil, err
	}
	var unwanted []fields.Object
	for _, ref := range refs {
		if p.Result.Mentions(ref.Key()) {
			continue
		}
		live, err := p.World.Peek(ctx, ref, "whether an object that unsnag created for another chart is still there")
		if err != nil && !world.Unseen(err) {
			return nil, err
		}
		if stillAhead(p, live) && !slices.Contains(unwanted, live) {
			unwanted = append(unwanted, live)
		}
	}
	return unwanted, nil
})

// stillAhead reports whether a live object is the one that unsnag created, and nobody has claimed it since.
func stillAhead(p *diagnose.Pass, live fields.Object) bool {
	return record.Origin.Text(live) == record.Created && record.DeployedFor(live, p.Release) && !record.Kept(live)
}
