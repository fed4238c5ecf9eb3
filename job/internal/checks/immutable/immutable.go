// Package immutable checks the changes that no update can make, and plans to recreate their objects.
package immutable

import (
	"context"
	"fmt"
	"slices"

	"github.com/unsnag/unsnag/job/internal/checks/admission"
	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/rehearsal"
	"github.com/unsnag/unsnag/job/internal/remedy"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/workload"
)

// RefusedChanges finds the objects that the server would create as the chart has them, and refuses to update to that.
var RefusedChanges = &diagnose.Check{
	Name:  "refused-changes",
	Codes: append(slices.Clip(admission.RejectionCodes), codeImmutable),
	Phase: diagnose.Objects,
	// Recreating is the harshest repair, and a StatefulSet forgets by it which template last ran.
	After:   []string{"assigned-fields", "leftover-siblings", "stored-versions", "taken-addresses", "stuck-rollout"},
	Run:     refusedWorkloads,
	Refused: refusedChange,
}

// IgnoredChanges finds the immutable changes that the server passes over instead of refusing them.
var IgnoredChanges = &diagnose.Check{
	Name:   "ignored-changes",
	Codes:  []*snag.Explanation{codeImmutable},
	Phase:  diagnose.Objects,
	After:  []string{"adopt", "taken-addresses"},
	Change: ignoredChange,
}

var codeImmutable = &snag.Explanation{
	Code:  "immutable-field",
	Title: "The chart changes a field that cannot change",
	Symptoms: []string{
		"field is immutable",
		"updates to statefulset spec for fields other than",
		"cannot change roleRef",
		"may not change once set",
		"updates to parameters are forbidden",
		"field can not be less than",
		"No error: a Service stays headless.",
	},
	Cause: "The server would accept the chart's object as a new one, but refuses to change the live one to " +
		"match.",
	Repair: "With --allow recreate, unsnag checks the replacement with a dry run, deletes the object and creates " +
		"it again. It appends a revision that Helm can roll back to. A Deployment, StatefulSet or DaemonSet keeps " +
		"its pods, its old code and its Services, and a StatefulSet's claims grow with its template. A Secret or " +
		"ConfigMap keeps its data, but an immutable one that running pods use needs a new name. A Job is deleted " +
		"once it has finished, and Helm creates it. Only a Job or a Service takes the objects that it owns with " +
		"it. A custom resource must be named: --allow recreate=Kind/name. unsnag never recreates a claim, volume, " +
		"Namespace or CRD, nor a workload whose pods another workload would adopt meanwhile.",
	Risk: "The object is absent for a moment. A Service can get a new IP and load balancer, a Job runs again, " +
		"and an operator may destroy what a custom resource stands for. Where a rollback would fail, the plan says so.",
}

var clusterIP = fields.Spec.Child("clusterIP")

// isStored reports whether the object is the server's own, and not a planned replacement.
func isStored(c *rehearsal.Change) bool { return c.Live != nil && c.Live.GetUID() != "" }

func refusedChange(ctx context.Context, p *diagnose.Pass, c *rehearsal.Change) error {
	if keepsItsPods(c.Ref) {
		return nil // refusedWorkloads has had its turn
	}
	changed, err := immutableChanges(ctx, p, c)
	if err != nil || len(changed) == 0 {
		return err
	}
	return recreate(ctx, p, c, changed)
}

// immutableChanges returns the fields for which the server refuses an update. If it would not create the chart's object
// either, it reports that instead.
func immutableChanges(ctx context.Context, p *diagnose.Pass, c *rehearsal.Change) ([]fields.Path, error) {
	if !isStored(c) {
		return nil, nil
	}
	// It is admission, not validation, that refuses to resize a claim of a class which cannot expand.
	if c.Ref.Is(snag.Claim) && c.Refusal.For(cluster.Denied) && !workload.RequestedSize.Same(c.Live, c.Target) {
		return []fields.Path{workload.RequestedSize}, nil
	}
	if !c.Refusal.For(cluster.Invalid) {
		return nil, nil
	}
	objection, err := remedy.ObjectionTo(ctx, p, c, c.Target)
	if err != nil {
		return nil, err
	}
	if objection != nil {
		p.Report(admission.Rejection(c, objection))
		return nil, nil
	}
	if changed := refusedFields(c); len(changed) > 0 {
		return changed, nil
	}
	return refusedAlone(ctx, p, c)
}

func ignoredChange(ctx context.Context, p *diagnose.Pass, c *rehearsal.Change) error {
	if c.PerhapsDisplaced() && c.Refusal == nil {
		return recreateForOtherVersions(ctx, p, c)
	}
	if !isStored(c) || c.Refusal != nil {
		return nil
	}
	staysHeadless := c.Ref.Is(snag.Service) && clusterIP.Text(c.Target) == "" && clusterIP.Text(c.After) == "None"
	if staysHeadless {
		return recreate(ctx, p, c, []fields.Path{clusterIP})
	}
	if keys := sealedKeys(c); len(keys) > 0 {
		return recreate(ctx, p, c, keys)
	}
	return nil
}

func recreate(ctx context.Context, p *diagnose.Pass, c *rehearsal.Change, changed []fields.Path) error {
	finding := newFinding(c, changed)
	switch {
	case c.Ref.HoldsData():
		finding.Remedy = fmt.Sprintf("unsnag never recreates a %s. Put the live value in the chart: %s.",
			c.Ref.Kind, liveValues(finding.Fields))
	case c.Ref.Is(snag.Job, snag.Pod):
		if err := deleteFinished(ctx, p, c, &finding); err != nil {
			return err
		}
	default:
		made, err := replaceObject(ctx, p, c, changed)
		return report(p, c, changed, made, err)
	}
	askConsent(p, finding)
	return nil
}

func deleteFinished(ctx context.Context, p *diagnose.Pass, c *rehearsal.Change, finding *diagnose.Finding) error {
	switch {
	case !workload.Running(c.Live):
		remove := snag.Step{Op: snag.OpDelete, Object: c.Ref, Before: c.Live, Final: true}
		finding.Repair = snag.RepairBy("delete it, and leave it to Helm to create", remove)
		finding.Repair.Risks = []string{"It runs again, and the logs of its last run go."}
		finding.Repair.Irreversible = "creating it again would run it again"
		// A rollback then deletes the new one, and does not run the old one again.
		remedy.Restate(finding.Repair, p, c.Ref, func(fields.Object) fields.Object { return nil })
	case c.Ref.Is(snag.Job):
		finding.Message += " It is deleted only when it has finished."
		return remedy.Await(ctx, p, c.Live, finding)
	default:
		finding.Remedy = "unsnag deletes no running Pod. Delete it yourself, or run it from a Deployment."
	}
	return nil
}
