package rehearsal

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/client-go/kubernetes/scheme"
	strictjson "sigs.k8s.io/json"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/validity"
	"github.com/unsnag/unsnag/job/internal/workload"
)

// unknownMinor is the first version of Kubernetes that may have fields which the linked client-go lacks.
const unknownMinor = 38

// foresee is judge for a read-only plan. It does with the request what the server is known to do, and takes the rest
// to pass.
func (r *Rehearser) foresee(ctx context.Context, change *Change, request cluster.Request) (err error) {
	change.After, change.Refusal, change.Warnings = nil, nil, nil
	var stored fields.Object
	if request.Method != http.MethodPost {
		if stored, err = r.storedIfReadable(ctx, change.Ref); err != nil {
			return err
		}
	}
	sent, refusal := r.merge(change, request, stored)
	if refusal == nil {
		change.Warnings, refusal = r.decode(change, sent)
	}
	if change.Refusal = refusal; refusal != nil {
		return nil
	}
	settled := withoutManagedFields(validity.Settle(stored, sent))
	if stored == nil {
		change.Refusal, err = r.foreseeCreate(ctx, change, settled)
	} else {
		change.Refusal, err = r.foreseeUpdate(ctx, change, stored, settled)
	}
	if change.Refusal == nil {
		// Only a patch keeps the stored defaults, and an apply does so only where the schema is known.
		keepsDefaults := stored != nil && request.Method == http.MethodPatch
		guessed := request.ContentType == string(types.ApplyPatchType) && !fields.BuiltIn(change.Ref.GVK())
		change.After, change.Predicted = settled, !keepsDefaults || guessed
	}
	return err
}

// storedIfReadable takes what may not be read for absent. Its callers then object to nothing.
func (r *Rehearser) storedIfReadable(ctx context.Context, ref snag.Ref) (fields.Object, error) {
	stored, err := r.world.Stored(ctx, ref)
	if cluster.Refused(err, cluster.Forbidden) {
		err = nil
	}
	return stored, err
}

// merge returns the object that the server would go on to validate.
func (r *Rehearser) merge(
	change *Change, request cluster.Request, stored fields.Object,
) (fields.Object, *cluster.Refusal) {
	sent, err := cluster.Reply{Body: request.Body}.Object()
	switch {
	case err != nil:
	case request.ContentType == string(types.ApplyPatchType):
		return r.mergeApply(change, sent, stored, request.Query.Get("force") == "true")
	case request.Method == http.MethodPatch && stored != nil:
		sent, err = r.predict(&Change{Resource: change.Resource}, request, stored)
	}
	if err != nil {
		return nil, &cluster.Refusal{Reason: cluster.Schema, Message: err.Error()}
	}
	return sent, nil
}

func (r *Rehearser) mergeApply(
	change *Change, sent, stored fields.Object, force bool,
) (fields.Object, *cluster.Refusal) {
	hasSchema, live := scheme.Scheme.Recognizes(change.Ref.GVK()), stored
	switch {
	case stored == nil:
		live = fields.Stub(sent)
	case !hasSchema && len(fields.Unmet(sent, stored))+len(fields.Absent(change.Base, sent)) == 0:
		return stored, nil // without the schema, a merge would drop the defaults within lists
	}
	merged, err := applyLocally(live, sent, r.Deployer.Manager, force)
	if conflict := cluster.RefusalFor(err); conflict.For(cluster.FieldConflict) {
		// A list that the schema merges by key has counted as one value here.
		others := fields.OwnersOf(stored).Besides(r.Deployer.Manager)
		conflict.Causes = slices.DeleteFunc(conflict.Causes, func(cause metav1.StatusCause) bool {
			return !hasSchema && !ownsWhole(others, cause.Field)
		})
		if len(conflict.Causes) > 0 {
			return nil, conflict
		}
		merged, err = applyLocally(live, sent, r.Deployer.Manager, true)
	}
	switch {
	case err == nil:
		return merged, nil
	case hasSchema && r.world.Before(unknownMinor):
		return nil, &cluster.Refusal{Reason: cluster.Schema, Message: err.Error()}
	default:
		return overlaid(live, sent), nil
	}
}

// overlaid returns the live object with all that an apply sets. What it removes is not known.
func overlaid(live, sent fields.Object) fields.Object {
	merged := live.DeepCopy()
	for _, path := range fields.Unmet(sent, live) {
		path.Copy(fields.Content(sent), merged)
	}
	return merged
}

// ownsWhole reports whether a manager owns the field that a conflict names as one value.
func ownsWhole(owners fields.Owners, conflict string) bool {
	whole, owned := owners.Find(conflict)
	isPart := func(path fields.Path) bool { return path.Within(whole) && len(path) > len(whole) }
	return owned && !slices.ContainsFunc(owners, func(owner fields.Owner) bool {
		return slices.ContainsFunc(owner.Paths(), isPart)
	})
}

// decode reads an object of a built-in kind as the server does, and returns its warnings of unknown fields.
func (r *Rehearser) decode(change *Change, obj fields.Object) (warnings []string, refusal *cluster.Refusal) {
	typed, err := scheme.Scheme.New(change.Ref.GVK())
	if err != nil {
		return nil, nil // the kind has no Go type to go by
	}
	body, _ := json.Marshal(obj.Object) // it was decoded from JSON
	unknown, err := strictjson.UnmarshalStrict(body, typed, strictjson.DisallowUnknownFields)
	if err != nil {
		return nil, &cluster.Refusal{Reason: cluster.Schema, Message: err.Error()}
	}
	if r.world.Before(unknownMinor) {
		for _, problem := range unknown {
			warnings = append(warnings, problem.Error())
		}
	}
	return warnings, nil
}

func (r *Rehearser) foreseeCreate(ctx context.Context, change *Change, obj fields.Object) (*cluster.Refusal, error) {
	if name := change.Ref.Namespace; name != "" {
		switch namespace, err := r.world.Stored(ctx, snag.NamespaceRef(name)); {
		case cluster.Refused(err, cluster.Forbidden):
		case err != nil:
			return nil, err
		case namespace == nil:
			message := fmt.Sprintf("namespaces %q not found", name)
			return &cluster.Refusal{Reason: cluster.NotFound, Missing: snag.Namespace, Subject: name, Message: message}, nil
		case namespace.GetDeletionTimestamp() != nil:
			message := fmt.Sprintf("unable to create new content in namespace %s because it is being terminated", name)
			return &cluster.Refusal{Reason: cluster.NamespaceTerminating, Message: message}, nil
		}
	}
	return refusalFor(change, validity.Of(obj)), nil
}

func (r *Rehearser) foreseeUpdate(
	ctx context.Context, change *Change, stored, settled fields.Object,
) (_ *cluster.Refusal, err error) {
	var definition fields.Object
	if !fields.BuiltIn(change.Ref.GVK()) && !fields.Spec.Same(stored, settled) {
		crd := change.Resource.CRD()
		if definition, err = r.storedIfReadable(ctx, crd); err != nil {
			return nil, err
		}
	}
	if problems := append(validity.OfUpdate(stored, settled, definition), validity.Of(settled)...); len(problems) > 0 {
		return refusalFor(change, problems), nil
	}
	if was := workload.Size(stored); !change.Ref.Is(snag.Claim) || was.Cmp(workload.Size(settled)) >= 0 {
		return nil, nil //nolint:nilnil // nothing is known to object
	}
	return r.foreseeGrowth(ctx, stored)
}

// foreseeGrowth returns admission's refusal to expand a claim whose class does not allow that, or nil.
func (r *Rehearser) foreseeGrowth(ctx context.Context, claim fields.Object) (*cluster.Refusal, error) {
	if name := workload.StorageClass.Text(claim); name != "" {
		class, err := r.storedIfReadable(ctx, snag.Ref{APIVersion: "storage.k8s.io/v1", Kind: "StorageClass", Name: name})
		if class == nil || fields.At("allowVolumeExpansion").True(class) {
			return nil, err
		}
	}
	const message = "only dynamically provisioned pvc can be resized and the storageclass must support resize"
	return &cluster.Refusal{Reason: cluster.Denied, By: cluster.FixedSize, Message: message}, nil
}

func refusalFor(change *Change, problems field.ErrorList) *cluster.Refusal {
	if len(problems) == 0 {
		return nil
	}
	return cluster.RefusalFor(apierrors.NewInvalid(change.Ref.Key().GroupKind, change.Ref.Name, problems))
}
