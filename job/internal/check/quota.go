package check

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/snag"
)

var codeQuota = explain(snag.Explanation{
	Code:     "quota",
	Title:    "A resource quota does not admit the upgrade",
	Symptoms: []string{"exceeded quota"},
	Cause: "A new object, or all of them together, go beyond a ResourceQuota. Helm creates before it deletes, and its release record counts too. " +
		"So do the journal of any repair, which is a Secret, and a revision that a repair appends.",
	Repair: "None: raise the quota, or free some of it. Quotas on pods, CPU and memory are met only by the pods, after the upgrade, and are not checked.",
})

// growth is an object that the repairs or the upgrade create or change. A nil side stands for no object.
type growth struct {
	resource      cluster.Resource
	before, after object
}

// quotaSums adds up the new objects, since each dry run sees the quota as if it were the only one.
func quotaSums(ctx context.Context, s *Scope) error {
	growths, err := s.growthByRepairs(ctx)
	if err != nil {
		return err
	}
	for _, c := range append(slices.Collect(s.changes()), s.Result.Record) {
		if c != nil && c.Live == nil && c.After != nil {
			growths[c.Ref.Namespace] = append(growths[c.Ref.Namespace], growth{resource: c.Resource, after: c.Target})
		}
	}
	for _, namespace := range slices.Sorted(maps.Keys(growths)) {
		if namespace == "" || len(growths[namespace]) < 2 {
			continue
		}
		quotas, _, err := s.browse(ctx, snag.Ref{APIVersion: "v1", Kind: "ResourceQuota", Namespace: namespace}, cluster.Query{})
		if err != nil {
			return err
		}
		for _, quota := range quotas {
			if err := s.sumAgainst(ctx, quota, growths[namespace]); err != nil {
				return err
			}
		}
	}
	return nil
}

// growthByRepairs returns, by namespace, the journal and what the planned repairs leave.
func (s *Scope) growthByRepairs(ctx context.Context) (map[string][]growth, error) {
	growths := map[string][]growth{}
	if !s.Repairing {
		return growths, nil
	}
	growths[s.Release.StorageNamespace] = []growth{{resource: cluster.Secrets, after: &unstructured.Unstructured{}}}
	for _, key := range s.Cluster.Touched() {
		planned, _ := s.Cluster.Planned(key)
		if planned == nil {
			continue // its room is free only once the quota's controller has noticed
		}
		served, err := s.Cluster.ResourceOf(ctx, snag.RefOf(planned))
		if err != nil {
			return nil, err
		}
		stored, err := s.Cluster.Stored(ctx, snag.RefOf(planned))
		if err != nil {
			return nil, err
		}
		growths[key.Namespace] = append(growths[key.Namespace], growth{served, stored, planned})
	}
	return growths, nil
}

func (s *Scope) sumAgainst(ctx context.Context, quota object, growths []growth) error {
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
		for _, grown := range growths {
			needed.Add(usage(grown.resource, grown.after, name))
			needed.Sub(usage(grown.resource, grown.before, name))
		}
		if total.Add(needed); needed.Sign() <= 0 || total.Cmp(limit) <= 0 {
			continue
		}
		who := "The upgrade's new objects"
		if s.Repairing {
			who = "The repairs, their journal and the upgrade's new objects"
		}
		return s.add(ctx, snag.Finding{
			Code: codeQuota, Object: snag.RefOf(quota), HelmError: "exceeded quota: " + quota.GetName(), Remedy: "Raise the quota, or free some of it.",
			Message: fmt.Sprintf("%s together need %s more of %s, where %s of %s is used.", who, needed.String(), name, used[name], hard[name]),
		})
	}
	return nil
}

// usage returns what an object takes of a quota's resource.
func usage(kind cluster.Resource, obj object, name string) resource.Quantity {
	if kind.GroupKind() == snag.Claim {
		name = strings.TrimPrefix(name, spec.Child("storageClassName").Text(obj)+".storageclass.storage.k8s.io/")
	}
	var count int64
	switch isService := kind.GroupKind() == snag.Service; {
	case obj == nil:
	case name == "requests.storage" && kind.GroupKind() == snag.Claim:
		return sizeOf(obj)
	case name == strings.TrimSuffix("count/"+kind.Plural+"."+kind.Group, "."), name == kind.Plural && kind.Group == "",
		name == "services.loadbalancers" && isService && spec.Child("type").Text(obj) == "LoadBalancer":
		count = 1
	case name == "services.nodeports" && isService:
		count = nodePortsTaken(obj)
	}
	return *resource.NewQuantity(count, resource.DecimalSI)
}

func nodePortsTaken(service object) (count int64) {
	kind := spec.Child("type").Text(service)
	allocates, _ := spec.Child("allocateLoadBalancerNodePorts").Get(service)
	for _, port := range spec.Child("ports").Items(service) {
		if kind == "NodePort" || kind == "LoadBalancer" && (allocates != false || fields.At("nodePort").Int(port) != 0) {
			count++
		}
	}
	return count
}
