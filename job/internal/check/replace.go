package check

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/rehearsal"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// replaceObject plans to delete an object and create its replacement at once, so that it exists even if Helm never runs.
func (s *Scope) replaceObject(ctx context.Context, c change, changed []fields.Path, finding *snag.Finding) error {
	repair := repairBy("delete it and create it again")
	switch {
	case c.Ref.Is(snag.RoleBinding, snag.ClusterRoleBinding):
		if depends, err := s.dependsOn(ctx, c); err != nil || depends {
			finding.Remedy = "This job's own rights come from that binding, so it could not create it again. Give the binding a new name in the chart."
			return err
		}
		if role := s.Result.Change(rehearsal.RoleOf(c.Target)); role != nil && role.Live == nil {
			early := role.Target.DeepCopy()
			mark.Set(early, markCreated)
			repair.Steps = append(repair.Steps, s.create(role.ServerSide, early))
			s.withheld[role.Ref.Key()] = true
		}
		repair.Risks = []string{"Its subjects have the new role from now on."}
	case c.Ref.Is(snag.Service):
		if unlisted, err := s.hasUnlistedEndpoints(ctx, c); err != nil || unlisted {
			finding.Remedy = "Kubernetes would delete its Endpoints with it, which neither a selector nor the chart brings back. Put them into the chart, or give the Service a new name."
			return err
		}
		repair.Risks = []string{"The Service's cluster IP changes, and a load balancer may get a new address."}
	case !fields.BuiltIn(c.Ref.GVK()):
		repair.Risks = []string{"Its operator may destroy whatever it stands for. The objects that it owns stay, without an owner."}
		repair.Irreversible = "undo brings the object back, but not what its operator deleted"
	}
	return s.replaceWith(ctx, c, replacements(c, changed), repair, finding)
}

// hasUnlistedEndpoints reports whether a Service without a selector may have Endpoints that the chart lacks.
func (s *Scope) hasUnlistedEndpoints(ctx context.Context, c change) (bool, error) {
	ref := snag.Ref{APIVersion: "v1", Kind: "Endpoints", Namespace: c.Ref.Namespace, Name: c.Ref.Name}
	selector := spec.Child("selector")
	if len(selector.Map(c.Live))+len(selector.Map(c.Target)) > 0 || s.Result.Change(ref.Key()) != nil {
		return false, nil
	}
	endpoints, allowed, err := s.peek(ctx, ref)
	return !allowed || fields.At("subsets").Has(endpoints), err
}

// replacements returns what may stand in for the object until the upgrade: the live object with as little of the chart as will do.
func replacements(c change, changed []fields.Path) []variant {
	taking := func(paths ...fields.Path) variant {
		return unchanged(c).edited(func(live object) {
			for _, path := range paths {
				path.Copy(fields.Content(c.Target), live)
			}
		})
	}
	var variants []variant
	switch {
	case c.Ref.Is(snag.Secret, snag.ConfigMap):
		// Left mutable and with its live data, so that the upgrade itself changes what running pods read.
		missing := where(fields.Absent(c.Target, c.Live), func(path fields.Path) bool { return path.Under("data") })
		variants = []variant{taking(fields.At("type")), taking(append(missing, fields.At("type"))...)}
		for _, v := range variants {
			fields.At("immutable").Remove(v.live)
		}
	case c.Ref.Is(snag.Service):
		addresses := append(slices.Clone(changed), spec.Child("clusterIP"), spec.Child("clusterIPs"), spec.Child("ipFamilies"), spec.Child("ipFamilyPolicy"))
		whole := taking(spec)
		spec.Child("selector").Copy(c.Live, whole.live)
		variants = []variant{taking(addresses...), whole}
	default:
		variants = []variant{taking(wholes(changed)...), taking(fields.Outermost(wholes(fields.Changed(withMetadataOf(c.Live, c.Target), c.Live)))...)}
	}
	return variants
}

func withMetadataOf(live, target object) object {
	merged := target.DeepCopy()
	fields.At("metadata").Copy(live, merged)
	return merged
}

// replaceWith completes the repair with the first replacement that the server would create. The steps that the repair
// has already come first, and between comes after the delete.
func (s *Scope) replaceWith(ctx context.Context, c change, variants []variant, repair *snag.Repair, finding *snag.Finding, between ...snag.Step) error {
	for _, v := range variants {
		if steady, err := s.steady(c, v.live); err != nil || !steady {
			finding.Remedy = "The field is different in every rendering, so no replacement can match it. Give it a fixed value."
			return err
		}
		objection, err := s.objectionTo(ctx, c, v.live)
		if err != nil {
			return err
		}
		if objection != nil {
			finding.Remedy = "No replacement is valid, so nothing is deleted: " + helmError(&rehearsal.Change{Ref: c.Ref, Target: c.Target, Live: c.Live}, objection)
			continue
		}
		if v.risk != "" {
			repair.Risks = append(repair.Risks, v.risk)
		}
		if finalizers := c.Live.GetFinalizers(); len(finalizers) > 0 {
			repair.Risks = append(repair.Risks, "The replacement has to wait for the finalizers "+list(finalizers)+", which unsnag never removes.")
		}
		// Whatever it owns stays, be that a pod or a claim. A Service's EndpointSlices are made anew.
		orphan := !c.Ref.Is(snag.Service)
		repair.Steps = append(repair.Steps, snag.Step{Op: snag.OpDelete, Object: c.Ref, Before: c.Live, Orphan: orphan})
		repair.Steps = slices.Concat(repair.Steps, between, snag.Restore(s.rebase(c, v, repair), orphan))
		finding.Repair, finding.Remedy = repair, ""
		return nil
	}
	return nil
}

// dependsOn reports whether the job's own rights may come from a binding.
func (s *Scope) dependsOn(ctx context.Context, c change) (bool, error) {
	grantedByIt := func(reason string) bool {
		return strings.Contains(reason, fmt.Sprintf("by %s %q", c.Ref.Kind, strings.TrimSuffix(c.Ref.Name+"/"+c.Ref.Namespace, "/")))
	}
	everything, err := s.Cluster.Review(ctx, snag.Rule{Namespace: c.Ref.Namespace, APIGroup: "*", Resource: "*", Verbs: []string{"*"}})
	if err != nil || everything.Allowed {
		return grantedByIt(everything.Reason), err
	}
	for _, rule := range []snag.Rule{c.Resource.Rule(c.Ref.Namespace, "create"), s.Store.Resource.Rule(s.Release.StorageNamespace, "update")} {
		if status, err := s.Cluster.Review(ctx, rule); err != nil || grantedByIt(status.Reason) {
			return true, err
		}
	}
	user := s.Cluster.User(ctx)
	return slices.ContainsFunc(fields.At("subjects").Items(c.Live), func(subject object) bool {
		name := fields.At("name").Text(subject)
		if subject.GetKind() == snag.ServiceAccount.Kind {
			name = "system:serviceaccount:" + fields.At("namespace").Text(subject) + ":" + name
		}
		return name == user
	}), nil
}
