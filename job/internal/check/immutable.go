package check

import (
	"context"
	"fmt"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/snag"
)

var codeImmutable = explain(snag.Explanation{
	Code:  "immutable-field",
	Title: "The chart changes a field that cannot change",
	Symptoms: []string{
		"field is immutable", "updates to statefulset spec for fields other than", "cannot change roleRef", "may not change once set",
		"updates to parameters are forbidden", "field can not be less than", "No error: a Service stays headless.",
	},
	Cause: "The server accepts the chart's object as a new one, and refuses to turn the live one into it.",
	Repair: "With --allow recreate, deletes the object and creates it again, once a dry run has shown that the replacement is valid. " +
		"A Deployment, StatefulSet or DaemonSet keeps its pods and its live template, and is held still if that template needs new labels. " +
		"A StatefulSet's claims grow with its template. A Secret or ConfigMap keeps its data. A Job is deleted once it has finished, and Helm creates it. " +
		"But for a Job or a Service, what the object owns is not deleted with it. A custom resource must be named: --allow recreate=Kind/name. A claim, volume, Namespace or CRD is never recreated, " +
		"nor a workload whose pods another one's selector would take meanwhile.",
	Risk: "The object is absent for a moment. A Service can get a new IP and load balancer, a Job runs again, and an operator may destroy what a custom resource stands for. " +
		"`helm rollback` meets the same immutable field in reverse.",
})

func immutableFields(ctx context.Context, s *Scope) error {
	return each(ctx, s.changes(), func(ctx context.Context, c change) error {
		switch {
		case c.Live == nil || c.Live.GetUID() == "":
			return nil
		case c.Refusal == nil && staysHeadless(c):
			return s.recreate(ctx, c, []fields.Path{spec.Child("clusterIP")})
		case c.Refusal == nil && len(sealedKeys(c)) > 0:
			return s.recreate(ctx, c, sealedKeys(c))
		case c.Ref.Is(snag.Claim) && c.Refusal.For(cluster.Denied) && !requestedSize.Same(c.Live, c.Target):
			return s.recreate(ctx, c, []fields.Path{requestedSize})
		case !c.Refusal.For(cluster.Invalid):
			return nil
		}
		objection, err := s.objectionTo(ctx, c, c.Target)
		if err != nil {
			return err
		}
		if objection != nil {
			return s.add(ctx, s.rejection(c, objection))
		}
		changed := refusedFields(c)
		if len(changed) == 0 {
			if changed, err = s.refusedAlone(ctx, c); err != nil || len(changed) == 0 {
				return err
			}
		}
		return s.recreate(ctx, c, changed)
	})
}

// objectionTo returns why the server would not create obj in the place of the live object, or nil.
func (s *Scope) objectionTo(ctx context.Context, c change, obj object) (*cluster.Refusal, error) {
	objection, err := s.Rehearser.CanCreate(ctx, c, obj)
	if objection.For(cluster.Forbidden) {
		return nil, &snag.PermissionError{Rules: []snag.Rule{c.Resource.Rule(c.Ref.Namespace, "create", "delete")}}
	}
	if objection.For(cluster.NotFound) && s.Rehearser.Excuse(s.Result, c, objection) != "" {
		return nil, err // the role that a binding needs is created first
	}
	return objection, err
}

// staysHeadless finds an immutable change that the server ignores instead of refusing.
func staysHeadless(c change) bool {
	ip := spec.Child("clusterIP")
	return c.Ref.Is(snag.Service) && ip.Text(c.Target) == "" && ip.Text(c.After) == "None"
}

// sealedKeys returns the keys that leave the stringData of an immutable Secret. Helm's patch misses them, and no other may remove them.
func sealedKeys(c change) []fields.Path {
	if sealed, _ := fields.At("immutable").Get(c.Live); sealed != true || !c.Ref.Is(snag.Secret) {
		return nil
	}
	return where(fields.Absent(c.Base, c.Target), func(path fields.Path) bool { return path.Under("data") && path.Has(c.After) })
}

func (s *Scope) recreate(ctx context.Context, c change, changed []fields.Path) error {
	finding := snag.Finding{
		Code: codeImmutable, Object: c.Ref, Fields: differences(fields.WithoutClaimDefaults(c.Live), fields.WithoutClaimDefaults(c.Target), changed),
		Message: fmt.Sprintf("The chart changes %s, which cannot change on a live %s.", pathList(headline(changed)), c.Ref.Kind),
	}
	if c.Refusal != nil {
		finding.HelmError = helmError(c, c.Refusal)
	} else if c.Ref.Is(snag.Service) {
		finding.Message = "The chart gives it a cluster IP, and the server would silently leave it headless."
	}
	var err error
	switch {
	case c.Ref.HoldsData():
		finding.Remedy = fmt.Sprintf("unsnag never recreates a %s. Put the live value in the chart: %s.", c.Ref.Kind, liveValues(finding.Fields))
		return s.add(ctx, finding)
	case c.Ref.Is(snag.Job, snag.Pod):
		s.deleteFinished(c, &finding)
	case c.Ref.Is(snag.Deployment, snag.StatefulSet, snag.DaemonSet, snag.ReplicaSet):
		err = s.replaceWorkload(ctx, c, changed, &finding)
	default:
		err = s.replaceObject(ctx, c, changed, &finding)
	}
	if err != nil {
		return err
	}
	if finding.Repair != nil && !s.Result.Install {
		finding.Repair.Risks = append(finding.Repair.Risks, "`helm rollback` to an earlier revision will fail on the same field.")
	}
	if finding.Repair != nil || finding.Status == snag.StatusWaiting {
		named := s.Consent.Names(snag.Recreate, c.Ref)
		if !named && (!s.Consent.Allows(snag.Recreate, c.Ref) || !routinelyRecreated(c)) {
			finding = lacking(finding, snag.Recreate.For(c.Ref), true)
		}
	}
	if c.Refusal == nil && (finding.Status == snag.StatusBlocked || finding.Repair == nil) {
		finding.Status = snag.StatusWarning
	}
	return s.add(ctx, finding)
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
func routinelyRecreated(c change) bool {
	return fields.BuiltIn(c.Ref.GVK()) && !c.Ref.Is(snag.ReplicaSet) && c.Ref.Kind != "ReplicationController" && c.Ref.Kind != "Node"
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
	return list(values)
}

func (s *Scope) deleteFinished(c change, finding *snag.Finding) {
	switch {
	case !running(c.Live):
		finding.Repair = repairBy("delete it, and leave it to Helm to create", snag.Step{Op: snag.OpDelete, Object: c.Ref, Before: c.Live, Final: true})
		finding.Repair.Risks = []string{"It runs again, and the logs of its last run go."}
		finding.Repair.Irreversible = "creating it again would run it again"
	case c.Ref.Is(snag.Job):
		finding.Status = snag.StatusWaiting
		finding.Message += " It is still running, and is deleted only when it has finished."
	default:
		finding.Remedy = "unsnag deletes no running Pod. Delete it yourself, or run it from a Deployment."
	}
}
