package rehearsal

import (
	"context"
	"encoding/json"
	"net/http"

	"k8s.io/apimachinery/pkg/types"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// Try rehearses one object again, as if its baseline document and its live object were others.
func (r *Rehearser) Try(ctx context.Context, change *Change, base, live fields.Object) (*Change, error) {
	trial := &Change{
		Ref: change.Ref, Resource: change.Resource, Source: change.Source, Target: change.Target,
		ServerSide: change.ServerSide, Replace: change.Replace, Base: base, Live: live,
	}
	return trial, r.apply(ctx, trial)
}

// LookPast gives a change the refusal, if any, that its present one hides. The live object is one without that fault.
func (r *Rehearser) LookPast(ctx context.Context, change *Change, live fields.Object) error {
	trial, err := r.Try(ctx, change, change.Base, live)
	if err == nil && trial.Refusal != nil && trial.Refusal.Reason != change.Refusal.Reason {
		change.Refusal = trial.Refusal
	}
	return err
}

// CanCreate returns the server's objection to creating obj in the place of the change's object, or nil if it has none.
func (r *Rehearser) CanCreate(ctx context.Context, change *Change, obj fields.Object) (*cluster.Refusal, error) {
	trial := &Change{Ref: change.Ref, Resource: change.Resource}
	err := r.judgeCreate(ctx, trial, obj)
	return trial.Refusal, err
}

// CanWrite has the server judge a planned step as a dry run. It returns the objection, or nil if there is none.
func (r *Rehearser) CanWrite(ctx context.Context, step snag.Step) (*cluster.Refusal, error) {
	served, err := r.world.ResourceOf(ctx, step.Object)
	if err != nil {
		return nil, err
	}
	trial := &Change{Ref: step.Object, Resource: served}
	switch step.Op {
	case snag.OpPatch:
		err = r.judgeUpdate(ctx, trial, step.Before, step.After)
	case snag.OpApply:
		body, _ := json.Marshal(step.After.Object) // it was decoded from JSON
		query := cluster.ManagedBy(step.Manager)
		query.Set("force", "true")
		err = r.judge(ctx, trial, cluster.Request{
			Method: http.MethodPatch, Path: served.Path(step.Object.Namespace, step.Object.Name),
			Query: query, ContentType: string(types.ApplyPatchType), Body: body,
		})
	default:
		err = r.judgeCreate(ctx, trial, step.After)
	}
	return trial.Refusal, err
}

// judgeUpdate asks whether the stored object may become another. A merge patch needs no more rights than Helm has.
func (r *Rehearser) judgeUpdate(ctx context.Context, change *Change, stored, wanted fields.Object) error {
	body, err := json.Marshal(fields.MergePatch(stored, wanted).Object)
	if err != nil {
		return err
	}
	return r.judge(ctx, change, cluster.Request{
		Method: http.MethodPatch, Path: change.Resource.Path(change.Ref.Namespace, change.Ref.Name),
		Query: cluster.ManagedBy(r.Deployer.Manager), ContentType: string(types.MergePatchType), Body: body,
	})
}

// AsNew returns what the server would make of the chart's object if it were created now, or nil if it will not say.
func (r *Rehearser) AsNew(ctx context.Context, change *Change) (fields.Object, error) {
	renamed := change.Target.DeepCopy()
	renamed.SetName(change.Ref.Name + "-0")
	trial := &Change{Ref: snag.RefOf(renamed), Resource: change.Resource}
	if err := r.judgeCreate(ctx, trial, renamed); err != nil || trial.Predicted {
		return nil, err
	}
	return trial.After, nil
}
