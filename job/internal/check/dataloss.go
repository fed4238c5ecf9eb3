package check

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/rehearsal"
	"github.com/unsnag/unsnag/job/internal/snag"
)

var codeDataLoss = explain(snag.Explanation{
	Code:     "data-loss",
	Title:    "The upgrade would delete data, or walk away from it",
	Symptoms: []string{"No error: a claim, a Namespace or a CRD's resources are gone, or a database starts empty."},
	Cause: "The chart drops a bound claim or volume, a Namespace or a CRD that has instances; moves a workload to a new, empty claim or to none; " +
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

// podSpecPath returns where a kind keeps its pod spec, or nil if it runs no pods.
func podSpecPath(ref snag.Ref) fields.Path {
	switch {
	case ref.Is(snag.Pod):
		return spec
	case ref.Is(snag.CronJob):
		return spec.Child("jobTemplate", "spec", "template", "spec")
	case ref.Is(snag.Deployment, snag.StatefulSet, snag.DaemonSet, snag.ReplicaSet, snag.Job):
		return spec.Child("template", "spec")
	default:
		return nil
	}
}

// storageOf names the claims that a workload mounts. A StatefulSet's template stands as the name of its first claim.
func storageOf(workload object) []string {
	if workload == nil || podSpecPath(snag.RefOf(workload)) == nil {
		return nil
	}
	var names []string
	for _, volume := range podSpecPath(snag.RefOf(workload)).Child("volumes").Items(workload) {
		if name := fields.At("persistentVolumeClaim", "claimName").Text(volume); name != "" {
			names = append(names, name)
		}
	}
	for _, template := range claimTemplates.Items(workload) {
		names = append(names, claimName(template, workload, 0))
	}
	return names
}

// allStorageOf is storageOf with the claims of every replica.
func allStorageOf(workload object) []string {
	names := storageOf(workload)
	for _, template := range claimTemplates.Items(workload) {
		for replica := int64(1); replica < replicas.Int(workload); replica++ {
			names = append(names, claimName(template, workload, replica))
		}
	}
	return names
}

func claimRef(namespace, name string) snag.Ref {
	return snag.Ref{APIVersion: "v1", Kind: snag.Claim.Kind, Namespace: namespace, Name: name}
}

// abandonedClaims finds the bound claims that a workload uses now and that none will use afterwards.
func (s *Scope) abandonedClaims(ctx context.Context) error {
	before, after := map[snag.Ref]bool{}, map[snag.Ref]bool{}
	var users []change
	for _, c := range s.Result.Changes {
		outcome := c.After
		if outcome == nil || c.Predicted {
			outcome = c.Target
		}
		for _, name := range storageOf(outcome) {
			after[claimRef(c.Ref.Namespace, name)] = true
		}
		if podSpecPath(c.Ref) == nil {
			continue
		}
		// A planned replacement already has the chart's claim templates.
		stored, err := s.Cluster.Stored(ctx, c.Ref)
		if err != nil {
			return err
		}
		users = append(users, &rehearsal.Change{Ref: c.Ref, Live: stored, Target: outcome})
		if err := s.scaledDown(ctx, c); err != nil {
			return err
		}
	}
	for _, prune := range s.Result.Prunes {
		if !prune.Kept {
			users = append(users, &rehearsal.Change{Ref: prune.Ref, Live: prune.Live})
		}
	}
	attempts, err := s.failedAttempts(ctx)
	if err != nil {
		return err
	}
	for _, user := range users {
		if _, attempted := attempts[user.Ref.Key()]; attempted && user.Target != nil {
			continue // still a newcomer, although a failed revision has created it
		}
		for _, name := range allStorageOf(user.Live) {
			before[claimRef(user.Ref.Namespace, name)] = true
		}
	}
	for _, user := range users {
		for _, name := range allStorageOf(user.Live) {
			claim := claimRef(user.Ref.Namespace, name)
			stays := (after[claim] || makesClaim(user.Target, name)) && !deletedWith(user, name)
			if !stays && !s.withheld[claim.Key()] && !user.Ref.Is(snag.Job, snag.CronJob) {
				if err := s.abandonedClaim(ctx, user, claim, users, before, attempts); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// deletedWith reports whether a claim goes with a StatefulSet that the chart drops, whoever else mounts it.
func deletedWith(user change, claim string) bool {
	return user.Target == nil && deletesClaims(user.Live, "whenDeleted") && makesClaim(user.Live, claim)
}

func (s *Scope) abandonedClaim(ctx context.Context, user change, claim snag.Ref, users []change, inUse map[snag.Ref]bool, attempts map[snag.Key]time.Time) error {
	live, allowed, err := s.peek(ctx, claim)
	if err != nil || allowed && !bound(live) {
		return err
	}
	if !allowed {
		return s.cannotVerify(ctx, claim, fmt.Sprintf("%s stops using it, and this job may not read claims to see whether it holds data.", user.Ref))
	}
	if deletedWith(user, claim.Name) {
		return s.add(ctx, s.DataLoss(claim, fmt.Sprintf("The chart drops %s, whose retention policy deletes its claims.", user.Ref),
			"Set persistentVolumeClaimRetentionPolicy.whenDeleted to Retain first.", user.Ref))
	}
	// The workload goes on under its own name or, if it is dropped, perhaps as one that is new.
	heirs, fate := []change{user}, ""
	if user.Target == nil {
		heirs = where(users, func(other change) bool {
			_, attempted := attempts[other.Ref.Key()]
			return (other.Live == nil || attempted) && other.Ref.Namespace == claim.Namespace && !other.Ref.Is(snag.Job, snag.CronJob)
		})
	} else if len(storageOf(user.Target)) < len(storageOf(user.Live)) {
		fate = user.Ref.String() + " would go on without it"
	}
	for _, heir := range heirs {
		for _, name := range storageOf(heir.Target) {
			if next := claimRef(claim.Namespace, name); !inUse[next] {
				existing, _, err := s.peek(ctx, next)
				if err != nil {
					return err
				}
				if began, attempted := attempts[heir.Ref.Key()]; !bound(existing) {
					fate = fmt.Sprintf("%s would start on the new, empty claim %s", heir.Ref, name)
				} else if attempted && !existing.GetCreationTimestamp().Time.Before(began) {
					fate = fmt.Sprintf("%s would go on with the claim %s, which a failed upgrade created", heir.Ref, name)
				}
			}
		}
	}
	if fate == "" {
		return s.add(ctx, snag.Finding{Code: codeDataLoss, Status: snag.StatusWarning, Object: claim, Message: fmt.Sprintf("%s stops using it, and nothing else will.", user.Ref)})
	}
	return s.add(ctx, s.DataLoss(claim, fmt.Sprintf("It holds the data of %s, and %s.", user.Ref, fate),
		"Point the chart at the existing claim, or keep the old names.", user.Ref))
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
