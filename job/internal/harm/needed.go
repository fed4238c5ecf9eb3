package harm

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/workload"
	"github.com/unsnag/unsnag/job/internal/world"
)

// stillNeeded finds the deleted objects that something which remains still refers to.
func (f *future) stillNeeded(ctx context.Context) error {
	for _, deleted := range f.deletions {
		if deleted.live.GetDeletionTimestamp() != nil || f.returns(deleted.ref.Key()) {
			continue
		}
		var err error
		switch {
		case deleted.ref.Is(snag.Namespace):
			f.neededNamespace(deleted)
		case deleted.ref.Is(snag.Secret, snag.ConfigMap, snag.Claim, snag.ServiceAccount):
			err = f.neededObject(ctx, deleted)
		}
		if err == nil {
			err = f.neededDependents(ctx, deleted)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (f *future) neededNamespace(deleted *deletion) {
	if f.Operation == snag.Uninstalling {
		return // the release is meant to go
	}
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

// neededDependents finds what Kubernetes deletes along with an object, such as the Secret of a certificate.
func (f *future) neededDependents(ctx context.Context, deleted *deletion) error {
	kinds := []schema.GroupKind{snag.Secret, snag.ConfigMap}
	if !fields.BuiltIn(deleted.ref.GVK()) {
		kinds = append(kinds, snag.Claim, snag.ServiceAccount)
	}
	for _, kind := range kinds {
		dependents, err := f.dependentsOf(ctx, deleted, kind)
		if err != nil {
			return err
		}
		for _, ref := range dependents {
			if err := f.neededDependent(ctx, deleted, ref); err != nil {
				return err
			}
		}
	}
	return nil
}

func (f *future) neededDependent(ctx context.Context, owner *deletion, ref snag.Ref) error {
	if f.madeAgain(ref, owner) {
		return nil
	}
	users, err := f.usersOf(ctx, ref, required)
	if err != nil || len(users) == 0 {
		return err
	}
	lost := loss{
		object: ref, cause: owner.ref, keep: owner.prune, remedy: "Keep the owner in the chart.",
		message: fmt.Sprintf("%s, although it is still needed by %s.", owner.takesAlong(), snag.Names(users)),
	}
	// A workload that is kept would go on running, against the chart.
	if workload.PodSpec(owner.ref) != nil && !owner.byRepair {
		lost.keep = nil
		if lost.detach, err = f.World.Peek(ctx, ref, ownersQuestion); err != nil && !world.Unseen(err) {
			return err
		}
	}
	f.lose(lost)
	return nil
}

// madeAgain reports whether a new resource of the owner's kind names the dependent, so that their operator makes it
// again. A claim's data does not come back.
func (f *future) madeAgain(dependent snag.Ref, owner *deletion) bool {
	if dependent.Is(snag.Claim) || fields.BuiltIn(owner.ref.GVK()) {
		return false
	}
	return slices.ContainsFunc(f.writes, func(w write) bool {
		if w.now != nil || !w.Ref.Is(owner.ref.GVK().GroupKind()) {
			return false
		}
		text, _ := w.Target.MarshalJSON() // it was decoded from JSON
		return bytes.Contains(text, []byte(strconv.Quote(dependent.Name)))
	})
}

func required(need workload.Need) bool { return !need.Optional }
