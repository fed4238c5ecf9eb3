package rehearsal

import (
	"context"
	"slices"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/deployer"
	"github.com/unsnag/unsnag/job/internal/fields"
)

// renderedObjects returns the objects and hooks as they are before a Tracker has added to them.
func (r *Result) renderedObjects() []fields.Object {
	var objects []fields.Object
	for _, change := range slices.Concat(r.Changes, r.Hooks) {
		objects = append(objects, change.rendered)
	}
	return objects
}

// playTracked rehearses the write of a live object by a deployer that may delete it and create it anew.
func (r *Rehearser) playTracked(ctx context.Context, change *Change) error {
	switch how := change.handling; {
	case how.OnlyIfChanged && r.isInSync(change):
		change.After, change.unsent = change.Live, true
		return nil
	case how.Recreate == deployer.EachTime, how.Recreate != deployer.NotAtAll && changesRole(change):
		return r.displace(ctx, change)
	}
	change.Base = r.Deployer.Tracker.Baseline(change.Target, change.Live, change.ServerSide)
	if err := r.apply(ctx, change); err != nil {
		return err
	}
	if change.handling.Recreate == deployer.IfInvalid && change.Refusal.For(cluster.Invalid) {
		return r.displace(ctx, change)
	}
	return nil
}

// isInSync reports whether the live object has all that the chart states, and nothing that it has dropped.
func (r *Rehearser) isInSync(change *Change) bool {
	base := r.Deployer.Tracker.Baseline(change.Target, change.Live, false)
	return len(fields.Unmet(change.Target, change.Live))+len(fields.Absent(base, change.Target)) == 0
}

// PerhapsDisplaced reports whether only some of the deployer's versions recreate the object. The others fail on it.
func (c *Change) PerhapsDisplaced() bool {
	return c.Displaced != nil && c.handling.Recreate == deployer.PerhapsForNewRole
}

func (r *Rehearser) displace(ctx context.Context, change *Change) error {
	change.Displaced, change.Live, change.Base = change.Live, nil, nil
	return r.judgeCreate(ctx, change, change.Target)
}
