package check

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/rehearsal"
	"github.com/unsnag/unsnag/job/internal/snag"
)

var codeDataLoss = explain(snag.Explanation{
	Code:     "data-loss",
	Title:    "The upgrade would delete data, or walk away from it",
	Symptoms: []string{"No error: a claim, a Namespace or a CRD's resources are gone, or a database starts empty."},
	Cause: "The chart drops a bound claim or its owner, a bound volume, a Namespace or a CRD that has instances; moves a workload to a new, empty claim or to none; " +
		"turns one of them into a hook; or removes or scales down a StatefulSet whose retention policy deletes its claims.",
	Repair: "None. Keep the object in the chart, annotate it with helm.sh/resource-policy=keep, or let it go with --allow data-loss.",
})

func dataLoss(ctx context.Context, s *Scope) error {
	if err := each(ctx, s.prunes(), s.prunedData); err != nil {
		return err
	}
	if err := each(ctx, slices.Values(s.Result.Hooks), s.hookData); err != nil {
		return err
	}
	if err := s.collectedClaims(ctx); err != nil {
		return err
	}
	return s.abandonedClaims(ctx)
}

// DataLoss returns the finding for data that the upgrade loses: it blocks, or is a warning under consent for one of the objects.
func (s *Scope) DataLoss(ref snag.Ref, message, remedy string, also ...snag.Ref) snag.Finding {
	finding := snag.Finding{Code: codeDataLoss, Status: snag.StatusWarning, Object: ref, Message: message}
	if slices.ContainsFunc(append(also, ref), func(named snag.Ref) bool { return s.Consent.Allows(snag.DataLoss, named) }) {
		finding.Message += " --allow data-loss lets that happen."
		return finding
	}
	finding = lacking(finding, snag.DataLoss.For(ref), true)
	finding.Remedy = fmt.Sprintf("%s If the data may go, add --allow %s.", remedy, finding.Needs)
	return finding
}

func (s *Scope) prunedData(ctx context.Context, prune *rehearsal.Prune) error {
	if prune.Kept {
		return nil
	}
	what, err := s.DataIn(ctx, prune.Live)
	if err != nil || what == "" {
		return err
	}
	return s.add(ctx, s.DataLoss(prune.Ref, "The chart drops it, so the upgrade deletes it, with "+what+".",
		"Keep it in the chart, or annotate it with helm.sh/resource-policy=keep."))
}

// collectedClaims finds the bound claims that go with their owners, as an operator's claims do with its resource.
func (s *Scope) collectedClaims(ctx context.Context) error {
	dropped, namespaces := map[types.UID]snag.Ref{}, map[string]bool{}
	for _, prune := range s.Result.Prunes {
		// A StatefulSet's retention policy says more than its claims' owners do.
		if !prune.Kept && !prune.Ref.Is(snag.StatefulSet) {
			dropped[prune.Live.GetUID()], namespaces[cmp.Or(prune.Ref.Namespace, s.Release.Namespace)] = prune.Ref, true
		}
	}
	for _, namespace := range slices.Sorted(maps.Keys(namespaces)) {
		claims, _, err := s.claimsIn(ctx, namespace)
		if err != nil {
			return err
		}
		for _, claim := range where(claims, bound) {
			owners := claim.GetOwnerReferences()
			if len(owners) == 0 || slices.ContainsFunc(owners, func(owner metav1.OwnerReference) bool { return dropped[owner.UID].Name == "" }) {
				continue
			}
			owner := dropped[owners[0].UID]
			if owner.Is(snag.Pod) {
				continue // an ephemeral volume
			}
			if err := s.add(ctx, s.DataLoss(snag.RefOf(claim), fmt.Sprintf("The chart drops its owner %s, and Kubernetes then deletes it.", owner),
				"Keep the owner in the chart, or remove the claim's owner reference.", owner)); err != nil {
				return err
			}
		}
	}
	return nil
}

// hookData finds a hook that takes the place of a claim, volume or Namespace. Helm never deletes a CRD that is a hook.
func (s *Scope) hookData(ctx context.Context, hook change) error {
	if !hook.Fires || hook.Live == nil || hook.Ref.Is(snag.CRD) || s.withheld[hook.Ref.Key()] ||
		!hook.Hook.Replaces() && !slices.Contains(hook.Hook.DeletePolicies, "hook-succeeded") {
		return nil
	}
	what, err := s.DataIn(ctx, hook.Live)
	if err != nil || what == "" {
		return err
	}
	return s.add(ctx, s.DataLoss(hook.Ref, "It is a hook that this upgrade runs, so Helm deletes it, with "+what+".", "Make it an ordinary object of the chart."))
}

// DataIn says what deleting a claim, volume, Namespace or CRD destroys, or returns "".
func (s *Scope) DataIn(ctx context.Context, live object) (string, error) {
	switch ref := snag.RefOf(live); {
	case live.GetDeletionTimestamp() != nil:
	case ref.Is(snag.Claim, snag.Volume) && bound(live):
		return "the data of its bound volume", nil
	case ref.Is(snag.Namespace):
		return "all that is in it", nil
	case ref.Is(snag.CRD):
		instances, allowed, err := s.instancesOf(ctx, live, true)
		if cluster.Refused(err, cluster.WebhookDown) {
			return "its resources, which cannot be counted while its conversion webhook is down", nil
		}
		if err != nil || !allowed {
			return "its resources, which this job may not count", err
		}
		var names []string
		for _, instance := range instances {
			// What the chart itself drops along with the definition is no surprise.
			if s.Result == nil || !slices.ContainsFunc(s.Result.Prunes, func(p *rehearsal.Prune) bool { return !p.Kept && p.Live.GetUID() == instance.GetUID() }) {
				names = append(names, snag.RefOf(instance).String())
			}
		}
		if len(names) > 0 {
			return "its resources " + list(names), nil
		}
	}
	return "", nil
}

func (s *Scope) instancesOf(ctx context.Context, crd object, metadataOnly bool) ([]object, bool, error) {
	served := cluster.ServedBy(crd)
	if len(served) == 0 {
		return nil, false, nil
	}
	version := served[0]
	// Metadata is alike in every version, and the stored one needs no conversion webhook.
	if at := slices.IndexFunc(served, func(r cluster.Resource) bool { return r.Version == storageVersion(crd) }); at >= 0 && metadataOnly {
		version = served[at]
	}
	return s.browse(ctx, version.Ref("", ""), cluster.Query{MetadataOnly: metadataOnly})
}

func (s *Scope) scaledDown(ctx context.Context, c change) error {
	count := replicasAfter(c)
	if s.withheld[c.Ref.Key()] || c.Live == nil || count >= replicas.Int(c.Live) || len(claimTemplates.Items(c.Live)) == 0 || !deletesClaims(c.After, "whenScaled") {
		return nil
	}
	claims, _, err := s.claimsIn(ctx, c.Ref.Namespace)
	if err != nil {
		return err
	}
	for _, claim := range where(claims, bound) {
		for _, template := range claimTemplates.Items(c.Live) {
			if ordinal, ours := ordinalOf(claim.GetName(), template, c.Live); ours && ordinal >= count+firstOrdinal.Int(c.After) {
				message := fmt.Sprintf("The upgrade scales %s down to %d, and its retention policy deletes this claim.", c.Ref, count)
				if err := s.add(ctx, s.DataLoss(snag.RefOf(claim), message, "Keep the replica count, or set whenScaled to Retain.", c.Ref)); err != nil {
					return err
				}
			}
		}
	}
	return nil
}
