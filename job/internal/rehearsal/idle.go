package rehearsal

import (
	"context"
	"reflect"
	"slices"
	"sync"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/manifest"
	"github.com/unsnag/unsnag/job/internal/record"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// idleFrom is the number of objects from which reading the admission rules is cheaper than a dry run each.
const idleFrom = 24

// idleApplies spares the server the dry runs of applies that cannot change or fail. Helm sends an apply for every
// object, and most repeat the last one.
type idleApplies struct {
	// A webhook or policy is asked even when nothing changes.
	watched watched
	// sampled holds each kind and namespace of which one object is sent all the same, to try the right to patch.
	sampled sync.Map
}

// findIdleApplies returns nil unless the last revision applied the baseline, and all admission rules can be read.
func (r *Rehearser) findIdleApplies(ctx context.Context, history *record.History, objects int) *idleApplies {
	if objects < idleFrom || r.migrates {
		return nil
	}
	if last := history.Last(); last != history.Baseline() || !last.Payload.Succeeded() || last.Payload.Ours() {
		return nil
	}
	if watched := readWatched(ctx, r.world); watched != nil {
		return &idleApplies{watched: watched}
	}
	return nil
}

// idleSteps does the same for the steps of repairs, about which only webhooks and policies are asked.
type idleSteps struct {
	read    sync.Once
	watched watched
	// samples holds, for each operation on a kind and namespace, the one object that is sent all the same.
	samples sync.Map
}

// isIdleStep reports whether a step is one of many, and no webhook or policy names its resource.
func (r *Rehearser) isIdleStep(ctx context.Context, step snag.Step, resource cluster.Resource) bool {
	if r.world.Edits() < idleFrom {
		return false
	}
	steps := &r.idleSteps
	steps.read.Do(func() { steps.watched = readWatched(ctx, r.world.AsFound()) })
	if steps.watched == nil || steps.watched.covers(resource) {
		return false
	}
	sample, _ := steps.samples.LoadOrStore(string(step.Op)+" "+resource.Path(step.Object.Namespace, ""), step.Object)
	return sample != step.Object
}

// isIdle reports whether the apply repeats the last one on an object that nobody else has written to.
func (r *Rehearser) isIdle(change *Change) bool {
	if _, planned := r.world.Planned(change.Ref.Key()); planned || r.idle == nil {
		return false
	}
	if !change.ServerSide || len(change.Copies) > 0 {
		return false
	}
	if change.Base == nil || change.Live == nil {
		return false
	}
	if !fields.BuiltIn(change.Resource.GroupVersionKind) || r.idle.watched.covers(change.Resource) {
		return false
	}
	repeats := reflect.DeepEqual(r.stamped(change.Base).Object, change.Target.Object)
	if !repeats || !writtenOnlyBy(change.Live, r.Deployer.Manager) {
		return false
	}
	if len(fields.Unmet(change.Target, change.Live)) > 0 {
		return false
	}
	_, sampled := r.idle.sampled.LoadOrStore(change.Resource.Path(change.Ref.Namespace, ""), true)
	return sampled
}

// stamped returns a stored document as Helm applied it.
func (r *Rehearser) stamped(doc fields.Object) fields.Object {
	stamped := manifest.Place(doc, cluster.Resource{Namespaced: doc.GetNamespace() != ""}, "")
	record.Stamp(stamped, r.Release)
	return stamped
}

// writtenOnlyBy reports whether all of an object but its status comes from the manager's server-side apply.
func writtenOnlyBy(live fields.Object, manager string) bool {
	entries := slices.DeleteFunc(fields.At("metadata", "managedFields").Items(live), func(entry fields.Object) bool {
		return entry.Object["subresource"] == "status"
	})
	return len(entries) == 1 && entries[0].Object["manager"] == manager && entries[0].Object["operation"] == "Apply"
}
