package rehearsal

import (
	"context"
	"maps"
	"reflect"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/validation"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/manifest"
	"github.com/unsnag/unsnag/job/internal/record"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// idleFrom is the number of objects from which reading the admission rules is cheaper than a dry run each.
const idleFrom = 24

// idleWrites spares the server the dry runs whose answer is known: only a webhook or a policy could object to them, and
// none names their resource.
type idleWrites struct {
	// many says that the baseline is large enough, and applied that the last revision has applied it server-side.
	many, applied bool

	read    sync.Once
	watched watched
	// samples holds, for each sort of write to a kind and namespace, the object that is sent all the same.
	samples sync.Map
}

// expectIdleWrites starts to read the admission rules if most writes will be applies, which are sent for every object.
func (r *Rehearser) expectIdleWrites(ctx context.Context, history *record.History, objects int, serverSide bool) {
	last := history.Last()
	succeeded := last == history.Baseline() && last.Payload.Succeeded() && !last.Payload.Ours()
	r.idle.many = objects >= idleFrom && !r.Operation.FromRecord()
	r.idle.applied = succeeded && serverSide && !r.migrates
	if r.idle.many && r.idle.applied {
		go r.watched(ctx)
	}
}

func (r *Rehearser) watched(ctx context.Context) watched {
	r.idle.read.Do(func() { r.idle.watched = readWatched(ctx, r.world.AsFound()) })
	return r.idle.watched
}

// spares reports whether admission has no interest in a write, and another one of its sort is sent.
func (r *Rehearser) spares(ctx context.Context, sort string, resource cluster.Resource, ref snag.Ref) bool {
	if watched := r.watched(ctx); watched == nil || watched.covers(resource) {
		return false
	}
	sample, _ := r.idle.samples.LoadOrStore(sort+" "+resource.Path(ref.Namespace, ""), ref)
	return sample != ref
}

// isIdleStep is for the step of a repair, about which only admission is asked.
func (r *Rehearser) isIdleStep(ctx context.Context, step snag.Step, resource cluster.Resource) bool {
	return r.world.Edits() >= idleFrom && r.spares(ctx, string(step.Op), resource, step.Object)
}

// isIdleDelete is for a long history of records, or the like. The right to delete is asked about apart.
func (r *Rehearser) isIdleDelete(ctx context.Context, change *Change) bool {
	if change.Live == nil || change.Live.GetUID() == "" {
		return false
	}
	return change.Ref.Is(snag.Secret, snag.ConfigMap) && r.spares(ctx, "delete", change.Resource, change.Ref)
}

// mayBeIdle reports whether the change updates a built-in object that no repair and no second document touches.
func (r *Rehearser) mayBeIdle(change *Change) bool {
	if !r.idle.many || change.Base == nil || change.Live == nil {
		return false
	}
	if change.Ref.Is(snag.Pod, snag.Claim) {
		return false // Kubernetes' own admission judges these even if nothing changes
	}
	_, planned := r.world.Planned(change.Ref.Key())
	return !planned && len(change.Copies) == 0 && fields.BuiltIn(change.Resource.GroupVersionKind)
}

// isIdleApply reports whether an apply repeats the last one, but for harmless labels, on an object that nobody else has
// written to.
func (r *Rehearser) isIdleApply(ctx context.Context, change *Change) bool {
	if !r.idle.applied || !change.ServerSide || !r.mayBeIdle(change) {
		return false
	}
	last := r.stamped(change.Base)
	if !writtenOnlyBy(change.Live, r.Deployer.Manager) || len(fields.Unmet(last, change.Live)) > 0 {
		return false
	}
	if relabelsHarmlessly(change) {
		fields.Labels.Copy(change.Target, last)
	}
	return reflect.DeepEqual(last.Object, change.Target.Object) && r.spares(ctx, "update", change.Resource, change.Ref)
}

// isIdlePatch reports whether a client-side patch changes nothing but harmless labels.
func (r *Rehearser) isIdlePatch(ctx context.Context, change *Change, write cluster.Request) bool {
	if change.ServerSide || change.Replace || !r.mayBeIdle(change) {
		return false
	}
	patch, err := cluster.Reply{Body: write.Body}.Object()
	if err != nil || !relabelsHarmlessly(change) {
		return false
	}
	onlyLabels := map[string]any{"metadata": map[string]any{"labels": fields.Labels.Map(patch)}}
	return reflect.DeepEqual(patch.Object, onlyLabels) && r.spares(ctx, "update", change.Resource, change.Ref)
}

// relabelsHarmlessly reports whether the chart gives new values to labels, which a new version does to nearly all its
// objects, and the server is sure to take them. For these kinds it checks only their spelling.
func relabelsHarmlessly(change *Change) bool {
	if !change.Ref.Is(snag.ConfigMap, snag.Secret, snag.ServiceAccount, snag.Service) {
		return false
	}
	wanted := fields.Labels.Strings(change.Target)
	for key := range fields.Labels.Map(change.Base) {
		if _, stays := wanted[key]; !stays {
			return false
		}
	}
	allText := len(wanted) == len(fields.Labels.Map(change.Target))
	return allText && len(validation.ValidateLabels(wanted, nil)) == 0
}

// relabelled returns what an idle write leaves.
func relabelled(change *Change) fields.Object {
	labels := fields.Labels.Strings(change.Live)
	maps.Copy(labels, fields.Labels.Strings(change.Target))
	if maps.Equal(labels, change.Live.GetLabels()) {
		return change.Live
	}
	after := withoutManagedFields(change.Live)
	after.SetLabels(labels)
	return after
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
