package harm

import (
	"context"
	"fmt"
	"slices"

	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/owners"
	"github.com/unsnag/unsnag/job/internal/record"
	"github.com/unsnag/unsnag/job/internal/rehearsal"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// assessRepairs adds what a chart may take away and a repair may not.
func (f *future) assessRepairs(ctx context.Context, alone *future) error {
	installed, err := f.lostInstall(ctx)
	if err != nil {
		return err
	}
	for _, deleted := range f.deletions {
		if err := f.addedPrune(ctx, deleted, installed); err != nil {
			return err
		}
	}
	f.installOnly(installed)
	for _, w := range f.writes {
		own := alone.writeOf(w.Ref.Key())
		if own == nil || w.now == nil || w.Hook != nil {
			continue
		}
		if err := f.repairedFields(ctx, w, *own, installed); err != nil {
			return err
		}
	}
	return nil
}

// lostInstall returns what the chart renders on install, if the repairs turn an install into an upgrade and the
// templates can tell the two apart. Otherwise the result is empty.
func (f *future) lostInstall(ctx context.Context) (*rehearsal.Result, error) {
	// A release whose records are all damaged was installed long ago.
	allDamaged := len(f.Found.Records) > 0 && f.Found.Last() == nil
	becomesUpgrade := !f.Result.Install && !allDamaged && f.Found.Installs()
	switch {
	case !becomesUpgrade || !f.Result.AsksOperation:
		return &rehearsal.Result{}, nil
	case f.First.Install:
		return f.First, nil
	default:
		return f.Rehearser.RenderInstall(ctx)
	}
}

// addedPrune finds an object that only a repair hands to the deployer for pruning, and that must not be.
func (f *future) addedPrune(ctx context.Context, deleted *deletion, installed *rehearsal.Result) error {
	if !deleted.byRepair || deleted.prune == nil {
		return nil
	}
	stored, err := f.World.Stored(ctx, deleted.ref)
	if err != nil {
		return err
	}
	var why string
	switch {
	case deleted.ref.Is(snag.Secret):
		why = onlyCopy
	case f.World.LookedUp(deleted.ref.Key()):
		why = "the chart reads it with lookup"
	case record.KeptOnPurpose(stored):
		why = "somebody has annotated it to be kept"
	case installed.Change(deleted.ref.Key()) != nil:
		why = "the chart has it on install"
	default:
		return f.addedSecrets(ctx, deleted)
	}
	f.lose(loss{
		object: deleted.ref, keep: deleted.prune, byRepair: true, remedy: deleted.remedy,
		message: fmt.Sprintf("%s, although %s.", deleted.how, why),
	})
	return nil
}

const onlyCopy = "a Secret may hold the only copy of its values"

// addedSecrets finds the Secrets that would go with such an object.
func (f *future) addedSecrets(ctx context.Context, deleted *deletion) error {
	secrets, err := f.dependentsOf(ctx, deleted, snag.Secret)
	for _, ref := range secrets {
		f.lose(loss{
			object: ref, cause: deleted.ref, keep: deleted.prune, byRepair: true, remedy: deleted.remedy,
			message: fmt.Sprintf("%s, although %s.", deleted.takesAlong(), onlyCopy),
		})
	}
	return err
}

// installOnly finds what a first install would create and the upgrade that takes its place would not.
func (f *future) installOnly(installed *rehearsal.Result) {
	// A release that has merely lost its records has had its install.
	if slices.ContainsFunc(f.writes, func(w write) bool { return owners.ShowsRunning(w.now, f.Release) }) {
		return
	}
	for _, c := range installed.Changes {
		if what := f.missedOf(c, installed); c.Live == nil && what != "" {
			f.lose(loss{
				object: c.Ref, byRepair: true,
				message: fmt.Sprintf("The chart renders %s only on install (%s), "+
					"and after the repairs Helm would upgrade instead.", what, c.Source),
				remedy: "Clear the other findings by hand and run `helm install`, " +
					"or leave out --atomic for this install.",
			})
		}
	}
}

// missedOf says what the upgrade lacks of an object of the install, or returns "".
func (f *future) missedOf(c *rehearsal.Change, installed *rehearsal.Result) string {
	upgraded := f.Result.Change(c.Ref.Key())
	if upgraded != nil {
		missing := fields.Absent(c.Target, upgraded.Target)
		for key, value := range dataOf(c.Target) {
			if value != "" && dataOf(upgraded.Target)[key] == "" {
				missing = append(missing, fields.At("data", key))
			}
		}
		return snag.Names(fields.Outermost(missing))
	}
	// A name may hold the revision, or be random.
	renamed := slices.ContainsFunc(f.Result.Changes, func(other *rehearsal.Change) bool {
		return other.Source == c.Source && other.Ref.Kind == c.Ref.Kind && installed.Change(other.Ref.Key()) == nil
	})
	if renamed {
		return ""
	}
	return "it"
}
