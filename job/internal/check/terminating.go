package check

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/snag"
)

var codeTerminating = explain(snag.Explanation{
	Code:     "terminating",
	Title:    "An object or its namespace is being deleted",
	Symptoms: []string{"No error: the upgrade succeeds and the object then disappears.", "because it is being terminated"},
	Cause:    "A finalizer holds the object. Helm patches it as if it were alive.",
	Repair:   "Waits for up to --max-wait until the object is gone, so that Helm creates it. Finalizers are never removed. A terminating namespace blocks.",
})

func terminating(ctx context.Context, s *Scope) error {
	for _, c := range append(slices.Collect(s.changes()), where(s.Result.Hooks, func(hook change) bool { return hook.Fires })...) {
		if c.Live == nil || c.Live.GetDeletionTimestamp() == nil {
			continue
		}
		finding := snag.Finding{
			Code: codeTerminating, Status: snag.StatusWaiting, Object: c.Ref, Message: "It is being deleted, and would vanish after the upgrade.",
			Remedy: "Let the deletion end.",
		}
		if finalizers := c.Live.GetFinalizers(); len(finalizers) > 0 {
			finding.Message += " It waits for the finalizers " + list(finalizers) + "."
		}
		if c.Ref.Is(snag.Namespace) {
			finding.Status = snag.StatusBlocked
		}
		if err := s.add(ctx, finding); err != nil {
			return err
		}
	}
	return nil
}

var codeQuota = explain(snag.Explanation{
	Code:     "quota",
	Title:    "A resource quota does not admit the upgrade",
	Symptoms: []string{"exceeded quota"},
	Cause:    "A new object, or all of them together, go beyond a ResourceQuota. Helm creates before it deletes, and its release record counts too.",
	Repair:   "None: raise the quota, or free some of it. Quotas on pods, CPU and memory are met only by the pods, after the upgrade, and are not checked.",
})

// quotaSums adds up the new objects, since each dry run sees the quota as if it were the only one.
func quotaSums(ctx context.Context, s *Scope) error {
	creates := map[string][]change{}
	for _, c := range append(slices.Collect(s.changes()), s.Result.Record) {
		if c != nil && c.Live == nil && c.After != nil && c.Ref.Namespace != "" {
			creates[c.Ref.Namespace] = append(creates[c.Ref.Namespace], c)
		}
	}
	for _, namespace := range slices.Sorted(maps.Keys(creates)) {
		if len(creates[namespace]) < 2 {
			continue
		}
		quotas, _, err := s.browse(ctx, snag.Ref{APIVersion: "v1", Kind: "ResourceQuota", Namespace: namespace}, cluster.Query{})
		if err != nil {
			return err
		}
		for _, quota := range quotas {
			if err := s.sumAgainst(ctx, quota, creates[namespace]); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *Scope) sumAgainst(ctx context.Context, quota object, creates []change) error {
	if spec.Child("scopes").Has(quota) || spec.Child("scopeSelector").Has(quota) {
		return nil
	}
	hard, used := fields.At("status", "hard").Strings(quota), fields.At("status", "used").Strings(quota)
	for _, name := range slices.Sorted(maps.Keys(hard)) {
		limit, err := resource.ParseQuantity(hard[name])
		total, unread := resource.ParseQuantity(used[name])
		if err != nil || unread != nil {
			continue
		}
		var needed resource.Quantity
		for _, c := range creates {
			needed.Add(usage(c, name))
		}
		if total.Add(needed); needed.IsZero() || total.Cmp(limit) <= 0 {
			continue
		}
		return s.add(ctx, snag.Finding{
			Code: codeQuota, Object: snag.RefOf(quota), HelmError: "exceeded quota: " + quota.GetName(), Remedy: "Raise the quota, or free some of it.",
			Message: fmt.Sprintf("The upgrade's new objects together need %s more of %s, where %s of %s is used.", needed.String(), name, used[name], hard[name]),
		})
	}
	return nil
}

// usage returns what a new object takes of a quota's resource.
func usage(c change, name string) resource.Quantity {
	counted := "count/" + c.Resource.Plural
	if c.Resource.Group != "" {
		counted += "." + c.Resource.Group
	}
	switch {
	case name == counted || name == c.Resource.Plural && c.Resource.Group == "",
		name == "services.loadbalancers" && c.Ref.Is(snag.Service) && spec.Child("type").Text(c.Target) == "LoadBalancer":
		return *resource.NewQuantity(1, resource.DecimalSI)
	case name == "requests.storage" && c.Ref.Is(snag.Claim):
		return sizeOf(c.Target)
	default:
		return resource.Quantity{}
	}
}
