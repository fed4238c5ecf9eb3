package rehearsal

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/cli-runtime/pkg/resource"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// apply has Helm work out its request for one object, and gets the server's verdict on it.
func (r *Rehearser) apply(ctx context.Context, change *Change) error {
	if change.Ref.Name == "" && change.Hook != nil && !change.ServerSide {
		return r.judgeCreate(ctx, change, change.Target) // generateName
	}
	recorded, err := r.record(change)
	if err != nil {
		change.Refusal = &cluster.Refusal{Reason: cluster.Unpatchable, Message: err.Error()}
		return nil //nolint:nilerr // Helm's error is the finding
	}
	stored, err := r.world.Stored(ctx, change.Ref)
	if err != nil {
		return err
	}
	switch {
	case recorded.write == nil:
		return r.judgeUnsent(ctx, change, stored)
	case recorded.live == stored && (stored != nil || !change.Ref.Is(snag.Service)):
		return r.judge(ctx, change, *recorded.write)
	case recorded.live == nil && stored == nil:
		return r.judgeNewService(ctx, change, *recorded.write)
	case recorded.live == nil:
		return r.judgeCreate(ctx, change, change.Target)
	default:
		return r.judgeRepaired(ctx, change, recorded, stored)
	}
}

func (r *Rehearser) record(change *Change) (*recorder, error) {
	options := updateOptions{
		serverSide: change.ServerSide, migrate: r.migrates, replace: change.Replace,
		forceConflicts: change.ServerSide && (r.Flags.ForceConflicts || r.Deployer != snag.Helm4),
		// kubectl patches custom resources three-way. Helm does so only when an install takes ownership.
		threeWay: !change.ServerSide && (r.Deployer == snag.ArgoCD || r.rendered.install && r.Flags.TakeOwnership),
	}
	if change.Hook != nil && r.Deployer != snag.ArgoCD {
		options.migrate, options.forceConflicts = false, false // Helm creates a hook with a plain apply
	}
	recorded := &recorder{change: change, live: change.Live, shown: content}
	if options.serverSide && options.migrate {
		recorded.shown = everything
	} else if options.serverSide {
		recorded.shown = identity
	}
	sent := change.Target
	if change.Replace || change.Live == nil {
		sent = sent.DeepCopy() // Helm writes a resourceVersion into it
	}
	if r.Deployer == snag.ArgoCD && !change.ServerSide && !change.Replace {
		sent = WithLastApplied(sent, sent)
	}
	target, err := recorded.info(sent)
	if err != nil {
		return nil, err
	}
	var original *resource.Info
	if change.Live != nil {
		// Helm diffs an object that it adopts against the new document itself.
		known := *target
		if original = &known; change.Base != nil {
			original.Object = change.Base
		}
	}
	return recorded, r.engine.update(original, target, options)
}

// judge sends a request as a dry run and notes the verdict.
func (r *Rehearser) judge(ctx context.Context, change *Change, request cluster.Request) error {
	reply, err := r.dryRun(ctx, request)
	change.After, change.Refusal, change.Warnings = reply.object, cluster.RefusalOf(err), reply.warnings
	if change.Refusal != nil {
		return nil
	}
	return err
}

type dryRunReply struct {
	object   fields.Object
	warnings []string
}

// dryRun asks each question once, since every round of planning repeats most of the last one's.
func (r *Rehearser) dryRun(ctx context.Context, request cluster.Request) (dryRunReply, error) {
	key := sha256.Sum256(fmt.Appendf(nil, "%s %s %s %s %s", request.Method, request.Path, request.Query.Encode(), request.ContentType, request.Body))
	known, _ := r.replies.LoadOrStore(key, sync.OnceValues(func() (dryRunReply, error) {
		reply, err := r.world.DryRun(ctx, request)
		if err != nil {
			return dryRunReply{}, err
		}
		obj, err := reply.Object()
		if err != nil {
			return dryRunReply{}, err
		}
		return dryRunReply{withoutManagedFields(obj), reply.Warnings}, nil
	}))
	ask, _ := known.(func() (dryRunReply, error))
	return ask()
}

// judgeCreate validates an object as new, even if one of its name exists: the server validates before it looks.
func (r *Rehearser) judgeCreate(ctx context.Context, change *Change, obj fields.Object) error {
	fresh, err := r.withoutHeldAddresses(ctx, fields.ForCreate(obj))
	if err != nil {
		return err
	}
	if isDefault := fields.At("globalDefault"); change.Ref.Is(snag.PriorityClass) && isDefault.Has(fresh) {
		// There may be only one, and the server counts its predecessor.
		if stored, err := r.world.Stored(ctx, change.Ref); err == nil && isDefault.Same(fresh, stored) {
			isDefault.Remove(fresh)
		}
	}
	body, err := json.Marshal(fresh.Object)
	if err != nil {
		return err
	}
	request := cluster.Request{
		Method: http.MethodPost, Path: change.Resource.Path(change.Ref.Namespace, ""), Query: cluster.ManagedBy(r.Deployer.FieldManager()), Body: body,
	}
	if change.ServerSide {
		request.Query.Set("fieldValidation", "Strict")
	}
	if err := r.judge(ctx, change, request); err != nil {
		return err
	}
	if change.Refusal.For(cluster.AlreadyExists) {
		change.After, change.Predicted, change.Refusal = obj, true, nil
	}
	return nil
}

// judgeNewService sends Helm's own request, unless the Service takes over an address from one that the plan deletes.
func (r *Rehearser) judgeNewService(ctx context.Context, change *Change, request cluster.Request) error {
	free, err := r.withoutHeldAddresses(ctx, change.Target.DeepCopy())
	if err != nil {
		return err
	}
	if len(fields.Differing(change.Target, free)) > 0 {
		return r.judgeCreate(ctx, change, change.Target)
	}
	return r.judge(ctx, change, request)
}

// withoutHeldAddresses takes from a Service the ports and IPs that its predecessor holds, which a dry run finds taken.
func (r *Rehearser) withoutHeldAddresses(ctx context.Context, obj fields.Object) (fields.Object, error) {
	ref := snag.RefOf(obj)
	if !ref.Is(snag.Service) {
		return obj, nil
	}
	for _, key := range append(r.world.Touched(), ref.Key()) {
		if planned, _ := r.world.Planned(key); key.GroupKind != snag.Service || planned != nil && key != ref.Key() {
			continue
		}
		predecessor, err := r.world.Stored(ctx, snag.Ref{APIVersion: "v1", Kind: key.Kind, Namespace: key.Namespace, Name: key.Name})
		if err != nil {
			return nil, err
		}
		for _, path := range SharedAddresses(obj, predecessor) {
			path.Remove(obj)
		}
	}
	return obj, nil
}

// SharedAddresses returns the fields in which a Service asks for a node port or an IP that the holder has.
func SharedAddresses(service, holder fields.Object) []fields.Path {
	var shared []fields.Path
	if ip := fields.At("spec", "clusterIP"); ip.Same(service, holder) && ip.Text(service) != "" && ip.Text(service) != "None" {
		shared = append(shared, ip, fields.At("spec", "clusterIPs"))
	}
	held := nodePorts(holder)
	for _, port := range nodePorts(service) {
		if slices.ContainsFunc(held, func(other fields.Path) bool { return other.Int(holder) == port.Int(service) }) {
			shared = append(shared, port)
		}
	}
	return shared
}

func nodePorts(service fields.Object) []fields.Path {
	paths := []fields.Path{fields.At("spec", "healthCheckNodePort")}
	for at := range fields.At("spec", "ports").Items(service) {
		paths = append(paths, fields.At("spec", "ports").Item(at).Child("nodePort"))
	}
	return slices.DeleteFunc(paths, func(path fields.Path) bool { return path.Int(service) == 0 })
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
			Method: http.MethodPatch, Path: served.Path(step.Object.Namespace, step.Object.Name), Query: query, ContentType: string(types.ApplyPatchType), Body: body,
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
		Query: cluster.ManagedBy(r.Deployer.FieldManager()), ContentType: string(types.MergePatchType), Body: body,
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
