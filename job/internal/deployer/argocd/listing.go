package argocd

import (
	"context"
	"maps"
	"slices"

	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/world"
)

// listing is what an Application says of its objects.
type listing struct {
	// resources are those of Argo CD's last comparison: the rendered ones, and the tracked ones.
	resources []resource
	// current says that this comparison was of the sources and revisions of the sync.
	current bool
	// started are the hooks that the running sync has created.
	started []resource
	// partial says that a source could not be rendered, so that an object may be missing and not dropped.
	partial bool
	// withheld are the objects of the sync whose content is not known.
	withheld []snag.Key
}

// lookUp returns the listed objects that the chart lacks and that Argo CD tracks.
func (s *Sync) lookUp(ctx context.Context, view *world.World, chart charted) ([]snag.Ref, error) {
	return s.lookUpAmong(ctx, view, chart, func(snag.Ref) bool { return true })
}

func (s *Sync) lookUpAmong(
	ctx context.Context, view *world.World, chart charted, wanted func(snag.Ref) bool,
) ([]snag.Ref, error) {
	marks, err := s.marksInUse(ctx, view, chart.refs)
	if err != nil {
		return nil, err
	}
	var tracked []snag.Ref
	for _, listed := range s.listing.resources {
		ref := listed.ref()
		isDropped := !listed.Hook && !chart.has(ref.Key()) && s.listing.mayDrop(listed)
		if !isDropped || !wanted(ref) {
			continue
		}
		live, err := view.Peek(ctx, ref, pruneQuestion)
		if err != nil && !world.Unseen(err) {
			return nil, err
		}
		if live != nil && isTracked(listed, live, marks) {
			tracked = append(tracked, ref)
		}
	}
	return tracked, nil
}

// mayDrop reports whether an object's absence from the rendering means that the sync lacks it.
func (l *listing) mayDrop(listed resource) bool {
	ref := listed.ref()
	if !l.partial {
		return !slices.Contains(l.withheld, ref.Key())
	}
	// Only Argo CD's word counts then. And who will still need an object is not known, so only data is looked after.
	mayHoldData := ref.HoldsData() || ref.Is(snag.StatefulSet) || !fields.BuiltIn(ref.GVK())
	return l.current && listed.RequiresPruning && mayHoldData
}

// isTracked tells a tracked object from one that is listed only because some revision renders it.
func isTracked(listed resource, live fields.Object, marks marks) bool {
	if listed.RequiresPruning || marks.areOn(live) {
		return true
	}
	if marks.byID || trackingID.Has(live) || snag.RefOf(live).Is(snag.CRD) {
		return false
	}
	// The administrator may have chosen any label.
	return writtenByArgo(live) && slices.Contains(slices.Collect(maps.Values(live.GetLabels())), marks.app)
}

// MayBring reports whether the object may be one of those that could not be rendered.
func (s *Sync) MayBring(key snag.Key) bool {
	l := s.listing
	switch {
	case l == nil:
		return false
	case !l.partial:
		return slices.Contains(l.withheld, key)
	case !l.current:
		return true
	default:
		return slices.ContainsFunc(l.resources, func(listed resource) bool {
			return listed.ref().Key() == key && !listed.RequiresPruning
		})
	}
}
