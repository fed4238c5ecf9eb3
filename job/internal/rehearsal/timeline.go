package rehearsal

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/record"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// Stage is a part of an operation.
type Stage int

// The stages, in order.
const (
	// Setup has crds/, the release's namespace, the deletes of old records and the new record.
	Setup Stage = iota
	EarlyHooks
	Objects
	Pruning
	LateHooks
	// Closing is the update that marks the record deployed, or an uninstall's deletes of the records.
	Closing
)

// Write is a change at its place in the operation. A hook that fires twice has two.
type Write struct {
	*Change

	Stage Stage
	at    int
}

// Leaves returns the object as the write leaves it, or nil. Unlike the chart's, a predicted one has what others wrote.
func (c *Change) Leaves() fields.Object { return cmp.Or(c.After, c.Target) }

// Runs reports whether the deployer waits for this write's code to end, which gives all else time to catch up.
func (w *Write) Runs() bool { return w.Hook != nil && !w.Deletes && w.Ref.Is(snag.Job, snag.Pod) }

// Timeline is every write of an operation, in order. Where a method takes a write as a moment, nil stands for the end.
type Timeline struct {
	Writes []*Write
	// Exact is false for a deployer that writes in waves. Any write may then come before any other of its wave.
	Exact bool

	byKey map[snag.Key][]*Write
	first map[*Change]*Write
}

// Of returns the first write that makes a change, or nil.
func (t *Timeline) Of(change *Change) *Write { return t.first[change] }

// Distinct returns the writes without the second firing of a hook.
func (t *Timeline) Distinct() []*Write {
	return slices.DeleteFunc(slices.Clone(t.Writes), func(write *Write) bool { return t.first[write.Change] != write })
}

// Precedes reports whether a write is made before a moment, or may be.
func (t *Timeline) Precedes(write, moment *Write) bool {
	switch {
	case moment == nil:
		return write != nil
	case t.Exact:
		return write.at < moment.at
	default:
		return write != moment && write.mayPrecede(moment)
	}
}

// Last returns the last write of an object before a moment, or nil.
func (t *Timeline) Last(key snag.Key, moment *Write) *Write {
	for _, write := range slices.Backward(t.byKey[key]) {
		if t.Precedes(write, moment) {
			return write
		}
	}
	return nil
}

// Finds returns the object that a write meets, or nil.
func (t *Timeline) Finds(write *Write) fields.Object {
	if last := t.Last(write.Ref.Key(), write); last != nil && t.Exact {
		return last.Leaves()
	}
	if write.Hook != nil && !write.Deletes && write.Hook.Replaces() {
		return nil
	}
	return write.Live
}

// MeetsAdmission reports whether a guard can be asked about a write. None is about the delete of what is not there.
func (t *Timeline) MeetsAdmission(write *Write) bool {
	return write.Sent() && (!write.Deletes || t.Finds(write) != nil)
}

// After returns the writes that are certain to follow one.
func (t *Timeline) After(write *Write) []*Write {
	if !t.Exact {
		return nil
	}
	return t.Writes[write.at+1:]
}

// PausesBetween reports whether the deployer may wait between two writes, so that a pod can become ready. Without a
// hook that runs, it does so only before its late hooks, and only with --wait.
func (t *Timeline) PausesBetween(first, second *Write) bool {
	if !t.Exact || first.Stage < LateHooks && second.Stage >= LateHooks {
		return true
	}
	return slices.ContainsFunc(t.Writes[first.at:max(first.at, second.at)], (*Write).Runs)
}

func (t *Timeline) add(stage Stage, changes ...*Change) {
	for _, change := range changes {
		if change == nil {
			continue
		}
		write := &Write{Change: change, Stage: stage, at: len(t.Writes)}
		t.Writes = append(t.Writes, write)
		t.byKey[change.Ref.Key()] = append(t.byKey[change.Ref.Key()], write)
		t.first[change] = cmp.Or(t.first[change], write)
	}
}

// arrange puts the writes into the deployer's order.
func (r *Rehearser) arrange(result *Result) *Timeline {
	t := &Timeline{Exact: r.Deployer.RunsHelmHooks(), byKey: map[snag.Key][]*Write{}, first: map[*Change]*Write{}}
	if !t.Exact {
		t.addWaves(result)
		return t
	}
	t.add(Setup, result.setup...)
	t.add(Setup, result.Record)
	early, late := result.Events()
	t.addHooks(EarlyHooks, firing(result, early))
	for _, change := range result.Changes {
		t.add(Objects, change.Copies...)
		t.add(Objects, change)
	}
	t.addPrunes(result)
	t.addHooks(LateHooks, firing(result, late))
	t.add(Closing, result.closing)
	t.add(Closing, result.purged...)
	return t
}

func (t *Timeline) addPrunes(result *Result) {
	for _, prune := range result.Prunes {
		if !prune.Kept {
			t.add(Pruning, &Change{Ref: prune.Ref, Resource: prune.Resource, Live: prune.Live, Deletes: true})
		}
	}
}

// firing returns the hooks of an event by weight and name, and otherwise in the order of their kinds.
func firing(result *Result, event string) []*Change {
	hooks := slices.DeleteFunc(slices.Clone(result.Hooks), func(hook *Change) bool {
		return !hook.Fires || !hook.Hook.FiresOn(event)
	})
	slices.SortStableFunc(hooks, func(a, b *Change) int {
		return cmp.Or(cmp.Compare(a.Weight(), b.Weight()), cmp.Compare(a.Ref.Name, b.Ref.Name))
	})
	return hooks
}

// Weight returns a hook's place among those of its event. As in Helm, what is not a number counts as 0.
func (c *Change) Weight() int {
	weight, _ := strconv.Atoi(record.HookWeight.Text(c.Target))
	return weight
}

// addHooks adds the hooks of one event. Those that go on success do so only after the last has run.
func (t *Timeline) addHooks(stage Stage, hooks []*Change) {
	for _, hook := range hooks {
		if hook.Hook.Replaces() {
			t.add(stage, deletionOf(hook))
		}
		t.add(stage, hook)
	}
	for _, hook := range slices.Backward(hooks) {
		if hook.Hook.DeletedOnSuccess() {
			t.add(stage, deletionOf(hook))
		}
	}
}

// deletionOf returns the write that deletes a hook's object, or nil where Helm sends none.
func deletionOf(hook *Change) *Change {
	if hook.Ref.Is(snag.CRD) || hook.Ref.Name == "" {
		return nil
	}
	return &Change{
		Ref: hook.Ref, Resource: hook.Resource, Source: hook.Source, Hook: hook.Hook, Fires: true,
		Live: hook.Live, Deletes: true,
	}
}
