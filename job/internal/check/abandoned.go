package check

import (
	"context"
	"fmt"
	"time"

	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/rehearsal"
	"github.com/unsnag/unsnag/job/internal/snag"
)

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
