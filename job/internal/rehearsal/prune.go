package rehearsal

import (
	"context"
	"fmt"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/deployer"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/record"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// prunes returns the live objects that the deployer knows as the release's and that the chart lacks.
func (r *Rehearser) prunes(ctx context.Context, result *Result, bases []fields.Object) ([]*Prune, error) {
	var dropped []deployer.Dropped
	var err error
	if tracker := r.Deployer.Tracker; tracker != nil {
		dropped, err = tracker.Dropped(ctx, r.world, result.renderedObjects())
	} else {
		dropped, err = r.droppedFromBaseline(ctx, result, bases)
	}
	if err != nil {
		return nil, err
	}
	var prunes []*Prune
	for _, object := range dropped {
		resource, err := r.world.ResourceOf(ctx, object.Ref)
		if err != nil {
			return nil, err
		}
		prunes = append(prunes, &Prune{
			Ref: object.Ref, Resource: resource, Live: object.Live, Stored: object.Stored,
			Kept: object.Kept, AsksFirst: object.AsksFirst,
		})
	}
	return prunes, nil
}

func (r *Rehearser) droppedFromBaseline(
	ctx context.Context, result *Result, bases []fields.Object,
) ([]deployer.Dropped, error) {
	var dropped []deployer.Dropped
	seen := map[snag.Key]bool{}
	for _, base := range bases {
		ref := snag.RefOf(base)
		if result.Change(ref.Key()) != nil || seen[ref.Key()] {
			continue
		}
		seen[ref.Key()] = true
		live, err := r.world.Object(ctx, ref)
		if cluster.Refused(err, cluster.Forbidden) {
			live, err = base, nil // requirePermissions reports it
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", ref, err)
		}
		if live == nil && !r.Deployer.Prune.SparesHooks {
			live = createdByEarlyHook(result, ref.Key())
		}
		switch {
		case live == nil:
		case r.Operation == snag.Uninstalling:
			dropped = append(dropped, r.uninstalled(base, live))
		default:
			dropped = append(dropped, deployer.Dropped{Ref: ref, Live: live, Stored: base, Kept: record.Kept(live)})
		}
	}
	if r.Operation == snag.Uninstalling {
		r.inUninstallOrder(dropped)
	}
	return dropped, nil
}

// createdByEarlyHook returns the object that a hook creates under that key before Helm prunes, or nil.
func createdByEarlyHook(result *Result, key snag.Key) fields.Object {
	for _, hook := range result.Hooks {
		if hook.Ref.Key() == key && result.FiresEarly(hook) {
			return hook.Target
		}
	}
	return nil
}

// Deleted returns the objects that the operation removes: those that are not kept, and that the server lets go.
func (r *Result) Deleted() []snag.Ref {
	var refs []snag.Ref
	for _, write := range r.Timeline.Writes {
		if write.Stage == Pruning && write.Refusal == nil {
			refs = append(refs, write.Ref)
		}
	}
	return refs
}
