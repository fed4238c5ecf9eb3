package crds

import (
	"context"
	"fmt"
	"slices"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/pick"
	"github.com/unsnag/unsnag/job/internal/rehearsal"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// update reports a live CRD that is not the chart's. With required, the upgrade cannot pass unless it is brought
// to that.
func update(ctx context.Context, p *diagnose.Pass, crd, live fields.Object, required bool) error {
	finding := diagnose.Finding{Code: codeStale, Object: snag.RefOf(crd), Optional: !required}
	if isOlder(crd, live) {
		finding.Message = "The chart's definition is older than the installed one, which is left as it is. " +
			whatDiffers(crd, live)
		finding.Remedy = "Use a newer chart, or --skip-crds."
		p.Report(finding)
		return nil
	}
	gains := onlyIn(crd, live)
	finding.Message = whatDiffers(crd, live)
	misfit := pick.First(resourcesOf(p, crd), func(c *rehearsal.Change) bool { return needsUpdate(c, gains) })
	if misfit != nil {
		finding.Message += fmt.Sprintf(" The chart's %s does not fit it.", misfit.Ref)
		finding.Optional = false
	}
	// Planning reads every resource of the kind, which a mere warning is not worth.
	if finding.Optional && !p.Granted(snag.CRDs, finding.Object) {
		finding.Needs.Grant = snag.CRDs
		p.Report(finding)
		return nil
	}
	return planUpdate(ctx, p, crd, live, finding)
}

// isOlder reports whether the chart's definition would be a step back.
func isOlder(crd, live fields.Object) bool {
	if labelledOlder(crd, live) {
		return true
	}
	retires := len(droppedStoredVersions(crd, live)) > 0 && !storesOlder(crd, live)
	return !retires && len(onlyIn(crd, live)) == 0 && len(onlyIn(live, crd)) > 0
}

// needsUpdate reports whether a resource of the chart uses what the installed definition lacks, or is refused by it.
func needsUpdate(c *rehearsal.Change, gains []schemaField) bool {
	if c.Live == nil && c.Refusal.For(cluster.Invalid, cluster.Schema) {
		return true
	}
	return slices.ContainsFunc(gains, func(gain schemaField) bool {
		return gain.version == c.Ref.GVK().Version && holds(c.Target.Object, gain.names)
	})
}

// planUpdate reports the finding with the repair that applies the chart's definition.
func planUpdate(ctx context.Context, p *diagnose.Pass, crd, live fields.Object, finding diagnose.Finding) error {
	instances, err := affectedInstances(ctx, p, crd, live)
	if err != nil {
		return err
	}
	made := updateRepair(p, crd, live, instances)
	objection, err := p.Rehearser.CanWrite(ctx, made.Steps[0])
	switch {
	case err != nil:
		return err
	case objection.For(cluster.Forbidden):
		// Without consent the report asks for that first.
		if p.Granted(snag.CRDs, finding.Object) {
			return &snag.PermissionError{Rules: []snag.Rule{objection.Rule}}
		}
	case objection != nil:
		finding.Message += " The server refuses the chart's: " + objectionText(finding.Object, objection)
		p.Report(finding)
		return nil
	}
	finding.Repair, finding.Needs.Grant = made, snag.CRDs
	if lost := lostFields(crd, live, instances); len(lost) > 0 {
		finding.Message += " Stored resources use " + snag.Names(lost) + ", which the chart's definition drops."
		finding.Needs.ByName = true
		made.Irreversible = "the server prunes the dropped fields from the stored resources"
	}
	p.Report(finding)
	return nil
}

// affectedInstances returns the stored resources if the update drops anything. No such update is safe without them.
func affectedInstances(ctx context.Context, p *diagnose.Pass, crd, live fields.Object) ([]fields.Object, error) {
	served := cluster.ServedBy(live)
	if len(served) == 0 || len(onlyIn(live, crd)) == 0 {
		return nil, nil
	}
	resource, isServed, err := p.World.Resolve(ctx, served[0].GroupVersionKind)
	if err != nil || !isServed {
		return nil, err
	}
	instances, err := p.World.List(ctx, cluster.Query{Resource: resource})
	if cluster.Refused(err, cluster.Forbidden) {
		return nil, &snag.PermissionError{Rules: []snag.Rule{resource.Rule("", "get", "list", "patch")}}
	}
	return instances, err
}

func updateRepair(p *diagnose.Pass, crd, live fields.Object, instances []fields.Object) *snag.Repair {
	migrates := len(droppedStoredVersions(crd, live)) > 0
	apply := func(definition fields.Object) snag.Step {
		return snag.Step{
			Op: snag.OpApply, Object: snag.RefOf(crd), Before: live, After: definition,
			Manager: p.Deployer.Manager, Final: migrates,
		}
	}
	if !migrates {
		return snag.RepairBy("update the CRD by server-side apply", apply(crd))
	}
	steps := append(migration(apply(servingBoth(crd, live)), crd, instances), apply(crd))
	made := snag.RepairBy("migrate its resources to the new stored version, and update the CRD", steps...)
	made.Irreversible = "resources stay stored in the new version"
	return made
}

// lostFields returns the fields that stored resources use and that the chart's definition would prune.
func lostFields(crd, live fields.Object, instances []fields.Object) []schemaField {
	candidates := onlyIn(live, crd)
	// Without a webhook, a resource keeps only those fields that its new version has too.
	if fields.Spec.Child("conversion", "strategy").Text(crd) != "Webhook" {
		stored := rootSchema.Map(versionsOf(crd)[cluster.StorageVersion(crd)])
		for _, name := range droppedStoredVersions(crd, live) {
			for _, names := range fieldsOnlyIn(rootSchema.Map(versionsOf(live)[name]), stored, nil) {
				candidates = append(candidates, schemaField{name, names})
			}
		}
	}
	return pick.Where(candidates, func(field schemaField) bool {
		uses := func(instance fields.Object) bool { return holds(instance.Object, field.names) }
		return len(field.names) > 0 && slices.ContainsFunc(instances, uses)
	})
}
