package remedy

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/pick"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/workload"
)

// Dependents lists what a repair cannot be made without, so a missing right is an error.
func Dependents(
	ctx context.Context, p *diagnose.Pass, namespace string, kind schema.GroupKind, query cluster.Query,
) (items []fields.Object, err error) {
	if query.Resource, err = p.World.ResourceOf(ctx, snag.All(kind, "")); err != nil {
		return nil, err
	}
	query.Namespace = namespace
	items, err = p.World.List(ctx, query)
	if cluster.Refused(err, cluster.Forbidden) {
		return nil, snag.Lacks(query.Resource.Rule(namespace, "get", "list", "patch"))
	}
	return items, err
}

// Owned returns the objects of a kind that a stored workload controls, and that are not on their way out.
func Owned(ctx context.Context, p *diagnose.Pass, owner fields.Object, kind schema.GroupKind) ([]fields.Object, error) {
	query := cluster.Query{Labels: workload.Selector(owner).String()}
	items, err := Dependents(ctx, p, owner.GetNamespace(), kind, query)
	return pick.Where(items, func(item fields.Object) bool {
		return metav1.IsControlledBy(item, owner) && item.GetDeletionTimestamp() == nil
	}), err
}
