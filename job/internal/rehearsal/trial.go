package rehearsal

import (
	"context"
	"encoding/json"
	"net/http"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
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
	err := r.judgeReplacement(ctx, trial, obj)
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
		query := cluster.ManagedBy(step.Manager)
		query.Set("force", "true")
		err = r.judge(ctx, trial, applyRequest(trial, step.After, query))
	case snag.OpOwn, snag.OpRewrite:
		// Admission looks at neither managed fields nor the stored version.
		nothing := &unstructured.Unstructured{Object: map[string]any{}}
		err = r.judgeUpdate(ctx, trial, nothing, nothing)
	case snag.OpDelete:
		trial.Live, trial.Deletes = step.Before, true
		err = trial.note(r.judgeDelete(ctx, trial))
	default:
		err = r.judgeCreate(ctx, trial, step.After)
	}
	return trial.Refusal, err
}

// Admits returns what admission has against a repair's step, or nil. Any other refusal follows from the steps before
// it, or is a missing right, which is asked about apart.
func (r *Rehearser) Admits(ctx context.Context, step snag.Step) (*cluster.Refusal, error) {
	served, err := r.world.ResourceOf(ctx, step.Object)
	if err != nil || served.Coming || r.isIdleStep(ctx, step, served) {
		return nil, err
	}
	refusal, err := r.CanWrite(ctx, step)
	if err != nil || !refusal.From(cluster.Webhook, cluster.Policy) {
		return nil, err
	}
	if step.Before == nil && step.After == nil {
		return refusal, nil // a rewrite names only its object
	}
	// The other repairs come before the deployer's first write, and one of them may take the cause away.
	write := &Write{Change: &Change{
		Ref: step.Object, Resource: served, Live: step.Before, Target: step.After, Deletes: step.Op == snag.OpDelete,
	}}
	reliefs, err := r.Reliefs(ctx, Moment{r.world, &Timeline{}, write}, write, refusal)
	if err != nil || reliefs != nil {
		return nil, err
	}
	return refusal, nil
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
