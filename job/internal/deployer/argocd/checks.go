package argocd

import (
	"context"
	"slices"

	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/rehearsal"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/workload"
)

// Checks returns the checks of the sync's own settings.
func (s *Sync) Checks() []*diagnose.Check {
	settings, unverified := []*snag.Explanation{codeSettings}, []*snag.Explanation{diagnose.CodeUnverified}
	return []*diagnose.Check{
		// It comes before the checks of objects, whose repairs would be in vain.
		{Name: "sync-force", Codes: settings, Phase: diagnose.Groundwork, Change: s.forcedApply, Hook: s.forcedApply},
		{Name: "sync-shared", Codes: settings, Phase: diagnose.Groundwork, Change: s.sharedObject},
		{Name: "sync-rights", Codes: unverified, Phase: diagnose.Objects, Run: s.beyondOwnRights},
		{Name: "sync-replace", Codes: settings, Phase: diagnose.Verdict, Run: createdTwice},
		{Name: "sync-wave", Codes: settings, Phase: diagnose.Verdict, Run: s.earlierHooks},
		{Name: "sync-name", Codes: settings, Phase: diagnose.Verdict, Run: s.otherName},
		{Name: "sync-method", Codes: settings, Phase: diagnose.Verdict, Run: s.otherMethod},
		{Name: "sync-flags", Codes: settings, Phase: diagnose.Verdict, Run: s.overruledFlags},
		{Name: "sync-nulls", Codes: settings, Phase: diagnose.Verdict, Run: s.reportLostNulls},
		{Name: "sync-doubts", Codes: unverified, Phase: diagnose.Verdict, Run: s.reportDoubts},
		{Name: "sync-prune-option", Codes: unverified, Phase: diagnose.Verdict, Prune: keptByApplication},
		{Name: "sync-prune-later", Codes: unverified, Phase: diagnose.Verdict, Run: s.awaitsPruning},
	}
}

var codeSettings = &snag.Explanation{
	Code:  "sync-settings",
	Title: "The settings of a sync contradict each other, or the cluster",
	Symptoms: []string{
		"--force cannot be used with --server-side",
		"Shared resource found",
		"No error: after a sync, a Deployment stays paused and the Application is Suspended.",
	},
	Cause: "Argo CD fails on an object with Force and server-side apply, with Replace on a new role, or with " +
		"FailOnSharedResource. Or the sync has lost the nulls of helm.valuesObject, or other hooks run before " +
		"unsnag's. Or unsnag's flags disagree with the Application or with how Argo CD writes the objects; a " +
		"repair for the wrong apply method would leave a workload paused.",
	Repair: "None: change the setting that the finding names. With --application, no flag needs to repeat a " +
		"setting. If this sync really changes the apply method, pass --skip sync-settings.",
}

func (s *Sync) forcedApply(_ context.Context, p *diagnose.Pass, c *rehearsal.Change) error {
	leftOut := c.Hook == nil && s.options.has(outOfSyncOnly) && !c.Alters()
	if c.ServerSide && s.forces(c.Target) && !leftOut {
		p.Report(diagnose.Finding{
			Code: codeSettings, Object: c.Ref, HelmError: "--force cannot be used with --server-side",
			Message: "It is both forced and applied server-side, which Argo CD fails on.",
			Remedy:  "Sync it without Force, or give it the sync option Replace=true or ServerSideApply=false.",
		})
	}
	return nil
}

// otherMethod compares --server-side with the cluster. Only the running sync could tell a mistake from a change.
func (s *Sync) otherMethod(_ context.Context, p *diagnose.Pass) error {
	if s.listing != nil || s.showsMethod() {
		return nil
	}
	var differing []snag.Ref
	for _, c := range p.First.Changes {
		if appliedOtherwise(c) {
			differing = append(differing, c.Ref)
		}
	}
	if len(differing) == 0 {
		return nil
	}
	repairsWorkload := slices.ContainsFunc(p.Planned, func(planned snag.Finding) bool {
		return slices.Contains(differing, planned.Object) && workload.PodSpec(planned.Object) != nil
	})
	last, given := "server-side", "client-side"
	if p.Result.ServerSide {
		last, given = given, last
	}
	p.Report(diagnose.Finding{
		Code: codeSettings, Optional: !repairsWorkload,
		Message: "Argo CD last applied " + snag.Names(differing) + " " + last +
			", and unsnag is told that it applies " + given +
			". A repair for the wrong method can leave a workload paused.",
		Remedy: "Use --application, or set --server-side as the Application has it. " +
			"If the method changes with this sync, add --skip sync-settings.",
	})
	return nil
}

// appliedOtherwise leaves out the objects that choose their method themselves, or once did.
func appliedOtherwise(c *rehearsal.Change) bool {
	hasOwnOptions := optionsMark.Has(c.Target) || optionsMark.Has(c.Live)
	if c.Live == nil || c.Replace || hasOwnOptions {
		return false
	}
	own := fields.OwnersOf(c.Live).Where(func(owner fields.Owner) bool { return owner.Manager == manager })
	applied := own.Where(isOwnApply)
	if c.ServerSide {
		return len(applied) == 0 && len(own.Holding(lastApplied)) > 0
	}
	return len(applied) > 0 && len(applied) == len(own)
}

func (s *Sync) overruledFlags(_ context.Context, p *diagnose.Pass) error {
	if len(s.overruled) == 0 {
		return nil
	}
	witness, remedy := "The Application", "Leave that out."
	if s.listing == nil {
		witness, remedy = "The way in which the sync has written unsnag's Job", "Use --application, or correct that."
	}
	p.Report(diagnose.Finding{
		Code: codeSettings, Optional: true, Remedy: remedy,
		Message: witness + " contradicts " + snag.List(s.overruled) + ", which unsnag therefore ignores.",
	})
	return nil
}

func (s *Sync) reportDoubts(_ context.Context, p *diagnose.Pass) error {
	for _, doubt := range s.doubts {
		finding := diagnose.Unverified(snag.Ref{}, doubt.message)
		finding.Remedy = doubt.remedy
		p.Report(finding)
	}
	return nil
}

// keptByApplication tells of data whose only protection is one that older versions of Argo CD do not know.
func keptByApplication(_ context.Context, p *diagnose.Pass, prune *rehearsal.Prune) error {
	protected := prune.Kept || prune.AsksFirst
	if protected && prune.Ref.HoldsData() && !slices.ContainsFunc(optionsOf(prune.Live), isAboutPruning) {
		finding := diagnose.Unverified(prune.Ref,
			"Only the Application's Prune option protects it, and Argo CD before 3.4 ignores that and deletes it.")
		finding.Remedy = "Annotate it with " + optionsMark.Last() + "=" + noPrune + "."
		p.Report(finding)
	}
	return nil
}
