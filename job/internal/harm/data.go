package harm

import (
	"context"
	"fmt"
	"slices"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/owners"
	"github.com/unsnag/unsnag/job/internal/pick"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/workload"
	"github.com/unsnag/unsnag/job/internal/world"
)

const claimsQuestion = "whether a claim that the upgrade touches holds data"

// deletedData finds the deleted objects that hold data themselves.
func (f *future) deletedData(ctx context.Context) error {
	for _, deleted := range f.deletions {
		what, err := f.dataIn(ctx, deleted.live)
		if err != nil {
			return err
		}
		if what != "" {
			f.lose(loss{object: deleted.ref, message: deleted.how + ", with " + what + ".", remedy: deleted.remedy})
		}
	}
	return nil
}

// dataIn says what deleting an object destroys besides its dependents, or returns "".
func (f *future) dataIn(ctx context.Context, live fields.Object) (string, error) {
	switch ref := snag.RefOf(live); {
	case live.GetDeletionTimestamp() != nil:
		return "", nil // it goes anyway
	case ref.Is(snag.Claim, snag.Volume) && workload.Bound(live):
		return "the data of its bound volume", nil
	case ref.Is(snag.Namespace):
		return "all that is in it", nil
	case ref.Is(snag.CRD):
		return f.instancesOf(ctx, live)
	}
	if known := owners.CascadeOf(live); known != nil {
		return fmt.Sprintf("%s, as its finalizer %s says", known.Takes, known.FinalizerOn(live)), nil
	}
	return "", nil
}

func (f *future) instancesOf(ctx context.Context, crd fields.Object) (string, error) {
	served := cluster.ServedBy(crd)
	if len(served) == 0 {
		return "its resources, which cannot be counted while it serves no version", nil
	}
	// Metadata is alike in every version, and the stored one needs no conversion webhook.
	version := cluster.StorageVersion(crd)
	stored := slices.IndexFunc(served, func(kind cluster.Resource) bool { return kind.Version == version })
	kind := served[max(stored, 0)].Ref("", "")
	const question = "whether a CRD that goes has resources"
	instances, err := f.World.Browse(ctx, kind, cluster.Query{MetadataOnly: true}, question)
	switch {
	case world.Unseen(err):
		return "its resources, which this job may not count", nil
	case cluster.Refused(err, cluster.WebhookDown):
		return "its resources, which cannot be counted while its conversion webhook is down", nil
	case err != nil:
		return "", err
	}
	var others []snag.Ref
	for _, instance := range instances {
		// What the chart itself drops along with the definition is no surprise.
		if f.byUID[instance.GetUID()] == nil && !f.uninstalledToo(instance) {
			others = append(others, snag.RefOf(instance))
		}
	}
	if len(others) == 0 {
		return "", nil
	}
	return "its resources " + snag.Names(others), nil
}

// retentionPolicies finds the claims that a StatefulSet's own controller deletes.
func (f *future) retentionPolicies(ctx context.Context) error {
	for _, deleted := range f.deletions {
		if deleted.orphans || !workload.DeletesClaims(deleted.live, workload.WhenDeleted) {
			continue
		}
		lost := loss{
			cause:   deleted.ref,
			message: fmt.Sprintf("%s %s, whose retention policy deletes its claims.", deleted.subject, deleted.ref),
			remedy:  "Set persistentVolumeClaimRetentionPolicy.whenDeleted to Retain first.",
		}
		// A StatefulSet that is scaled to nothing still owns its first claims.
		names := workload.TemplatedClaims(deleted.live, max(workload.Replicas.Int(deleted.live), 1))
		if err := f.loseClaims(ctx, names, lost); err != nil {
			return err
		}
	}
	for _, w := range f.writes {
		if w.now == nil || !workload.DeletesClaims(w.Outcome(), workload.WhenScaled) {
			continue
		}
		kept := workload.TemplatedClaims(withOrdinalsOf(w.Outcome(), w.now), w.ReplicasAfter())
		shed := pick.Where(workload.TemplatedClaims(w.now, workload.Replicas.Int(w.now)), func(name string) bool {
			return !slices.Contains(kept, name)
		})
		lost := loss{
			cause: w.Ref,
			message: fmt.Sprintf("The upgrade scales %s down to %d, and its retention policy deletes this claim.",
				w.Ref, w.ReplicasAfter()),
			remedy: "Keep the replica count, or set whenScaled to Retain.",
		}
		if err := f.loseClaims(ctx, shed, lost); err != nil {
			return err
		}
	}
	return nil
}

// withOrdinalsOf returns a StatefulSet with its own claim templates and the first ordinal of another.
func withOrdinalsOf(other, set fields.Object) fields.Object {
	shifted := fields.Stub(set)
	workload.ClaimTemplates.Copy(set, shifted)
	workload.FirstOrdinal.Copy(other, shifted)
	return shifted
}

// loseClaims notes the loss for each of the claims, in the namespace of its cause, that may hold data.
func (f *future) loseClaims(ctx context.Context, names []string, lost loss) error {
	for _, name := range names {
		lost.object = snag.ClaimRef(lost.cause.Namespace, name)
		holds, err := f.mayHoldData(ctx, lost.object)
		if err != nil {
			return err
		}
		if holds {
			f.lose(lost)
		}
	}
	return nil
}

// mayHoldData reports whether a claim is bound. The caller knows that it is at stake, so one that the job may not read
// counts as bound.
func (f *future) mayHoldData(ctx context.Context, claim snag.Ref) (bool, error) {
	live, err := f.now(ctx, claim, claimsQuestion)
	if world.Unseen(err) {
		return true, nil
	}
	return workload.Bound(live), err
}

// now reads an object as it is before any repair. It may return a *world.UnseenError.
func (f *future) now(ctx context.Context, ref snag.Ref, question string) (fields.Object, error) {
	live, err := f.World.Stored(ctx, ref)
	return live, f.World.Optional(err, question)
}
