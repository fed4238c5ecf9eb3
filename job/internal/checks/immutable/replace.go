package immutable

import (
	"context"
	"fmt"
	"slices"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/pick"
	"github.com/unsnag/unsnag/job/internal/rehearsal"
	"github.com/unsnag/unsnag/job/internal/remedy"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/world"
)

// replaceObject plans to delete an object and create its replacement at once, so that it exists even if Helm never
// runs.
func replaceObject(
	ctx context.Context, p *diagnose.Pass, c *rehearsal.Change, changed []fields.Path,
) (*snag.Repair, error) {
	made := snag.RepairBy("delete it and create it again")
	switch {
	case c.Ref.IsBinding():
		if err := prepareBinding(ctx, p, c, made); err != nil {
			return nil, err
		}
	case c.Ref.Is(snag.Service):
		if err := requireEndpointsReturn(ctx, p, c); err != nil {
			return nil, err
		}
		made.Risks = []string{"The Service's cluster IP changes, and a load balancer may get a new address. " +
			"Requests fail until their clients have looked the name up again."}
	case c.Ref.Is(snag.Secret, snag.ConfigMap):
		if err := requireUncached(ctx, p, c); err != nil {
			return nil, err
		}
	case !fields.BuiltIn(c.Ref.GVK()):
		made.Risks = []string{"Its operator may destroy whatever it stands for. " +
			"The objects that it owns stay, without an owner."}
		made.Irreversible = "undo brings the object back, but not what its operator deleted"
	}
	variant, err := firstValid(ctx, p, c, replacements(c, changed)...)
	if err != nil {
		return nil, err
	}
	replacement := recordShape(made, p, c, variant.AddTo(made, p, c))
	made.Risks = append(made.Risks, finalizerRisks(c.Live)...)
	// Whatever it owns stays. A Service's EndpointSlices are made anew.
	orphan := !c.Ref.Is(snag.Service)
	made.Steps = append(made.Steps, snag.Step{Op: snag.OpDelete, Object: c.Ref, Before: c.Live, Orphan: orphan})
	made.Steps = append(made.Steps, snag.Restore(replacement, orphan)...)
	return made, nil
}

// recordShape has a rollback keep what the replacement takes from the chart. Nothing would let it change the data of an
// object that the chart makes immutable again.
func recordShape(made *snag.Repair, p *diagnose.Pass, c *rehearsal.Change, replacement fields.Object) fields.Object {
	if sealed.True(c.Target) && changesData(c) {
		return replacement
	}
	taken := fields.Wholes(fields.Changed(c.Live, replacement))
	return remedy.Reshape(made, p, replacement, func(doc fields.Object) {
		for _, path := range taken {
			path.Copy(fields.Content(c.Target), doc)
		}
	})
}

// requireEndpointsReturn refuses a Service without a selector that may have Endpoints which the chart lacks.
func requireEndpointsReturn(ctx context.Context, p *diagnose.Pass, c *rehearsal.Change) error {
	ref := snag.Ref{APIVersion: "v1", Kind: "Endpoints", Namespace: c.Ref.Namespace, Name: c.Ref.Name}
	if len(selector.Map(c.Live))+len(selector.Map(c.Target)) > 0 || p.Result.Change(ref.Key()) != nil {
		return nil
	}
	endpoints, err := p.World.Peek(ctx, ref, "whether a Service without a selector has Endpoints")
	if world.Unseen(err) || fields.At("subsets").Has(endpoints) {
		return obstacleError("Kubernetes would delete its Endpoints with it, which neither a selector nor the chart " +
			"brings back. Put them into the chart, or give the Service a new name.")
	}
	return err
}

// replacements returns what may stand in for the object until the upgrade: the live object with as little of the chart
// as will do.
func replacements(c *rehearsal.Change, changed []fields.Path) []remedy.Variant {
	taking := func(paths ...fields.Path) remedy.Variant {
		return remedy.Unchanged(c).Edited(func(live fields.Object) {
			for _, path := range paths {
				path.Copy(fields.Content(c.Target), live)
			}
		})
	}
	switch spec := fields.Spec; {
	case c.Ref.Is(snag.Secret, snag.ConfigMap):
		// Left mutable and with its live data, so that the upgrade itself changes what running pods read.
		isKey := func(path fields.Path) bool { return path.Under("data") }
		missing := pick.Where(fields.Absent(c.Target, c.Live), isKey)
		variants := []remedy.Variant{taking(fields.At("type")), taking(append(missing, fields.At("type"))...)}
		for _, variant := range variants {
			sealed.Remove(variant.Live)
		}
		return variants
	case c.Ref.Is(snag.Service):
		addresses := append(slices.Clone(changed),
			clusterIP, spec.Child("clusterIPs"), spec.Child("ipFamilies"), spec.Child("ipFamilyPolicy"))
		whole := taking(spec)
		selector.Copy(c.Live, whole.Live)
		return []remedy.Variant{taking(addresses...), whole}
	default:
		charted := c.Target.DeepCopy()
		fields.At("metadata").Copy(c.Live, charted)
		allChanged := fields.Changed(charted, c.Live)
		return []remedy.Variant{taking(fields.Wholes(changed)...), taking(fields.Wholes(allChanged)...)}
	}
}

// firstValid returns the first replacement that the server would create, or an obstacleError.
func firstValid(
	ctx context.Context, p *diagnose.Pass, c *rehearsal.Change, variants ...remedy.Variant,
) (remedy.Variant, error) {
	var objection *cluster.Refusal
	for _, variant := range variants {
		steady, err := remedy.Steady(p, c, variant.Live)
		if err != nil {
			return variant, err
		}
		if !steady {
			return variant, obstacleError(
				"The field is different in every rendering, so no replacement can match it. Give it a fixed value.")
		}
		if objection, err = remedy.ObjectionTo(ctx, p, c, variant.Live); err != nil || objection == nil {
			return variant, err
		}
	}
	obstacle := "No replacement is valid, so nothing is deleted: " + remedy.OwnError(c, objection)
	return remedy.Variant{}, obstacleError(obstacle)
}

func finalizerRisks(live fields.Object) []string {
	finalizers := live.GetFinalizers()
	if len(finalizers) == 0 {
		return nil
	}
	return []string{fmt.Sprintf("The replacement has to wait for the finalizers %s, which unsnag never removes.",
		snag.List(finalizers))}
}
