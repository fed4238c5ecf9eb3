package world

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/unsnag/unsnag/job/internal/fields"
)

// Owner returns the stored object that an owner reference of the dependent names, or nil if that is gone. It may
// return an *UnseenError.
func (w *World) Owner(
	ctx context.Context, dependent fields.Object, reference metav1.OwnerReference, question string,
) (fields.Object, error) {
	gvk := schema.FromAPIVersionAndKind(reference.APIVersion, reference.Kind)
	resource, served, err := w.anyVersion(ctx, gvk)
	if err != nil || !served {
		return nil, err
	}
	owner, err := w.Stored(ctx, resource.Ref(dependent.GetNamespace(), reference.Name))
	if err != nil || owner == nil || owner.GetUID() != reference.UID {
		return nil, w.Optional(err, question)
	}
	return owner, nil
}
