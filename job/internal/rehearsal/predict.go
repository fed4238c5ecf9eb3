package rehearsal

import (
	"context"
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"sync"

	jsonpatch "github.com/evanphx/json-patch/v5"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/client-go/applyconfigurations"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// judgeRepaired gets a verdict for an object that the plan has changed. The server would judge Helm's request against
// the object as it is stored, so the outcome is worked out here, and the server is asked about that.
func (r *Rehearser) judgeRepaired(ctx context.Context, change *Change, recorded *recorder, stored fields.Object) error {
	live, write := recorded.live, *recorded.write
	replaced := stored == nil || live.GetUID() != stored.GetUID()
	if !replaced && write.Method == http.MethodPut {
		return r.judge(ctx, change, write)
	}
	if !replaced && change.ServerSide {
		if settled, err := r.judgeApply(ctx, change, write, live, stored); settled || err != nil {
			return err
		}
	}
	predicted, err := r.predict(change, write, live)
	switch {
	case err != nil && change.ServerSide:
		change.After, change.Refusal, change.Unverified = nil, nil, "its apply can be judged only after the repairs"
		return nil
	case err != nil:
		change.Refusal = &cluster.Refusal{Reason: cluster.Unpatchable, Message: err.Error()}
		return nil //nolint:nilerr // the server would fail in the same way
	case replaced:
		err := r.judgeReplacement(ctx, change, predicted)
		change.Predicted = true
		if err != nil || change.Refusal != nil || stored == nil {
			return err
		}
		return r.judgeUpdateOfReplacement(ctx, change, stored, live, predicted)
	default:
		return r.judgeUpdate(ctx, change, stored, predicted)
	}
}

// judgeUnsent deals with an object for which Helm sends nothing. The server may still refuse the plan's own change
// to it.
func (r *Rehearser) judgeUnsent(ctx context.Context, change *Change, stored fields.Object) (err error) {
	if stored != nil && change.Live != stored && change.Live.GetUID() == stored.GetUID() {
		err = r.judgeUpdate(ctx, change, stored, change.Live)
	}
	if change.Refusal == nil {
		change.After, change.unsent = change.Live, true
	}
	return err
}

// judgeApply sends the apply as it is, and forces it if only released fields conflict. It reports whether that settles
// the matter, which it does unless the plan changes what the apply will prune or merge with.
func (r *Rehearser) judgeApply(
	ctx context.Context, change *Change, write cluster.Request, live, stored fields.Object,
) (bool, error) {
	if err := r.judge(ctx, change, write); err != nil {
		return false, err
	}
	manager := r.Deployer.Manager
	if change.Refusal.For(cluster.FieldConflict) {
		others, remaining := fields.OwnersOf(live).Besides(manager), *change.Refusal
		remaining.Causes = slices.DeleteFunc(slices.Clone(remaining.Causes), func(cause metav1.StatusCause) bool {
			_, owned := others.Find(cause.Field)
			return !owned && len(live.GetManagedFields()) > 0
		})
		if len(remaining.Causes) > 0 {
			change.Refusal = &remaining
			return true, nil
		}
		write.Query = maps.Clone(write.Query)
		write.Query.Set("force", "true")
		if err := r.judge(ctx, change, write); err != nil {
			return false, err
		}
	}
	applies := func(owner fields.Owner) bool { return owner.Applies(manager) || owner.Applies(snag.FieldManager) }
	samePrune := fields.SameOwners(fields.OwnersOf(live).Where(applies), fields.OwnersOf(stored).Where(applies)) &&
		!releasesDropped(change, live, stored, manager)
	if samePrune && !fields.DifferBeyondMetadata(stored, live) {
		change.keepRepairs(stored)
		return true, nil
	}
	// The server has merged with other content than the plan leaves, so only a refusal other than by validation stands.
	return change.Refusal != nil && !change.Refusal.For(cluster.Invalid), nil
}

// releasesDropped reports whether the plan takes from another manager a field that the chart lacks, which that manager
// would have kept from being pruned.
func releasesDropped(change *Change, live, stored fields.Object, manager string) bool {
	remaining := fields.OwnersOf(live).Besides(manager)
	return slices.ContainsFunc(fields.OwnersOf(stored).Besides(manager), func(owner fields.Owner) bool {
		return slices.ContainsFunc(owner.Paths(), func(path fields.Path) bool {
			return len(remaining.Holding(path)) == 0 && path.Has(live) && !path.Has(change.Target)
		})
	})
}

// predict does what the server does with a request, up to defaulting and admission.
func (r *Rehearser) predict(change *Change, write cluster.Request, live fields.Object) (fields.Object, error) {
	if write.Method == http.MethodPut {
		return change.Target, nil
	}
	if change.ServerSide {
		return applyLocally(live, change.Target, r.Deployer.Manager, true)
	}
	current, err := json.Marshal(live.Object)
	if err != nil {
		return nil, err
	}
	var patched []byte
	typed, unknown := scheme.Scheme.New(change.Resource.GroupVersionKind)
	if unknown == nil && write.ContentType == string(types.StrategicMergePatchType) {
		patched, err = strategicpatch.StrategicMergePatch(current, write.Body, typed)
	} else {
		patched, err = jsonpatch.MergePatch(current, write.Body)
	}
	if err != nil {
		return nil, err
	}
	return cluster.Reply{Body: patched}.Object()
}

var builtInTypes = sync.OnceValue(func() managedfields.TypeConverter {
	return applyconfigurations.NewTypeConverter(scheme.Scheme)
})

// applyLocally runs the server's own merge. Without a schema at hand, the lists of a custom resource count as atomic.
func applyLocally(live, target fields.Object, manager string, force bool) (fields.Object, error) {
	gvk := target.GroupVersionKind()
	live = live.DeepCopy()
	converter := builtInTypes()
	if _, err := converter.ObjectToTyped(fields.Stub(target)); err != nil {
		converter = managedfields.NewDeducedTypeConverter()
	}
	entries := live.GetManagedFields()
	for at := range entries {
		entries[at].APIVersion = target.GetAPIVersion()
	}
	live.SetManagedFields(entries)
	var one oneVersion // it converts, defaults and creates
	merger, err := managedfields.NewDefaultCRDFieldManager(converter, one, one, one, gvk, gvk.GroupVersion(), "", nil)
	if err != nil {
		return nil, err
	}
	merged, err := merger.Apply(live, target.DeepCopy(), manager, force)
	if err != nil {
		return nil, err
	}
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(merged)
	return &unstructured.Unstructured{Object: content}, err
}

// oneVersion is a scheme for unstructured objects that are all of one version and have no defaults.
type oneVersion struct{ runtime.ObjectConvertor }

func (oneVersion) Default(runtime.Object) {}

func (oneVersion) New(gvk schema.GroupVersionKind) (runtime.Object, error) {
	obj := &unstructured.Unstructured{}
	obj.SetGroupVersionKind(gvk)
	return obj, nil
}

func (oneVersion) ConvertToVersion(obj runtime.Object, _ runtime.GroupVersioner) (runtime.Object, error) {
	return obj, nil
}
