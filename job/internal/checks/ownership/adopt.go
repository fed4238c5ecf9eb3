// Package ownership checks whose the chart's objects are, and keeps Helm from deleting what is not its own.
package ownership

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/unsnag/unsnag/job/internal/deployer"
	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/owners"
	"github.com/unsnag/unsnag/job/internal/pick"
	"github.com/unsnag/unsnag/job/internal/record"
	"github.com/unsnag/unsnag/job/internal/rehearsal"
	"github.com/unsnag/unsnag/job/internal/remedy"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/workload"
)

// Adopt finds the chart's objects that exist and that Helm would refuse as not this release's.
var Adopt = &diagnose.Check{
	Name:   "adopt",
	Codes:  []*snag.Explanation{codeOwnership},
	Phase:  diagnose.Objects,
	After:  []string{"terminating"},
	Needs:  deployer.Profile.KeepsRecords,
	Change: adopt,
}

var codeOwnership = &snag.Explanation{
	Code:  "ownership",
	Title: "An object of the chart exists and is not this release's",
	Symptoms: []string{
		"exists and cannot be imported into the current release: invalid ownership metadata",
		"existing resource conflict",
	},
	Cause: "It was created by hand, by a hook, from crds/, under another apiVersion, or by another release or " +
		"tool.",
	Repair: "unsnag sets Helm's label and annotations, and helm.sh/resource-policy=keep so that a rollback cannot " +
		"delete the object. This needs --allow takeover if it would overwrite a Secret's data, or if a release, " +
		"controller or GitOps tool may still own the object. An owner counts as gone only when that is proven. An " +
		"object from another release is also taken out of that release's stored manifest.",
	Risk: "The upgrade overwrites every field that the chart sets. A former owner that still has the object in " +
		"its chart fails its next upgrade. If that release tries a rollback without unsnag, its uninstall " +
		"afterwards deletes the object.",
}

func adopt(ctx context.Context, p *diagnose.Pass, c *rehearsal.Change) error {
	if c.Live == nil || record.Owned(c.Live, p.Release) {
		return nil
	}
	if c.Base != nil && c.Base.GetAPIVersion() == c.Ref.APIVersion {
		return warnOfRival(ctx, p, c)
	}
	owner, err := claimantOf(ctx, p, c)
	if err != nil {
		return err
	}
	finding := diagnose.Finding{
		Code: codeOwnership, Object: c.Ref,
		Message: "It exists without this release's ownership metadata, and nobody else manages it.",
	}
	if owner.reason != "" {
		finding.Message = "It exists, and " + owner.reason + "."
	}
	if p.Flags.TakeOwnership {
		secureTaken(p, c, owner, finding)
		return nil
	}
	if owner.reason == "" && rollsBackOverAHook(p, c) {
		return nil
	}
	if p.Operation != snag.RollingBack { // a rollback would overwrite it unasked, or fail for another reason
		finding.HelmError = fmt.Sprintf(
			"%s %q in namespace %q exists and cannot be imported into the current release: invalid ownership metadata",
			c.Ref.Kind, c.Ref.Name, c.Ref.Namespace)
	}
	reportAdoption(p, c, owner, finding)
	return nil
}

// rollsBackOverAHook reports whether the object is a hook's by now, and a rollback makes it an ordinary one unaided.
func rollsBackOverAHook(p *diagnose.Pass, c *rehearsal.Change) bool {
	applies := p.Operation == snag.RollingBack && c.ServerSide && c.Refusal == nil
	return applies && record.HookEvents.Has(c.Live) && applyRemoves(c, record.HookEvents)
}

// secureTaken deals with an object that Helm is told to take anyway. What is left to prevent is its deletion, by the
// old release or by a rollback.
func secureTaken(p *diagnose.Pass, c *rehearsal.Change, owner claimant, finding diagnose.Finding) {
	finding.Optional = true
	switch {
	case owner.store != nil && p.Granted(snag.Takeover, c.Ref):
		reportAdoption(p, c, owner, finding)
	case owner.store != nil:
		finding.Message += " That release can still delete it or take it back."
		finding.Needs.Grant = snag.Takeover
		p.Report(finding)
	case p.Flags.Atomic:
		reportAdoption(p, c, claimant{}, finding)
	case owner.reason != "":
		finding.Message += " Helm is told to take it all the same."
		p.Report(finding)
	}
}

// reportAdoption reports the finding with the repair that makes the object this release's.
func reportAdoption(p *diagnose.Pass, c *rehearsal.Change, owner claimant, finding diagnose.Finding) {
	made := snag.RepairBy("adopt it into the release")
	if owner.reason != "" {
		finding.Needs.Grant = snag.Takeover
		made.Risks = []string{
			"The upgrade overwrites what the chart sets, " +
				"and whatever managed the object may change or delete it again.",
		}
	}
	if owner.store != nil {
		if last := owner.newest; last != nil && record.Pending(last.Status()) && p.Granted(snag.Takeover, c.Ref) {
			finding.Status = snag.StatusWaiting
			finding.Message += " That release has an operation pending."
			finding.Remedy = fmt.Sprintf("Let it end. If it is dead, run `unsnag scan %s -n %s --fix`.",
				owner.store.Release.Name, owner.store.Release.StorageNamespace)
			p.Report(finding)
			return
		}
		made = disown(owner, c.Ref)
	}
	stamped := remedy.Unchanged(c).Edited(func(live fields.Object) { stampAdopted(p, c, live) })
	for _, step := range stamped.Repair(p, c, "").Steps {
		// Helm overwrites what is adopted, so a value or an owner that is new since the plan needs a new verdict.
		step.Exact = step.Op == snag.OpPatch
		made.Steps = append(made.Steps, step)
	}
	made.Risks = append(made.Risks, adoptionRisks(c)...)
	finding.Repair = made
	p.Report(finding)
}

// warnOfRival tells of an object in the baseline that another release has taken since. Helm checks no ownership there.
func warnOfRival(ctx context.Context, p *diagnose.Pass, c *rehearsal.Change) error {
	rival, err := owningRelease(ctx, p, c.Live)
	if err != nil || rival.reason == "" {
		return err
	}
	p.Report(diagnose.Finding{
		Code: codeOwnership, Object: c.Ref, Optional: true,
		Message: "It now " + rival.reason + ". The upgrade takes it back, " +
			"and that release can still overwrite or delete it.",
		Remedy: "Keep it in one of the two charts only.",
	})
	return nil
}

// applyRemoves reports whether the upgrade removes a field that the chart lacks because Helm wrote it for a former
// release: all releases apply under one manager's name.
func applyRemoves(c *rehearsal.Change, path fields.Path) bool {
	return c.ServerSide && len(fields.OwnersOf(c.Live).Where(record.ByHelm).Holding(path)) > 0
}

func adoptionRisks(c *rehearsal.Change) []string {
	switch {
	case c.Base != nil, c.Replace && record.Kept(c.Target):
		return nil
	case c.Replace:
		return []string{
			"--force erases the keep annotation, so rolling back would delete the object. " +
				"Leave out --force for this upgrade.",
		}
	}
	charted := containerNames(c.Target)
	extra := pick.Where(containerNames(c.Live), func(name string) bool { return !slices.Contains(charted, name) })
	if len(extra) == 0 {
		return nil
	}
	return []string{"Containers that the chart lacks go on running beside its own: " + snag.List(extra) +
		". Remove any that the chart only names differently."}
}

func containerNames(obj fields.Object) []string {
	pod := workload.PodSpec(snag.RefOf(obj))
	if pod == nil {
		return nil
	}
	var names []string
	for _, container := range pod.Child("containers").Items(obj) {
		names = append(names, fields.At("name").Text(container))
	}
	return names
}

func stampAdopted(p *diagnose.Pass, c *rehearsal.Change, obj fields.Object) {
	record.Stamp(obj, p.Release)
	switch {
	case c.Base != nil: // it was the release's before, under another API version
	case !record.Kept(obj):
		record.ResourcePolicy.Set(obj, record.Keep)
		record.Origin.Set(obj, record.Adopted)
	case !record.Kept(c.Target) && applyRemoves(c, record.ResourcePolicy):
		fields.Share(obj, snag.FieldManager, record.ResourcePolicy)
	}

	// Another tool prunes by its marks, and a hook's would outlive it.
	stale := owners.Marks()
	for name := range obj.GetAnnotations() {
		if strings.HasPrefix(name, record.HookEvents.Last()) {
			stale = append(stale, fields.Annotations.Child(name))
		}
	}
	for _, path := range stale {
		if !path.Has(c.Target) {
			path.Remove(obj)
		}
	}
}

// disown returns the repair that takes an object out of another release, whose upgrade and uninstall delete by the
// stored manifest.
func disown(owner claimant, ref snag.Ref) *snag.Repair {
	other, name := owner.store, owner.store.Release.Name
	made := snag.RepairBy(fmt.Sprintf("move it from release %s into this one", name))
	made.Risks = []string{fmt.Sprintf("Release %s fails its next upgrade unless its chart drops the object, "+
		"and cannot roll back to a revision that has it.", name)}
	cleansUp := func(hook record.Hook) bool { return hook.FiresOn(record.PreDelete, record.PostDelete) }
	if owner.newest != nil && slices.ContainsFunc(owner.newest.Payload.Hooks, cleansUp) {
		made.Risks = append(made.Risks, fmt.Sprintf("The delete hooks of release %s may still remove it or its data. "+
			"Uninstall that release with --no-hooks.", name))
	}
	made.Leaves = &snag.Departure{Object: ref, From: snag.Storage{Release: other.Release, Driver: other.Resource.Kind}}
	return made
}
