package harm

import (
	"context"
	"fmt"
	"slices"

	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/pick"
	"github.com/unsnag/unsnag/job/internal/record"
	"github.com/unsnag/unsnag/job/internal/rehearsal"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/workload"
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
		at := slices.IndexFunc(alone.writes, func(own write) bool { return own.Ref.Key() == w.Ref.Key() })
		if at < 0 || w.now == nil || w.Hook != nil {
			continue
		}
		if err := f.removedEntries(ctx, w, alone.writes[at]); err != nil {
			return err
		}
		if err := f.maskedMalformation(ctx, w, alone.writes[at]); err != nil {
			return err
		}
	}
	return nil
}

// lostInstall returns what the chart renders on install, if the repairs make an upgrade of one and the chart can tell.
func (f *future) lostInstall(ctx context.Context) (*rehearsal.Result, error) {
	switch {
	case f.Result.Install || len(f.Found.Records) > 0 && f.Found.Last() == nil:
	case !f.Found.Installs() || !f.Result.AsksOperation:
	case f.First.Install:
		return f.First, nil
	default:
		return f.Rehearser.RenderInstall(ctx)
	}
	return &rehearsal.Result{}, nil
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
		why = "a Secret may hold the only copy of its values"
	case f.World.LookedUp(deleted.ref.Key()):
		why = "the chart reads it with lookup"
	case keptOnPurpose(stored):
		why = "somebody has annotated it to be kept"
	case installed.Change(deleted.ref.Key()) != nil:
		why = "the chart has it on install"
	default:
		return nil
	}
	f.lose(loss{
		object: deleted.ref, keep: deleted.prune, byRepair: true, remedy: deleted.remedy,
		message: fmt.Sprintf("%s, although %s.", deleted.how, why),
	})
	return nil
}

// keptOnPurpose reports whether an object's keep annotation is any other than the one from its adoption.
func keptOnPurpose(stored fields.Object) bool {
	if !record.Kept(stored) {
		return false
	}
	setBy := fields.OwnersOf(stored).Holding(record.ResourcePolicy).Managers()
	byOther := slices.ContainsFunc(setBy, func(manager string) bool { return manager != snag.FieldManager })
	return byOther || record.Origin.Text(stored) != record.Adopted
}

// installOnly finds what a first install would create and the upgrade that takes its place would not.
func (f *future) installOnly(installed *rehearsal.Result) {
	// A release that has merely lost its records has had its install.
	deployedBefore := slices.ContainsFunc(f.writes, func(w write) bool {
		return record.DeployedFor(w.now, f.Release) && !record.Kept(w.now) && !record.Origin.Has(w.now)
	})
	if deployedBefore {
		return
	}
	for _, c := range installed.Changes {
		if what := f.missedOf(c, installed); c.Live == nil && what != "" {
			f.lose(loss{
				object: c.Ref, byRepair: true,
				message: fmt.Sprintf("The chart renders %s only on install (%s), and after the repairs Helm would upgrade instead.",
					what, c.Source),
				remedy: "Clear the other findings by hand and run `helm install`, or leave out --atomic for this install.",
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

// removedEntries finds the keys that only a repair removes. One that a chart has dropped, and that nothing reads, may go.
func (f *future) removedEntries(ctx context.Context, w, alone write) error {
	for _, e := range changedEntries(w) {
		if e.value != "" || dataOf(alone.Outcome())[e.key] == "" {
			continue
		}
		why, err := f.whyEntryStays(ctx, e)
		if err != nil {
			return err
		}
		if why != "" {
			f.lose(loss{
				object: e.Ref, field: e.path, byRepair: true,
				message: fmt.Sprintf("After the repair, %s would be gone, although %s.", e.path, why),
				remedy:  "Keep the key in the chart.",
			})
		}
	}
	return nil
}

func (f *future) whyEntryStays(ctx context.Context, e entry) (string, error) {
	if f.World.LookedUp(e.Ref.Key()) {
		return "the chart reads the object with lookup", nil
	}
	users, err := f.usersOf(ctx, e.Ref, func(need workload.Need) bool { return required(need) && slices.Contains(need.Keys, e.key) })
	if err != nil || len(users) > 0 {
		return "it is still needed by " + snag.Names(users), err
	}
	// Without records there is no telling, and the key's manager has shown that it was Helm's.
	if !e.Ref.Is(snag.Secret) || !f.Deployer.KeepsRecords() {
		return "", nil
	}
	charted, err := f.wasCharted(e)
	if err != nil || charted {
		return "", err
	}
	return "no stored revision holds its value", nil
}

// maskedMalformation finds a repair that gets a malformed object past the server by taking live fields away.
func (f *future) maskedMalformation(ctx context.Context, w, alone write) error {
	if alone.Refusal == nil || !w.Accepted() {
		return nil
	}
	removed := pick.Where(fields.Absent(w.now, w.After), func(path fields.Path) bool { return !path.Under("metadata") })
	if len(removed) == 0 {
		return nil
	}
	objection, err := f.Rehearser.CanCreate(ctx, w.Change, w.Target)
	if objection.Malformed() {
		f.lose(loss{
			object: w.Ref, field: removed[0], byRepair: true, unconsentable: true,
			message: "The chart's object is malformed, and would pass only because the repair removes " + snag.Names(removed) + ".",
			remedy:  "Correct the chart: " + w.HelmError(objection),
		})
	}
	return err
}
