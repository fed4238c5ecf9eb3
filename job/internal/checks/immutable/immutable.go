// Package immutable checks the changes that no update can make, and plans to recreate their objects.
package immutable

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/unsnag/unsnag/job/internal/checks/admission"
	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/pick"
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
	// Recreating is the harshest repair.
	After:   []string{"assigned-fields", "leftover-siblings", "stored-versions", "taken-addresses"},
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
	Cause: "The server accepts the chart's object as a new one, and refuses to turn the live one into it.",
	Repair: "With --allow recreate, deletes the object and creates it again, once a dry run has shown that the " +
		"replacement is valid. A Deployment, StatefulSet or DaemonSet keeps its pods and its live template, " +
		"and is held still if that template needs new labels. A StatefulSet's claims grow with its template. A " +
		"Secret or ConfigMap keeps its data. A Job is deleted once it has finished, and Helm creates it. But " +
		"for a Job or a Service, what the object owns is not deleted with it. A custom resource must be named: " +
		"--allow recreate=Kind/name. A claim, volume, Namespace or CRD is never recreated, nor a workload " +
		"whose pods another one's selector would take meanwhile.",
	Risk: "The object is absent for a moment. A Service can get a new IP and load balancer, a Job runs again, " +
		"and an operator may destroy what a custom resource stands for. `helm rollback` meets the same " +
		"immutable field in reverse.",
}

var clusterIP = fields.Spec.Child("clusterIP")

// stored reports whether the object is the server's own, and not a planned replacement.
func stored(c *rehearsal.Change) bool { return c.Live != nil && c.Live.GetUID() != "" }

func refusedChange(ctx context.Context, p *diagnose.Pass, c *rehearsal.Change) error {
	if !stored(c) {
		return nil
	}
	// It is admission, not validation, that refuses to resize a claim of a class which cannot expand.
	if c.Ref.Is(snag.Claim) && c.Refusal.For(cluster.Denied) && !workload.RequestedSize.Same(c.Live, c.Target) {
		return recreate(ctx, p, c, []fields.Path{workload.RequestedSize})
	}
	if !c.Refusal.For(cluster.Invalid) {
		return nil
	}
	objection, err := remedy.ObjectionTo(ctx, p, c, c.Target)
	if err != nil {
		return err
	}
	if objection != nil {
		p.Report(admission.Rejection(c, objection))
		return nil
	}
	changed := refusedFields(c)
	if len(changed) == 0 {
		if changed, err = refusedAlone(ctx, p, c); err != nil || len(changed) == 0 {
			return err
		}
	}
	return recreate(ctx, p, c, changed)
}

func ignoredChange(ctx context.Context, p *diagnose.Pass, c *rehearsal.Change) error {
	if !stored(c) || c.Refusal != nil {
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

// sealedKeys returns the keys that leave the stringData of an immutable Secret. Helm's patch misses them, and no other
// may remove them.
func sealedKeys(c *rehearsal.Change) []fields.Path {
	if !c.Ref.Is(snag.Secret) || !fields.At("immutable").True(c.Live) {
		return nil
	}
	return pick.Where(fields.Absent(c.Base, c.Target), func(path fields.Path) bool {
		return path.Under("data") && path.Has(c.After)
	})
}

func recreate(ctx context.Context, p *diagnose.Pass, c *rehearsal.Change, changed []fields.Path) (err error) {
	finding := diagnose.Refusal(codeImmutable, c)
	finding.Optional = c.Refusal == nil
	finding.Fields = diagnose.Differences(fields.WithoutClaimDefaults(c.Live), fields.WithoutClaimDefaults(c.Target), changed...)
	finding.Message = fmt.Sprintf("The chart changes %s, which cannot change on a live %s.",
		snag.Names(headline(changed)), c.Ref.Kind)
	if c.Refusal == nil && c.Ref.Is(snag.Service) {
		finding.Message = "The chart gives it a cluster IP, and the server would silently leave it headless."
	}
	switch {
	case c.Ref.HoldsData():
		finding.Remedy = fmt.Sprintf("unsnag never recreates a %s. Put the live value in the chart: %s.",
			c.Ref.Kind, liveValues(finding.Fields))
	case c.Ref.Is(snag.Job, snag.Pod):
		deleteFinished(c, &finding)
	case c.Ref.Is(snag.Deployment, snag.StatefulSet, snag.DaemonSet, snag.ReplicaSet):
		finding.Repair, err = replaceWorkload(ctx, p, c, changed)
	default:
		finding.Repair, err = replaceObject(ctx, p, c, changed)
	}
	if blocker, impossible := errors.AsType[obstacleError](err); impossible {
		if finding.Remedy, err = remedyFor(p, c, changed, blocker); err != nil {
			return err
		}
	} else if err != nil {
		return err
	}

	if finding.Repair != nil && !p.Result.Install {
		finding.Repair.Risks = append(finding.Repair.Risks, "`helm rollback` to an earlier revision will fail on the same field.")
	}
	if finding.Repair != nil || finding.Status == snag.StatusWaiting {
		finding.Needs = diagnose.Consent{Grant: snag.Recreate, ByName: !routinelyRecreated(c.Ref)}
	}
	p.Report(finding)
	return nil
}

// obstacleError says why an object cannot be recreated, and what the user can do instead.
type obstacleError string

func (e obstacleError) Error() string { return string(e) }

// remedyFor gives the obstacle, unless what stands in the way is that nobody knows what the deployer will render.
func remedyFor(p *diagnose.Pass, c *rehearsal.Change, changed []fields.Path, blocker obstacleError) (string, error) {
	unknown, err := p.Rehearser.HelmDependent(c)
	for _, path := range changed {
		overlaps := func(other fields.Path) bool { return other.Within(path) || path.Within(other) }
		if slices.ContainsFunc(unknown, overlaps) {
			return "No replacement can be made while " + path.String() + " depends on a Helm that is not known. " +
				remedy.NameTheHelm(p), err
		}
	}
	return string(blocker), err
}

// headline cuts many paths down to the parts of the object that they lie in. The finding's fields have the detail.
func headline(paths []fields.Path) []fields.Path {
	if len(paths) <= 2 {
		return paths
	}
	var parts []fields.Path
	for _, path := range paths {
		parts = append(parts, path[:min(len(path), 2)])
	}
	return fields.Outermost(parts)
}

// routinelyRecreated reports whether plain --allow recreate covers the kind. Deleting anything else can have effects
// that unsnag cannot know, so it must be named.
func routinelyRecreated(ref snag.Ref) bool {
	return fields.BuiltIn(ref.GVK()) && !slices.Contains([]string{"ReplicaSet", "ReplicationController", "Node"}, ref.Kind)
}

func liveValues(changes []snag.FieldChange) string {
	var values []string
	for _, changed := range changes {
		if changed.From == "" {
			values = append(values, "no "+changed.Path)
		} else {
			values = append(values, changed.Path+": "+changed.From)
		}
	}
	return snag.List(values)
}

func deleteFinished(c *rehearsal.Change, finding *diagnose.Finding) {
	switch {
	case !workload.Running(c.Live):
		remove := snag.Step{Op: snag.OpDelete, Object: c.Ref, Before: c.Live, Final: true}
		finding.Repair = snag.RepairBy("delete it, and leave it to Helm to create", remove)
		finding.Repair.Risks = []string{"It runs again, and the logs of its last run go."}
		finding.Repair.Irreversible = "creating it again would run it again"
	case c.Ref.Is(snag.Job):
		finding.Status = snag.StatusWaiting
		finding.Message += " It is still running, and is deleted only when it has finished."
	default:
		finding.Remedy = "unsnag deletes no running Pod. Delete it yourself, or run it from a Deployment."
	}
}
