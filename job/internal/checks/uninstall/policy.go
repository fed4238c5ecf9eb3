// Package uninstall checks what is particular to `helm uninstall`: what it skips, what it leaves, and what hangs.
package uninstall

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/record"
	"github.com/unsnag/unsnag/job/internal/rehearsal"
	"github.com/unsnag/unsnag/job/internal/remedy"
	"github.com/unsnag/unsnag/job/internal/snag"
)

var only = []snag.Operation{snag.Uninstalling}

// IgnoredKeeps finds the objects that are marked to be kept, and that the uninstall would delete.
var IgnoredKeeps = &diagnose.Check{
	Name:  "ignored-keeps",
	Codes: []*snag.Explanation{codeIgnoredKeep},
	Phase: diagnose.Objects,
	After: []string{"foreign-prunes"},
	Only:  only,
	Prune: ignoredKeep,
}

// SkippedObjects finds the objects that are meant to go, and that the uninstall would pass over.
var SkippedObjects = &diagnose.Check{
	Name:  "skipped-objects",
	Codes: []*snag.Explanation{codeSkipped},
	Phase: diagnose.Objects,
	Only:  only,
	Prune: skippedObject,
}

var codeIgnoredKeep = &snag.Explanation{
	Code:     "ignored-keep",
	Title:    "The uninstall would delete an object that is marked to be kept",
	Symptoms: []string{"No error: a claim is gone, although it was annotated with helm.sh/resource-policy=keep."},
	Cause:    "An upgrade reads that annotation from the live object, and an uninstall only from the stored manifest.",
	Repair: "unsnag copies the annotation into the stored manifest. The annotation that unsnag itself sets on " +
		"adoption counts only until a chart with the object is deployed.",
}

var codeSkipped = &snag.Explanation{
	Code:  "skipped-object",
	Title: "The uninstall would skip an object that should be deleted",
	Symptoms: []string{
		"No error: an object stays after the uninstall, and Helm does not list it as kept.",
		"resource(s) were not deleted because they are not owned by this release",
	},
	Cause: "Helm spares an object with any value in helm.sh/resource-policy, even an empty one or delete. From 4.3 " +
		"on, it also spares one that has lost its ownership metadata.",
	Repair: "unsnag takes such a value out of the stored manifest, or restores the metadata of an object that " +
		"Helm created. Claims, volumes, Namespaces, CRDs and Secrets stay, and are only reported.",
}

func ignoredKeep(ctx context.Context, p *diagnose.Pass, prune *rehearsal.Prune) error {
	if prune.Kept || !record.SaysKeep(prune.Live) {
		return nil
	}
	if !record.KeptOnPurpose(prune.Live) && record.Origin.Has(prune.Live) {
		deployed, err := p.Documents(ctx, p.History.LastGood())
		if err != nil || snag.KeysOf(deployed)[prune.Ref.Key()] {
			return err
		}
	}
	p.Report(diagnose.Finding{
		Code: codeIgnoredKeep, Object: prune.Ref, Repair: remedy.Keep(p, prune.Live),
		Message: "It is annotated to be kept, but an uninstall goes by the stored manifest, and would delete it.",
	})
	return nil
}

// notKeeps are what charts put into the annotation when its value is switched off.
var notKeeps = []string{"", "delete", "false", "nil", "none", "null"}

func skippedObject(_ context.Context, p *diagnose.Pass, prune *rehearsal.Prune) error {
	if !prune.Kept || record.SaysKeep(prune.Live) || prune.Ref.Is(snag.Secret) {
		return nil
	}
	finding := diagnose.Finding{Code: codeSkipped, Object: prune.Ref, Optional: true}
	stamp := snag.Patch(prune.Live, func(after fields.Object) { record.Stamp(after, p.Release) })
	policy := record.ResourcePolicy.Text(prune.Stored)
	switch {
	case !remedy.SafeToPrune(p, stamp.After) || belongsToAnother(p, prune.Live):
		return nil
	case !record.Skipped(prune.Stored):
		finding.Message = "It has lost its ownership metadata, so this Helm would leave it behind."
		finding.Repair = snag.RepairBy("put the metadata back", stamp)
	case slices.Contains(notKeeps, strings.ToLower(strings.TrimSpace(policy))):
		doc := prune.Stored.DeepCopy()
		record.ResourcePolicy.Remove(doc)
		finding.Message = fmt.Sprintf("Its resource policy is %q, and Helm skips an object that has any.", policy)
		finding.Repair = remedy.Rebase("take the annotation out of the baseline", prune.Ref, doc)
	default:
		return nil
	}
	p.Report(finding)
	return nil
}

func belongsToAnother(p *diagnose.Pass, live fields.Object) bool {
	return record.ReleaseName.Has(live) && !record.Annotated(live, p.Release)
}
