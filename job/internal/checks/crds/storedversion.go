package crds

import (
	"context"
	"maps"
	"slices"

	kubeversion "k8s.io/apimachinery/pkg/version"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/pick"
	"github.com/unsnag/unsnag/job/internal/rehearsal"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// StoredVersions finds a templated definition that drops a version in which resources may be stored.
var StoredVersions = &diagnose.Check{
	Name:    "stored-versions",
	Codes:   []*snag.Explanation{codeStoredVersion},
	Phase:   diagnose.Objects,
	After:   []string{"field-conflicts"},
	Refused: storedVersions,
}

var codeStoredVersion = &snag.Explanation{
	Code:  "crd-stored-version",
	Title: "A CRD drops a version that resources are stored in",
	Symptoms: []string{
		"status.storedVersions[0]: Invalid value: ... must appear in spec.versions",
		"must remain in spec.versions",
	},
	Cause: "The server keeps a version until every resource has been rewritten in another and the CRD's status " +
		"says so.",
	Repair: "With --allow crds, unsnag makes the CRD serve both versions and store the new one. It then rewrites " +
		"every resource, and clears the old version from the status.",
	Risk: "The migration cannot be undone. Fields that the new version lacks are pruned, which needs --allow " +
		"crds=NAME.",
}

var storedIn = fields.At("status", "storedVersions")

func storedVersions(ctx context.Context, p *diagnose.Pass, c *rehearsal.Change) error {
	if !c.Ref.Is(snag.CRD) || !c.Refusal.For(cluster.Invalid) {
		return nil
	}
	dropped := droppedStoredVersions(c.Target, c.Live)
	if len(dropped) == 0 {
		return nil
	}
	finding := diagnose.Refusal(codeStoredVersion, c)
	finding.Message = "The chart drops " + snag.List(dropped) + ", in which resources may still be stored."
	if storesOlder(c.Target, c.Live) {
		finding.Remedy = "That is a downgrade, which unsnag never makes. Use a newer chart."
		p.Report(finding)
		return nil
	}
	return planUpdate(ctx, p, c.Target, c.Live, finding)
}

// storesOlder reports whether the chart's definition would go back to an earlier storage version.
func storesOlder(crd, live fields.Object) bool {
	return kubeversion.CompareKubeAwareVersionStrings(cluster.StorageVersion(crd), cluster.StorageVersion(live)) < 0
}

func droppedStoredVersions(crd, live fields.Object) []string {
	kept := versionsOf(crd)
	return pick.Where(storedIn.Texts(live), func(name string) bool { return kept[name] == nil })
}

// servingBoth returns the chart's definition with the live versions that it drops, none of them for storage.
func servingBoth(crd, live fields.Object) fields.Object {
	both := crd.DeepCopy()
	var versions []any
	for _, listed := range crdVersions.Items(both) {
		versions = append(versions, listed.Object)
	}
	for _, listed := range crdVersions.Items(live.DeepCopy()) {
		if versionsOf(crd)[fields.At("name").Text(listed)] == nil {
			listed.Object["storage"] = false
			versions = append(versions, listed.Object)
		}
	}
	crdVersions.Set(both, versions)
	return both
}

// migration returns the steps that move every resource to the storage version of the definition that apply sets.
func migration(apply snag.Step, crd fields.Object, instances []fields.Object) []snag.Step {
	group, target := cluster.KindOf(crd).Group, cluster.StorageVersion(apply.After)
	var retired []string
	for _, name := range slices.Sorted(maps.Keys(versionsOf(apply.Before))) {
		if versionsOf(crd)[name] == nil {
			retired = append(retired, group+"/"+name)
		}
	}
	steps := []snag.Step{apply}
	for _, instance := range instances {
		ref := snag.RefOf(instance)
		ref.APIVersion = group + "/" + target
		steps = append(steps, snag.Step{
			Op: snag.OpRewrite, Object: ref, Retired: retired, Dependent: true, Final: true,
		})
	}

	// The server adds the new version to the status by itself.
	before := apply.Before.DeepCopy()
	if names := storedIn.Texts(before); !slices.Contains(names, target) {
		storedIn.Item(len(names)).Set(before, target)
	}
	status := snag.Patch(before, func(after fields.Object) { storedIn.Set(after, []any{target}) })
	status.Subresource, status.Final = "status", true
	return append(steps, status)
}
