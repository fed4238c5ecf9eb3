package admission

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	apiresource "k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/workload"
	"github.com/unsnag/unsnag/job/internal/world"
)

// QuotaSums adds up the new objects, since each dry run sees the quota as if it were the only one.
var QuotaSums = &diagnose.Check{
	Name:  "quota-sums",
	Codes: []*snag.Explanation{codeQuota},
	Phase: diagnose.Verdict,
	Run:   quotaSums,
}

var codeQuota = &snag.Explanation{
	Code:     "quota",
	Title:    "A resource quota does not admit the upgrade",
	Symptoms: []string{"exceeded quota"},
	Cause: "A new object, or all of them together, go beyond a ResourceQuota. Helm creates before it deletes, and " +
		"its release record counts too. So do the journal of any repair, which is a Secret, and a revision " +
		"that a repair appends.",
	Repair: "None: raise the quota, or free some of it. Quotas on pods, CPU and memory are met only by the pods, " +
		"after the upgrade, and are not checked.",
}

const raiseTheQuota = "Raise the quota, or free some of it."

// growth is an object that the repairs or the upgrade create or change. A nil side stands for no object.
type growth struct {
	resource      cluster.Resource
	before, after fields.Object
}

func quotaSums(ctx context.Context, p *diagnose.Pass) error {
	growths, err := growthByRepairs(ctx, p)
	if err != nil {
		return err
	}
	for _, c := range append(slices.Clone(p.Result.Changes), p.Result.Record) {
		if c != nil && c.Live == nil && c.Accepted() {
			growths[c.Ref.Namespace] = append(growths[c.Ref.Namespace], growth{resource: c.Resource, after: c.Target})
		}
	}
	for _, namespace := range slices.Sorted(maps.Keys(growths)) {
		if namespace == "" || len(growths[namespace]) < 2 {
			continue
		}
		kind := snag.Ref{APIVersion: "v1", Kind: "ResourceQuota", Namespace: namespace}
		quotas, err := p.World.Browse(ctx, kind, cluster.Query{}, "whether a quota admits all new objects together")
		if err != nil && !world.Unseen(err) {
			return err
		}
		for _, quota := range quotas {
			sumAgainst(p, quota, growths[namespace])
		}
	}
	return nil
}

// growthByRepairs returns, by namespace, the journal and what the planned repairs leave.
func growthByRepairs(ctx context.Context, p *diagnose.Pass) (map[string][]growth, error) {
	growths := map[string][]growth{}
	if len(p.Planned) == 0 {
		return growths, nil
	}
	journal := growth{resource: cluster.Secrets, after: &unstructured.Unstructured{}}
	growths[p.Release.StorageNamespace] = []growth{journal}
	for _, key := range p.World.Touched() {
		planned, _ := p.World.Planned(key)
		if planned == nil {
			continue // its room is free only once the quota's controller has noticed
		}
		served, err := p.World.ResourceOf(ctx, snag.RefOf(planned))
		if err != nil {
			return nil, err
		}
		stored, err := p.World.Stored(ctx, snag.RefOf(planned))
		if err != nil {
			return nil, err
		}
		growths[key.Namespace] = append(growths[key.Namespace], growth{served, stored, planned})
	}
	return growths, nil
}

func sumAgainst(p *diagnose.Pass, quota fields.Object, growths []growth) {
	if fields.Spec.Child("scopes").Has(quota) || fields.Spec.Child("scopeSelector").Has(quota) {
		return
	}
	who := "The upgrade's new objects"
	if len(p.Planned) > 0 {
		who = "The repairs, their journal and the upgrade's new objects"
	}
	hard, used := fields.At("status", "hard").Strings(quota), fields.At("status", "used").Strings(quota)
	for _, name := range slices.Sorted(maps.Keys(hard)) {
		var needed apiresource.Quantity
		for _, grown := range growths {
			needed.Add(usage(grown.resource, grown.after, name))
			needed.Sub(usage(grown.resource, grown.before, name))
		}
		if exceeds(needed, used[name], hard[name]) {
			p.Report(diagnose.Finding{
				Code: codeQuota, Object: snag.RefOf(quota), Remedy: raiseTheQuota,
				HelmError: "exceeded quota: " + quota.GetName(),
				Message: fmt.Sprintf("%s together need %s more of %s, where %s of %s is used.",
					who, needed.String(), name, used[name], hard[name]),
			})
			return
		}
	}
}

// exceeds is false for a quota whose controller has yet to fill in its status.
func exceeds(needed apiresource.Quantity, used, hard string) bool {
	limit, limitErr := apiresource.ParseQuantity(hard)
	total, totalErr := apiresource.ParseQuantity(used)
	if limitErr != nil || totalErr != nil {
		return false
	}
	total.Add(needed)
	return needed.Sign() > 0 && total.Cmp(limit) > 0
}

// usage returns what an object takes of a quota's resource.
func usage(kind cluster.Resource, obj fields.Object, name string) apiresource.Quantity {
	if obj == nil {
		return apiresource.Quantity{}
	}
	if kind.GroupKind() == snag.Claim {
		name = strings.TrimPrefix(name, fields.Spec.Child("storageClassName").Text(obj)+".storageclass.storage.k8s.io/")
		if name == "requests.storage" {
			return workload.Size(obj)
		}
	}
	return *apiresource.NewQuantity(count(kind, obj, name), apiresource.DecimalSI)
}

func count(kind cluster.Resource, obj fields.Object, name string) int64 {
	isService := kind.GroupKind() == snag.Service
	switch {
	case name == strings.TrimSuffix("count/"+kind.Plural+"."+kind.Group, "."), name == kind.Plural && kind.Group == "":
		return 1
	case name == "services.loadbalancers" && isService && fields.Spec.Child("type").Text(obj) == "LoadBalancer":
		return 1
	case name == "services.nodeports" && isService:
		return nodePortsTaken(obj)
	default:
		return 0
	}
}

func nodePortsTaken(service fields.Object) (taken int64) {
	kind := fields.Spec.Child("type").Text(service)
	allocates, _ := fields.Spec.Child("allocateLoadBalancerNodePorts").Get(service)
	for _, port := range fields.Spec.Child("ports").Items(service) {
		getsOne := allocates != false || fields.At("nodePort").Int(port) != 0
		if kind == "NodePort" || kind == "LoadBalancer" && getsOne {
			taken++
		}
	}
	return taken
}
