package harm

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/pick"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/workload"
	"github.com/unsnag/unsnag/job/internal/world"
)

// stillNeeded finds the deleted objects that something which remains still refers to.
func (f *future) stillNeeded(ctx context.Context) error {
	for _, deleted := range f.deletions {
		var err error
		switch {
		case deleted.live.GetDeletionTimestamp() != nil || f.returns(deleted.ref.Key()):
		case deleted.ref.Is(snag.Namespace):
			f.neededNamespace(deleted)
		case deleted.ref.Is(snag.Secret, snag.ConfigMap, snag.Claim, snag.ServiceAccount):
			err = f.neededObject(ctx, deleted)
		case !fields.BuiltIn(deleted.ref.GVK()):
			err = f.neededDependents(ctx, deleted)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (f *future) neededNamespace(deleted *deletion) {
	var inside []snag.Ref
	for _, w := range f.writes {
		if w.Ref.Namespace == deleted.ref.Name {
			inside = append(inside, w.Ref)
		}
	}
	holds := "the chart's " + snag.Names(inside)
	if deleted.ref.Name == f.Release.StorageNamespace {
		holds = "the release itself"
	} else if len(inside) == 0 {
		return
	}
	f.lose(loss{
		object: deleted.ref, keep: deleted.prune, remedy: deleted.remedy,
		message: fmt.Sprintf("%s, although it holds %s.", deleted.how, holds),
	})
}

func (f *future) neededObject(ctx context.Context, deleted *deletion) error {
	users, err := f.usersOf(ctx, deleted.ref, required)
	if len(users) > 0 {
		f.lose(loss{
			object: deleted.ref, keep: deleted.prune, remedy: deleted.remedy,
			message: fmt.Sprintf("%s, although it is still needed by %s.", deleted.how, snag.Names(users)),
		})
	}
	return err
}

// neededDependents finds what an operator has made of a resource that goes, such as the Secret of a certificate.
func (f *future) neededDependents(ctx context.Context, deleted *deletion) error {
	// A new resource of the kind is taken for its successor, whose operator makes the same again.
	kind := deleted.ref.GVK().GroupKind()
	succeeded := slices.ContainsFunc(f.writes, func(w write) bool { return w.now == nil && w.Ref.Is(kind) })
	users, err := f.usersIn(ctx, cmp.Or(deleted.ref.Namespace, f.Release.Namespace))
	if err != nil {
		return err
	}
	for _, u := range users {
		for _, need := range pick.Where(u.needs, required) {
			// A claim's data does not come back, and is judged as such.
			if succeeded && !need.Object.Is(snag.Claim) {
				continue
			}
			goes, err := f.goesWithOwner(ctx, need.Object, deleted)
			if err != nil {
				return err
			}
			if goes {
				f.lose(loss{
					object: need.Object, cause: deleted.ref, keep: deleted.prune, remedy: "Keep the owner in the chart.",
					message: fmt.Sprintf("%s its owner %s, and Kubernetes then deletes it, although it is still needed by %s.",
						deleted.subject, deleted.ref, u),
				})
			}
		}
	}
	return nil
}

func (f *future) goesWithOwner(ctx context.Context, ref snag.Ref, deleted *deletion) (bool, error) {
	live, err := f.now(ctx, ref, ownersQuestion)
	if world.Unseen(err) {
		return false, nil
	}
	if err != nil || live == nil {
		return false, err
	}
	root, err := f.goesWith(ctx, live)
	return root == deleted, err
}

func required(need workload.Need) bool { return !need.Optional }
