package check

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/manifest"
	"github.com/unsnag/unsnag/job/internal/record"
	"github.com/unsnag/unsnag/job/internal/snag"
)

var codeOwnership = explain(snag.Explanation{
	Code:     "ownership",
	Title:    "An object of the chart exists and is not this release's",
	Symptoms: []string{"exists and cannot be imported into the current release: invalid ownership metadata", "existing resource conflict"},
	Cause:    "It was created by hand, by a hook, from crds/, under another apiVersion, or by another release or tool.",
	Repair: "Sets Helm's label and annotations, and helm.sh/resource-policy=keep so that a rollback cannot delete it. " +
		"--allow takeover is needed if a release, controller or GitOps tool may still own it, or if adopting would overwrite a Secret's data. " +
		"An owner counts as gone only when that is proven. Taken from a release, the object is also removed from that release's stored manifest.",
	Risk: "The upgrade overwrites every field that the chart sets. A former owner that still has the object in its chart fails its next upgrade.",
})

func ownership(ctx context.Context, s *Scope) error {
	if s.Deployer == snag.ArgoCD {
		return nil
	}
	return each(ctx, s.changes(), s.adopt)
}

func (s *Scope) adopt(ctx context.Context, c change) error {
	if c.Live == nil || record.Owned(c.Live, s.Release) {
		return nil
	}
	if c.Base != nil && c.Base.GetAPIVersion() == c.Ref.APIVersion {
		return s.warnOfRival(ctx, c)
	}
	owner, err := s.claimantOf(ctx, c)
	if err != nil {
		return err
	}
	finding := snag.Finding{Code: codeOwnership, Object: c.Ref, Message: "It exists without this release's ownership metadata, and nobody else manages it."}
	if owner.reason != "" {
		finding.Message = "It exists, and " + owner.reason + "."
	}
	if s.Flags.TakeOwnership {
		// Helm takes it anyway. What is left to prevent is its deletion, by the old release or by a rollback.
		moves := owner.store != nil && s.Consent.Allows(snag.Takeover, c.Ref)
		if owner.store != nil && !moves {
			finding.Message += " That release can still delete it or take it back."
			return s.add(ctx, lacking(finding, snag.Takeover.For(c.Ref), false))
		}
		if !moves && !s.Flags.Atomic {
			if owner.reason == "" {
				return nil
			}
			finding.Status, finding.Message = snag.StatusWarning, finding.Message+" Helm is told to take it all the same."
			return s.add(ctx, finding)
		}
		owner.reason = ""
	} else {
		finding.HelmError = fmt.Sprintf("%s %q in namespace %q exists and cannot be imported into the current release: invalid ownership metadata", c.Ref.Kind, c.Ref.Name, c.Ref.Namespace)
	}
	finding.Repair = repairBy("adopt it into the release")
	if owner.store != nil {
		if busy, err := s.disown(ctx, owner.store, c.Ref, finding.Repair); err != nil {
			return err
		} else if busy && s.Consent.Allows(snag.Takeover, c.Ref) {
			finding.Status, finding.Repair = snag.StatusWaiting, nil
			finding.Message += " That release has an operation pending."
			return s.add(ctx, finding)
		}
	} else if owner.reason != "" {
		finding.Repair.Risks = []string{"The upgrade overwrites what the chart sets, and whatever managed the object may change or delete it again."}
	}
	finding.Repair.Risks = append(finding.Repair.Risks, adoptionRisks(c)...)
	stamped := s.realise(c, unchanged(c).edited(func(live object) { s.stampAdopted(c, live) }), "")
	finding.Repair.Steps = append(finding.Repair.Steps, stamped.Steps...)
	if owner.reason != "" {
		finding = s.given(snag.Takeover, finding, true)
	}
	return s.add(ctx, finding)
}

// warnOfRival tells of an object in the baseline that another release has taken since. Helm checks no ownership there.
func (s *Scope) warnOfRival(ctx context.Context, c change) error {
	rival, err := s.owningRelease(ctx, c.Live)
	if err != nil || rival.reason == "" {
		return err
	}
	return s.add(ctx, snag.Finding{
		Code: codeOwnership, Status: snag.StatusWarning, Object: c.Ref, Remedy: "Keep it in one of the two charts only.",
		Message: "It now " + rival.reason + ". The upgrade takes it back, and that release can still overwrite or delete it.",
	})
}

// applyRemoves reports whether the upgrade removes a field that the chart lacks because Helm wrote it for a former
// release: all releases apply under one manager's name.
func applyRemoves(c change, path fields.Path) bool {
	return c.ServerSide && len(fields.OwnersOf(c.Live).Where(byHelm).Holding(path)) > 0
}

func adoptionRisks(c change) []string {
	if c.Base != nil {
		return nil
	}
	if c.Replace {
		if record.Kept(c.Target) {
			return nil
		}
		return []string{"--force erases the keep annotation, so rolling back would delete the object. Leave out --force for this upgrade."}
	}
	pod := podSpecPath(c.Ref)
	if pod == nil {
		return nil
	}
	var extra []string
	for _, live := range pod.Child("containers").Items(c.Live) {
		name := fields.At("name")
		if !slices.ContainsFunc(pod.Child("containers").Items(c.Target), func(charted object) bool { return name.Same(live, charted) }) {
			extra = append(extra, name.Text(live))
		}
	}
	if len(extra) == 0 {
		return nil
	}
	return []string{"Containers that the chart lacks go on running beside its own: " + list(extra) + ". Remove any that the chart only names differently."}
}

func (s *Scope) stampAdopted(c change, obj object) {
	record.Stamp(obj, s.Release)
	if c.Base == nil && !record.Kept(obj) {
		record.ResourcePolicy.Set(obj, record.Keep)
		mark.Set(obj, markAdopted)
	} else if c.Base == nil && !record.Kept(c.Target) && applyRemoves(c, record.ResourcePolicy) {
		fields.Share(obj, snag.FieldManager, record.ResourcePolicy)
	}
	// Another tool prunes by its marks, and a hook's would outlive it.
	stale := foreignMarks()
	for name := range obj.GetAnnotations() {
		if strings.HasPrefix(name, record.HookEvents.Last()) {
			stale = append(stale, fields.At("metadata", "annotations", name))
		}
	}
	for _, path := range stale {
		if !path.Has(c.Target) {
			path.Remove(obj)
		}
	}
}

// disown adds the steps that take an object out of another release, whose upgrade and uninstall delete by the stored
// manifest. It reports whether that release is busy.
func (s *Scope) disown(ctx context.Context, store *record.Store, ref snag.Ref, repair *snag.Repair) (bool, error) {
	history, err := store.History(ctx)
	if err != nil {
		return false, err
	}
	for _, stored := range slices.Compact([]*record.Record{history.Baseline(), history.Last()}) {
		if stored == nil {
			continue
		}
		docs, err := s.Parser.Parse(stored.Payload.Manifest)
		if err != nil {
			return false, err
		}
		listed := false
		text, err := manifest.Rewrite(docs, func(doc object) object {
			if !manifest.Names(doc, ref, store.Release.Namespace) {
				return doc
			}
			listed = true
			return nil
		})
		if err != nil {
			return false, err
		}
		if listed {
			step, err := stored.Rewrite(stored.Payload.Edit().WithManifest(text))
			if err != nil {
				return false, err
			}
			repair.Steps = append(repair.Steps, step)
		}
	}
	repair.Summary = fmt.Sprintf("move it from release %s into this one", store.Release.Name)
	repair.Risks = []string{fmt.Sprintf("Release %s fails its next upgrade unless its chart drops the object, and cannot roll back to a revision that has it.", store.Release.Name)}
	return history.Last() != nil && record.Pending(history.Last().Status()), nil
}
