package repair

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// CreateNamespace makes the namespace that the Lease and the journal go into, which is the one write that comes before
// both. It reports whether it did so by a step of the repairs; otherwise the namespace is what Helm's flag would make.
func (t Target) CreateNamespace(ctx context.Context, repairs []*snag.Repair) (planned bool, err error) {
	ref := snag.NamespaceRef(t.Release.StorageNamespace)
	namespace := &unstructured.Unstructured{}
	namespace.SetGroupVersionKind(ref.GVK())
	namespace.SetName(ref.Name)
	namespace.SetLabels(map[string]string{"name": ref.Name})
	create := snag.Step{Op: snag.OpCreate, Object: ref, After: namespace}
	for _, repair := range repairs {
		for _, step := range repair.Steps {
			if creates(step) && step.Object == ref {
				create, planned = step, true
			}
		}
	}
	_, err = t.Client.Write(ctx, requestFor(create, cluster.Namespaces, nil, sameVersion))
	if cluster.Refused(err, cluster.AlreadyExists) {
		return planned, nil // the write may have been repeated because its reply was lost
	}
	return planned, err
}
