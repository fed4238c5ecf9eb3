package argocd

import (
	"context"
	"math"
	"slices"
	"strings"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/deployer"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/workload"
	"github.com/unsnag/unsnag/job/internal/world"
)

const pruneQuestion = "all that the sync prunes"

// charted are the rendered objects that keep a live one from being pruned.
type charted struct {
	refs []snag.Ref
	keys map[snag.Key]bool
}

func (c charted) has(key snag.Key) bool { return c.keys[key] }

func chartedBy(rendered []fields.Object) charted {
	chart := charted{keys: map[snag.Key]bool{}}
	for _, obj := range rendered {
		ref, phases := snag.RefOf(obj), phasesOf(obj)
		if !isHook(obj) {
			chart.refs = append(chart.refs, ref)
		}
		// A PreSync hook has taken the object's place by the time of pruning.
		if !isHook(obj) || slices.Contains(phases, preSync) || slices.Contains(phases, skipped) {
			chart.keys[ref.Key()] = true
		}
	}
	return chart
}

// Dropped returns what the sync prunes.
func (s *Sync) Dropped(ctx context.Context, view *world.World, rendered []fields.Object) ([]deployer.Dropped, error) {
	if !s.prunes {
		return nil, nil
	}
	find, chart := s.search, chartedBy(rendered)
	if s.listing != nil {
		find = s.lookUp
	}
	refs, err := find(ctx, view, chart)
	if err != nil {
		return nil, err
	}
	var dropped []deployer.Dropped
	for at := 0; at < len(refs); at++ { // it grows as claims are found
		ref := refs[at]
		if chart.has(ref.Key()) {
			continue
		}
		chart.keys[ref.Key()] = true // so that it is dropped once
		live, err := view.Object(ctx, ref)
		if err != nil {
			return nil, err
		}
		if live == nil {
			continue
		}
		object := s.drop(live)
		dropped = append(dropped, object)
		if !object.Kept {
			claims, err := s.claimsThatFollow(ctx, view, live)
			if err != nil {
				return nil, err
			}
			refs = append(refs, claims...)
		}
	}
	return dropped, nil
}

// drop follows the live object's word on pruning, or else the sync's.
func (s *Sync) drop(live fields.Object) deployer.Dropped {
	options := optionsOf(live)
	if !slices.ContainsFunc(options, isAboutPruning) {
		options = s.options
	}
	return deployer.Dropped{
		Ref: snag.RefOf(live), Live: live, Kept: options.has(noPrune), AsksFirst: options.has(confirmPrune),
	}
}

// PruneWave mirrors the waves of all that is dropped, so that what came last goes first.
func (s *Sync) PruneWave(live fields.Object, dropped []fields.Object) int {
	// Without the Application, neither the sync's options nor all of its objects are known.
	if s.listing == nil || s.options.has(pruneLast) || optionsOf(live).has(pruneLast) {
		return math.MaxInt
	}
	waves := []int{waveOf(live)}
	for _, obj := range dropped {
		waves = append(waves, waveOf(obj))
	}
	slices.Sort(waves)
	waves = slices.Compact(waves)
	return waves[len(waves)-1-slices.Index(waves, waveOf(live))]
}

// claimsThatFollow returns the claims that become the Application's own once their StatefulSet is gone, and are then
// pruned too. They have its tracking label from the StatefulSet's selector.
func (s *Sync) claimsThatFollow(ctx context.Context, view *world.World, set fields.Object) ([]snag.Ref, error) {
	label := instanceLabelOf(set, s.app)
	if !snag.RefOf(set).Is(snag.StatefulSet) || trackingID.Has(set) || label == nil {
		return nil, nil
	}
	query := cluster.Query{Labels: label.Last() + "=" + s.app, MetadataOnly: true}
	claims, err := view.Browse(ctx, snag.ClaimRef(set.GetNamespace(), ""), query, pruneQuestion)
	if world.Unseen(err) {
		return nil, nil
	}
	var refs []snag.Ref
	for _, claim := range claims {
		madeForSet := slices.ContainsFunc(workload.ClaimTemplates.Items(set), func(template fields.Object) bool {
			ordinal, made := workload.Ordinal(claim.GetName(), template, set)
			return made && ordinal >= 0
		})
		if madeForSet && len(claim.GetOwnerReferences()) == 0 {
			refs = append(refs, snag.ClaimRef(claim.GetNamespace(), claim.GetName()))
		}
	}
	return refs, err
}

// marks says how Argo CD knows the Application's objects.
type marks struct {
	app string
	// byID says that it goes by the tracking id, so that a label means nothing.
	byID bool
}

func (m marks) areOn(obj fields.Object) bool {
	switch {
	case len(obj.GetOwnerReferences()) > 0 || isHook(obj):
		return false
	case m.byID || trackingID.Has(obj):
		return appOf(obj) == m.app
	default:
		return instanceLabelOf(obj, m.app) != nil && writtenByArgo(obj)
	}
}

// marksInUse learns the marks from the live objects that the chart keeps, since Argo CD's settings are out of reach.
func (s *Sync) marksInUse(ctx context.Context, view *world.World, kept []snag.Ref) (marks, error) {
	var apps []string
	for _, ref := range kept {
		live, err := view.Stored(ctx, ref)
		if cluster.Refused(err, cluster.Forbidden) {
			continue // the rehearsal names that right
		} else if err != nil {
			return marks{}, err
		}
		if live == nil {
			continue
		}
		if app := appOf(live); app == s.app {
			return marks{app: app, byID: true}, nil
		} else if app != "" && !slices.Contains(apps, app) {
			apps = append(apps, app)
		}
	}
	// The Application may have another name than its release, or a namespace in front.
	if len(apps) == 1 && (s.appGuessed || strings.HasSuffix(apps[0], "_"+s.app)) {
		return marks{app: apps[0], byID: true}, nil
	}
	return marks{app: s.app, byID: len(apps) > 0}, nil
}
