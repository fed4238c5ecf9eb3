package remedy

import (
	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/record"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/workload"
)

// CanRebase reports whether the document that the deployer diffs against may be changed.
// A first install has none, and giving it one makes it an upgrade.
func CanRebase(p *diagnose.Pass) bool {
	if p.Deployer.Tracker != nil {
		return true
	}
	if p.Operation == snag.Installing {
		return false
	}
	return p.Deployer.EditableRecords() && (!p.Result.Install || !p.Result.TellsInstall)
}

// Rebase returns the repair that puts a document into the baseline, or with a nil one takes the object out.
func Rebase(summary string, ref snag.Ref, doc fields.Object) *snag.Repair {
	return &snag.Repair{Summary: summary, Baseline: []snag.BaselineEdit{{Object: ref, Doc: doc}}}
}

// Prune returns the repair that has Helm delete an object which neither the baseline nor the chart has.
func Prune(ref snag.Ref, doc fields.Object) *snag.Repair {
	return Rebase("add it to the baseline, so that the upgrade deletes it", ref, doc)
}

// Spare returns the repair that keeps Helm from pruning an object, without a mark on it where that can be done.
func Spare(p *diagnose.Pass, live fields.Object) *snag.Repair {
	if CanRebase(p) {
		return Rebase("take it out of the baseline", snag.RefOf(live), nil)
	}
	return Keep(p, live)
}

// Keep returns the repair that marks an object as one which the deployer must not prune.
func Keep(p *diagnose.Pass, live fields.Object) *snag.Repair {
	how := "annotate it with helm.sh/resource-policy=keep"
	if prune := p.Result.Prune(snag.RefOf(live).Key()); prune != nil && p.Operation == snag.Uninstalling {
		doc := prune.Stored.DeepCopy()
		record.ResourcePolicy.Set(doc, record.Keep)
		return Rebase(how, prune.Ref, doc) // an uninstall reads it there
	}
	step := snag.Patch(live, func(after fields.Object) {
		if p.Deployer.Tracker != nil {
			how = p.Deployer.Tracker.Keep(after)
		} else {
			record.ResourcePolicy.Set(after, record.Keep)
		}
	})
	return snag.RepairBy(how, step)
}

// SafeToPrune reports whether a live object may be put into a baseline, from which Helm deletes without any check.
func SafeToPrune(p *diagnose.Pass, live fields.Object) bool {
	if !record.DeployedFor(live, p.Release) {
		return false
	}
	return !snag.RefOf(live).HoldsData() && !workload.DeletesClaims(live, workload.WhenDeleted)
}
