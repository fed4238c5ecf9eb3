package harm

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/owners"
	"github.com/unsnag/unsnag/job/internal/pick"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/world"
)

const ownersQuestion = "what Kubernetes deletes along with the objects that go"

// collectedData finds the data that the garbage collector deletes with its owners. Dependents can be of any kind, so
// the search goes upwards, from the few kinds that hold data.
func (f *future) collectedData(ctx context.Context) error {
	for _, kind := range f.kindsAtRisk() {
		items, err := f.World.Browse(ctx, kind, cluster.Query{MetadataOnly: true}, ownersQuestion)
		if world.Unseen(err) && kind == snag.ClaimRef("", "") {
			ownClaims := snag.ClaimRef(f.Release.Namespace, "")
			items, err = f.World.Browse(ctx, ownClaims, cluster.Query{MetadataOnly: true}, ownersQuestion)
		}
		if err != nil && !world.Unseen(err) {
			return err
		}
		for _, item := range items {
			if err := f.collect(ctx, item); err != nil {
				return err
			}
		}
	}
	return nil
}

// kindsAtRisk returns where the deleted objects can have dependents that hold data. An owner in a namespace has
// dependents only there.
func (f *future) kindsAtRisk() []snag.Ref {
	var kinds []snag.Ref
	for _, deleted := range f.deletions {
		scope := deleted.ref.Namespace
		inScope := []snag.Ref{snag.ClaimRef(scope, "")}
		if scope == "" {
			inScope = append(inScope, snag.All(snag.Volume, ""), snag.NamespaceRef(""), snag.CRDRef(""))
		}
		// Only operators make objects with such finalizers.
		if !fields.BuiltIn(deleted.ref.GVK()) {
			inScope = append(inScope, owners.CascadingKinds(f.World, scope)...)
		}
		for _, kind := range inScope {
			if !slices.Contains(kinds, kind) {
				kinds = append(kinds, kind)
			}
		}
	}
	return kinds
}

// collect notes the loss of an object, known by its metadata, if it goes with its owners.
func (f *future) collect(ctx context.Context, item fields.Object) error {
	if ephemeral(item) || f.byUID[item.GetUID()] != nil {
		return nil
	}
	root, err := f.goesWith(ctx, item)
	if err != nil || root == nil {
		return err
	}
	ref := snag.RefOf(item)
	what, err := f.dataBehind(ctx, ref)
	if err != nil || what == "" {
		return err
	}
	f.lose(loss{
		object: ref, cause: root.ref,
		message: fmt.Sprintf("%s, with %s.", root.takesAlong(), what),
		remedy:  "Keep the owner in the chart, or remove the owner reference that leads to it.",
	})
	return nil
}

// dataBehind is dataIn for an object that is known to go with its owners. So one that the job may not read counts as
// holding data.
func (f *future) dataBehind(ctx context.Context, ref snag.Ref) (string, error) {
	live, err := f.now(ctx, ref, ownersQuestion)
	if world.Unseen(err) {
		return "whatever it holds", nil
	}
	if err != nil || live == nil {
		return "", err
	}
	return f.dataIn(ctx, live)
}

// ephemeral reports whether a claim is that of a pod's ephemeral volume, which is meant to go with the pod.
func ephemeral(claim fields.Object) bool {
	return slices.ContainsFunc(claim.GetOwnerReferences(), func(owner metav1.OwnerReference) bool {
		return owner.Kind == snag.Pod.Kind && strings.HasPrefix(claim.GetName(), owner.Name+"-")
	})
}

// goesWith returns the deletion that takes an object away, directly or through its owners, or nil.
func (f *future) goesWith(ctx context.Context, obj fields.Object, visited ...types.UID) (*deletion, error) {
	if deleted := f.byUID[obj.GetUID()]; deleted != nil || slices.Contains(visited, obj.GetUID()) {
		return deleted, nil
	}
	if account := f.accountOf(obj); account != nil {
		return account, nil
	}
	// The collector waits for the last owner, and passes over those that are gone already.
	var root *deletion
	for _, reference := range obj.GetOwnerReferences() {
		deleted := f.byUID[reference.UID]
		if deleted == nil {
			owner, err := f.World.Owner(ctx, obj, reference, ownersQuestion)
			if world.Unseen(err) {
				return nil, nil // nothing in hand shows that it goes
			}
			if err != nil {
				return nil, err
			}
			if owner == nil {
				continue
			}
			if deleted, err = f.goesWith(ctx, owner, append(visited, obj.GetUID())...); err != nil || deleted == nil {
				return nil, err
			}
		}
		// Of several owners, the one that a repair deletes is to blame: it could stay.
		if root == nil || deleted.byRepair {
			root = deleted
		}
	}
	return root, nil
}

// accountOf returns the deletion of the account whose token a Secret is, or nil. Kubernetes deletes such a Secret too.
func (f *future) accountOf(obj fields.Object) *deletion {
	name := fields.Annotations.Child(corev1.ServiceAccountNameKey).Text(obj)
	if name == "" || !snag.RefOf(obj).Is(snag.Secret) {
		return nil
	}
	key := snag.Key{GroupKind: snag.ServiceAccount, Namespace: obj.GetNamespace(), Name: name}
	account := pick.First(f.deletions, func(deleted *deletion) bool { return deleted.ref.Key() == key })
	if account == nil {
		return nil
	}
	// Before 1.24, Kubernetes makes a token for every account and lists it there.
	automatic := slices.ContainsFunc(fields.At("secrets").Items(account.live), func(listed fields.Object) bool {
		return fields.At("name").Text(listed) == obj.GetName() && strings.HasPrefix(obj.GetName(), name+"-token-")
	})
	if automatic {
		return nil
	}
	return account
}

// dependentsOf returns the objects of a kind that go with a deletion. Below a built-in kind, only its own dependents
// are looked for, which spares reading the owners of all others.
func (f *future) dependentsOf(ctx context.Context, deleted *deletion, kind schema.GroupKind) ([]snag.Ref, error) {
	all := snag.All(kind, cmp.Or(deleted.ref.Namespace, f.Release.Namespace))
	items, err := f.World.Browse(ctx, all, cluster.Query{MetadataOnly: true}, ownersQuestion)
	if err != nil && !world.Unseen(err) {
		return nil, err
	}
	isDeleted := func(owner metav1.OwnerReference) bool { return owner.UID == deleted.live.GetUID() }
	var dependents []snag.Ref
	for _, item := range items {
		direct := slices.ContainsFunc(item.GetOwnerReferences(), isDeleted) || f.accountOf(item) == deleted
		if !direct && fields.BuiltIn(deleted.ref.GVK()) {
			continue
		}
		root, err := f.goesWith(ctx, item)
		if err != nil {
			return nil, err
		}
		if root == deleted && item.GetUID() != deleted.live.GetUID() {
			dependents = append(dependents, snag.RefOf(item))
		}
	}
	return dependents, nil
}
