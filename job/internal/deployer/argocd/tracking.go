package argocd

import (
	"context"
	"fmt"
	"slices"

	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/rehearsal"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// otherName warns if the flags name an Application that has none of the chart's live objects.
func (s *Sync) otherName(_ context.Context, p *diagnose.Pass) error {
	if s.listing != nil || s.appGuessed {
		return nil
	}
	var apps []string
	for _, c := range p.First.Changes {
		if trackingID.Has(c.Live) && appOf(c.Live) != "" {
			apps = append(apps, appOf(c.Live))
		}
	}
	if len(apps) > 0 && !slices.ContainsFunc(apps, s.goesBy) {
		p.Report(diagnose.Finding{
			Code: codeSettings, Optional: true, Remedy: "Use --application, or correct --argocd-app.",
			Message: fmt.Sprintf("The chart's objects belong to the Application %s, and unsnag is told that they "+
				"belong to %s. So it may miss what the sync prunes.", apps[0], s.app),
		})
	}
	return nil
}

// sharedObject finds an object of another Application, in a sync that is told to fail on those.
func (s *Sync) sharedObject(_ context.Context, p *diagnose.Pass, c *rehearsal.Change) error {
	if !s.options.has(failOnShared) || !trackingID.Has(c.Live) {
		return nil
	}
	// Argo CD reads an id only if it has its own installation's, which is not known.
	if other := appOf(c.Live); other != "" && !s.goesBy(other) {
		p.Report(diagnose.Finding{
			Code: codeSettings, Object: c.Ref, HelmError: "Shared resource found", Optional: installationID.Has(c.Live),
			Message: "It belongs to the Application " + other + ", and the sync has " + failOnShared + ".",
			Remedy:  "Take it out of one of the two, or sync once without that option.",
		})
	}
	return nil
}

// awaitsPruning tells of dropped data that this sync leaves, and that a later one may prune with no hook.
func (s *Sync) awaitsPruning(ctx context.Context, p *diagnose.Pass) error {
	if s.prunes || s.listing == nil {
		return nil
	}
	var rendered []fields.Object
	for _, c := range slices.Concat(p.Result.Changes, p.Result.Hooks) {
		rendered = append(rendered, c.Target)
	}
	dropped, err := s.lookUpAmong(ctx, p.World, chartedBy(rendered), snag.Ref.HoldsData)
	if err != nil {
		return err
	}
	for _, ref := range dropped {
		live, err := p.World.Object(ctx, ref)
		if err != nil {
			return err
		}
		if !slices.ContainsFunc(optionsOf(live), isAboutPruning) {
			finding := diagnose.Unverified(ref, "The chart drops it, and this sync does not prune. "+
				"Once pruning is turned on, self-heal deletes it with no hook.")
			finding.Remedy = "To keep it, annotate it with " + optionsMark.Last() + "=" + noPrune + "."
			p.Report(finding)
		}
	}
	return nil
}
