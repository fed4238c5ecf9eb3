package check

import (
	"context"
	"fmt"
	"slices"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/manifest"
	"github.com/unsnag/unsnag/job/internal/rehearsal"
	"github.com/unsnag/unsnag/job/internal/snag"
)

var codeStaleCRD = explain(snag.Explanation{
	Code:     "stale-crd",
	Title:    "An installed CRD is not the chart's",
	Symptoms: []string{"field not declared in schema", "Warning: unknown field", "no matches for kind"},
	Cause:    "Helm never updates a CRD from crds/, so new fields are dropped or refused.",
	Repair: "With --allow crds, updates it by server-side apply and migrates stored versions. Without, it is a warning, and blocks only if the chart's own resources " +
		"would lose fields. A definition that only lacks live versions or fields is older, and is never applied. One that adds some and drops others " +
		"must be named, as --allow crds=NAME, if a stored resource uses what is dropped.",
	Risk: "A CRD is shared by the whole cluster. Dropped fields are pruned from the stored resources.",
})

var codeStoredVersion = explain(snag.Explanation{
	Code:     "crd-stored-version",
	Title:    "A CRD drops a version that resources are stored in",
	Symptoms: []string{"status.storedVersions[0]: Invalid value: ... must appear in spec.versions", "must remain in spec.versions"},
	Cause:    "The server keeps a version until every resource has been rewritten in another and the CRD's status says so.",
	Repair:   "With --allow crds, serves both versions and stores the new one, rewrites every resource, and then clears the old version from the status.",
	Risk:     "The migration cannot be undone. Fields that the new version lacks are pruned, which needs --allow crds=NAME.",
})

var storedIn = fields.At("status", "storedVersions")

func staleCRDs(ctx context.Context, s *Scope) error {
	var unread []string
	for _, crd := range s.managedCRDs() {
		ref := snag.RefOf(crd.Outline)
		live, allowed, err := s.peek(ctx, ref)
		switch {
		case err != nil:
		case !allowed:
			unread = append(unread, ref.Name)
		case live == nil || s.upToDate(crd, live):
		case s.Cluster.Redefines(ref.Key()):
			err = s.warnOfDroppedFields(ctx, crd.Whole(), live)
		default:
			err = s.staleCRD(ctx, crd.Whole(), live)
		}
		if err != nil {
			return err
		}
	}
	if len(unread) > 0 {
		return s.cannotVerify(ctx, snag.Ref{}, "This job may not read CRDs, so it cannot tell whether these are up to date: "+list(unread)+".")
	}
	return nil
}

// upToDate reports whether the live definition is the chart's. Descriptions count only where something would apply
// them: on their own they are not worth a warning.
func (s *Scope) upToDate(crd rehearsal.FolderCRD, live object) bool {
	applied := s.Consent.Allows(snag.CRDs, snag.RefOf(live)) || s.Rehearser.InstallsCRDs(s.Result.Install)
	return !applied && manifest.SameButDescriptions(defining(crd.Outline).Object, defining(live).Object) || sameDefinition(crd.Whole(), live)
}

func (s *Scope) staleCRD(ctx context.Context, crd, live object) error {
	if !s.Rehearser.InstallsCRDs(s.Result.Install) || !s.Result.ServerSide && !s.ReplaceCRDs {
		return s.updateCRD(ctx, crd, live, false)
	}
	// The deployer applies it. Helm does so without force, and no deployer migrates stored versions.
	conflicts := s.Deployer == snag.Helm4 && len(fields.OwnersOf(live).Besides(s.manager()).Holding(wholes(fields.Unmet(crd, live))...)) > 0
	if conflicts || len(droppedStoredVersions(crd, live)) > 0 {
		return s.updateCRD(ctx, crd, live, true)
	}
	s.Outdated = true
	return s.Cluster.Redefine(crd)
}

// warnOfDroppedFields tells what is lost when the deployer itself applies the definition.
func (s *Scope) warnOfDroppedFields(ctx context.Context, crd, live object) error {
	drops := onlyIn(live, crd)
	if len(drops) == 0 {
		return nil
	}
	return s.add(ctx, snag.Finding{
		Code: codeStaleCRD, Status: snag.StatusWarning, Object: snag.RefOf(crd), Remedy: "If other releases need that, use a newer chart, or --skip-crds.",
		Message: "The deployer applies the chart's definition, which lacks " + fieldList(drops) + ". The server prunes that from every stored resource.",
	})
}

// updateCRD plans to bring a live CRD to the chart's definition. With fails, the upgrade cannot pass without that.
func (s *Scope) updateCRD(ctx context.Context, crd, live object, fails bool) error {
	gains, drops := onlyIn(crd, live), onlyIn(live, crd)
	finding := snag.Finding{Code: codeStaleCRD, Object: snag.RefOf(crd), Message: "The installed definition differs from the chart's."}
	retires := len(droppedStoredVersions(crd, live)) > 0 && !storesOlder(crd, live)
	if len(gains) == 0 && len(drops) > 0 && !retires || labelledOlder(crd, live) {
		finding.Message, finding.Remedy = "The chart's definition is older than the installed one, which is left as it is.", "Use a newer chart, or --skip-crds."
		if !fails {
			finding.Status = snag.StatusWarning
		}
		return s.add(ctx, finding)
	}
	if len(gains) > 0 {
		finding.Message = "The installed definition lacks " + fieldList(gains) + "."
	}
	for _, c := range s.resourcesOf(crd) {
		used := where(gains, func(gain schemaField) bool {
			return gain.version == c.Ref.GVK().Version && holds(c.Target.Object, gain.names)
		})
		if len(used) > 0 || c.Refusal.For(cluster.Invalid, cluster.Schema) && c.Live == nil {
			finding.Message += fmt.Sprintf(" The chart's %s does not fit it.", c.Ref)
			fails = true
			break
		}
	}
	if !fails && !s.Consent.Allows(snag.CRDs, finding.Object) {
		return s.add(ctx, lacking(finding, snag.CRDs.For(finding.Object), false))
	}
	return s.planCRDUpdate(ctx, crd, live, finding, fails)
}

func (s *Scope) planCRDUpdate(ctx context.Context, crd, live object, finding snag.Finding, fails bool) error {
	repair := repairBy("update the CRD by server-side apply")
	drops, dropped := onlyIn(live, crd), droppedStoredVersions(crd, live)
	var instances []object
	if len(drops) > 0 {
		var allowed bool
		var err error
		if instances, allowed, err = s.instancesOf(ctx, live, false); err != nil {
			return err
		}
		if served := cluster.ServedBy(live); !allowed && len(served) > 0 {
			return &snag.PermissionError{Rules: []snag.Rule{served[0].Rule("", "get", "list", "patch")}}
		}
	}
	apply := func(definition object) snag.Step {
		return snag.Step{Op: snag.OpApply, Object: finding.Object, Before: live, After: definition, Manager: s.manager(), Final: len(dropped) > 0}
	}
	if len(dropped) > 0 {
		repair.Steps, repair.Summary = migration(apply(servingBoth(crd, live)), crd, instances), "migrate its resources to the new stored version, and update the CRD"
		repair.Irreversible = "resources stay stored in the new version"
	}
	repair.Steps = append(repair.Steps, apply(crd))
	objection, err := s.Rehearser.CanWrite(ctx, repair.Steps[0])
	switch {
	case err != nil:
		return err
	case objection.For(cluster.Forbidden) && s.Consent.Allows(snag.CRDs, finding.Object):
		return &snag.PermissionError{Rules: []snag.Rule{objection.Rule}}
	case objection != nil && !objection.For(cluster.Forbidden):
		finding.Message += " The server refuses the chart's: " + helmError(&rehearsal.Change{Ref: finding.Object}, objection)
		if !fails {
			finding.Status = snag.StatusWarning
		}
		return s.add(ctx, finding)
	}
	finding.Repair = repair
	if lost := lostFields(crd, live, instances); len(lost) > 0 {
		finding.Message += " Stored resources use " + fieldList(lost) + ", which the chart's definition drops."
		repair.Irreversible = "the server prunes the dropped fields from the stored resources"
		if !s.Consent.Names(snag.CRDs, finding.Object) {
			return s.add(ctx, lacking(finding, snag.CRDs.For(finding.Object), fails))
		}
	}
	return s.add(ctx, s.given(snag.CRDs, finding, fails))
}

// lostFields returns the fields that stored resources use and that the chart's definition would prune.
func lostFields(crd, live object, instances []object) []schemaField {
	candidates := onlyIn(live, crd)
	root := fields.At("schema", "openAPIV3Schema")
	if spec.Child("conversion", "strategy").Text(crd) != "Webhook" {
		for _, name := range droppedStoredVersions(crd, live) {
			for _, names := range fieldsOnlyIn(root.Map(versionsOf(live)[name]), root.Map(versionsOf(crd)[storageVersion(crd)]), nil) {
				candidates = append(candidates, schemaField{name, names})
			}
		}
	}
	return where(candidates, func(field schemaField) bool {
		return len(field.names) > 0 && slices.ContainsFunc(instances, func(instance object) bool { return holds(instance.Object, field.names) })
	})
}

func storedVersions(ctx context.Context, s *Scope) error {
	return each(ctx, s.changes(), func(ctx context.Context, c change) error {
		if !c.Ref.Is(snag.CRD) || !c.Refusal.For(cluster.Invalid) || len(droppedStoredVersions(c.Target, c.Live)) == 0 {
			return nil
		}
		finding := snag.Finding{
			Code: codeStoredVersion, Object: c.Ref, HelmError: helmError(c, c.Refusal),
			Message: "The chart drops " + list(droppedStoredVersions(c.Target, c.Live)) + ", in which resources may still be stored.",
		}
		if storesOlder(c.Target, c.Live) {
			finding.Remedy = "That is a downgrade, which unsnag never makes. Use a newer chart."
			return s.add(ctx, finding)
		}
		return s.planCRDUpdate(ctx, c.Target, c.Live, finding, true)
	})
}
