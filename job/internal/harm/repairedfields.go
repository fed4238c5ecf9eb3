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

// repairedFields finds what only the repairs take from an object that stays.
func (f *future) repairedFields(ctx context.Context, w, alone write, installed *rehearsal.Result) error {
	if err := f.removedEntries(ctx, w, alone, installed); err != nil {
		return err
	}
	if err := f.blankedFields(w, alone); err != nil {
		return err
	}
	return f.maskedMalformation(ctx, w, alone)
}

// removedEntries finds the keys that only a repair removes. One that a chart has dropped may go if nothing reads it.
func (f *future) removedEntries(ctx context.Context, w, alone write, installed *rehearsal.Result) error {
	for _, e := range changedEntries(w) {
		if e.value != "" || dataOf(alone.Outcome())[e.key] == "" {
			continue
		}
		why, err := f.whyEntryStays(ctx, e, installed)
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

// whyEntryStays returns the reason not to remove a key, or "".
func (f *future) whyEntryStays(ctx context.Context, e entry, installed *rehearsal.Result) (string, error) {
	if f.World.LookedUp(e.Ref.Key()) {
		return "the chart reads the object with lookup", nil
	}
	if onInstall := installed.Change(e.Ref.Key()); onInstall != nil && dataOf(onInstall.Target)[e.key] != "" {
		return "the chart has it on install", nil
	}
	byName := func(need workload.Need) bool { return required(need) && slices.Contains(need.Keys, e.key) }
	users, err := f.usersOf(ctx, e.Ref, byName)
	if err != nil || len(users) > 0 {
		return "it is still needed by " + snag.Names(users), err
	}
	// Without records there is no telling, and the key's manager has shown that it was the deployer's.
	if !e.Ref.Is(snag.Secret) || !f.Deployer.KeepsRecords() {
		return "", nil
	}
	if charted, err := f.wasCharted(e); err != nil || charted {
		return "", err
	}
	// A chart whose record is lost may have set it. Then it goes, unless pods read it along with the other keys.
	byHelm := fields.OwnersOf(e.now).Where(record.ByHelm).Holding(e.path, fields.At("stringData", e.key))
	users, err = f.usersOf(ctx, e.Ref, func(need workload.Need) bool { return need.Covers(e.key) })
	if err != nil || len(byHelm) > 0 && len(users) == 0 {
		return "", err
	}
	return "no stored revision holds its value", nil
}

// blankedFields finds the filled-in fields, of any kind of object, to which only a repair brings a placeholder back.
func (f *future) blankedFields(w, alone write) error {
	if !alone.Accepted() || w.Ref.Is(snag.Secret, snag.ConfigMap) {
		return nil // the chart itself asks for it, or the rules for keys have it
	}
	for _, path := range fields.Unmet(alone.After, w.Outcome()) {
		wanted, _ := path.Get(w.Target)
		text, isText := wanted.(string)
		if !isText || !placeholder.MatchString(text) || placeholder.MatchString(path.Text(w.now)) {
			continue
		}
		docs, err := f.earlierDocuments(w.Ref)
		if err != nil {
			return err
		}
		if !slices.ContainsFunc(docs, func(doc fields.Object) bool { return path.Same(doc, w.now) }) {
			f.lose(loss{
				object: w.Ref, field: path, byRepair: true, remedy: "Leave the field out of the chart.",
				message: fmt.Sprintf("Something has filled in %s, "+
					"and the repair would bring the placeholder back.", path),
			})
		}
	}
	return nil
}

// maskedMalformation finds a repair that gets a malformed object past the server by taking live fields away.
func (f *future) maskedMalformation(ctx context.Context, w, alone write) error {
	if alone.Refusal == nil || !w.Accepted() {
		return nil
	}
	removed := pick.Where(fields.Absent(w.now, w.After), fields.Path.BeyondMetadata)
	if len(removed) == 0 {
		return nil
	}
	objection, err := f.Rehearser.CanCreate(ctx, w.Change, w.Target)
	if objection.Malformed() {
		f.lose(loss{
			object: w.Ref, field: removed[0], byRepair: true, unconsentable: true,
			message: "The chart's object is malformed, and would pass only because the repair removes " +
				snag.Names(removed) + ".",
			remedy: "Correct the chart: " + w.HelmError(objection),
		})
	}
	return err
}
