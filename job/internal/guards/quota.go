package guards

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/workload"
)

// Hard returns the limits that a ResourceQuota, which may be nil, asks for.
func Hard(quota fields.Object) map[string]resource.Quantity {
	return *decode[map[string]resource.Quantity](fields.Spec.Child("hard").Map(quota))
}

// Used returns the usage that the quota's controller has counted.
func Used(quota fields.Object) map[string]resource.Quantity {
	return *decode[map[string]resource.Quantity](fields.At("status", "used").Map(quota))
}

// Scoped reports whether the quota counts only some pods or claims.
func Scoped(quota fields.Object) bool {
	return fields.Spec.Child("scopes").Has(quota) || fields.Spec.Child("scopeSelector").Has(quota)
}

// Eased reports whether a quota's next state, which may be nil, allows anything that the present one does not.
func Eased(quota, next fields.Object) bool {
	if !fields.Spec.Child("scopes").Same(quota, next) || !fields.Spec.Child("scopeSelector").Same(quota, next) {
		return true
	}
	limits := Hard(next)
	for name, old := range Hard(quota) {
		if limit, kept := limits[name]; !kept || limit.Cmp(old) > 0 {
			return true
		}
	}
	return false
}

// Unspecified returns the first container of a pod that does not say how much it takes of the CPU or memory that a
// quota, which may be nil, limits. It returns nil if there is none.
func Unspecified(quota, pod fields.Object) *Breach {
	if Scoped(quota) || fields.Spec.Child("resources").Has(pod) {
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(Hard(quota))) {
		kind, onLimits := strings.CutPrefix(strings.TrimPrefix(name, "requests."), "limits.")
		if kind != "cpu" && kind != "memory" {
			continue
		}
		for _, container := range workload.Containers(pod) {
			// A request that is left out is as high as the limit.
			resources := container.Child("resources")
			limit, request := resources.Child("limits", kind), resources.Child("requests", kind)
			stated := limit.Has(pod) || !onLimits && request.Has(pod)
			if container.Has(pod) && !stated {
				return &Breach{Field: resources, Reason: "every container must specify " + name}
			}
		}
	}
	return nil
}

// Usage returns what an object, which may be nil, takes of one of a quota's resources. CPU and memory are left out.
func Usage(kind cluster.Resource, obj fields.Object, name string) resource.Quantity {
	if obj == nil {
		return resource.Quantity{}
	}
	if kind.GroupKind() == snag.Claim {
		name = strings.TrimPrefix(name, workload.StorageClass.Text(obj)+".storageclass.storage.k8s.io/")
		if name == "requests.storage" {
			return workload.Size(obj)
		}
	}
	return *resource.NewQuantity(count(kind, obj, name), resource.DecimalSI)
}

// Shrinks reports whether a Service gives up node ports or its load balancer.
func Shrinks(kind cluster.Resource, service, next fields.Object) bool {
	return slices.ContainsFunc([]string{"services.nodeports", "services.loadbalancers"}, func(name string) bool {
		return count(kind, next, name) < count(kind, service, name)
	})
}

func count(kind cluster.Resource, obj fields.Object, name string) int64 {
	isService := kind.GroupKind() == snag.Service
	// A kind of the core group is also counted under its plural alone.
	countName := strings.TrimSuffix("count/"+kind.Plural+"."+kind.Group, ".")
	countsKind := name == countName || kind.Group == "" && name == kind.Plural
	switch {
	case name == "pods" && workload.Finished(obj):
		return 0
	case countsKind:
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
