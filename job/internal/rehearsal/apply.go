package rehearsal

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"sync"

	"k8s.io/cli-runtime/pkg/resource"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/guards"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// apply has Helm work out its request for one object, and gets the server's verdict on it.
func (r *Rehearser) apply(ctx context.Context, change *Change) error {
	if change.Ref.Name == "" && change.Hook != nil && !change.ServerSide {
		return r.judgeCreate(ctx, change, change.Target) // the server names it, from generateName
	}
	recorded, err := r.record(change)
	if err != nil {
		change.Refusal = &cluster.Refusal{Reason: cluster.Unpatchable, Message: err.Error()}
		return nil // Helm's error is the finding
	}
	if recorded.write != nil && r.Deployer.Tracker != nil && !change.ServerSide {
		recorded.write.Query.Del("fieldValidation") // Helm's client is strict where the deployer is not
	}
	stored, err := r.world.Stored(ctx, change.Ref)
	if err != nil {
		return err
	}
	defer change.dropRacingWrites()
	switch {
	case recorded.write == nil:
		return r.judgeUnsent(ctx, change, stored)
	case recorded.live == stored && r.isIdlePatch(ctx, change, *recorded.write):
		change.After, change.spared = relabelled(change), true
		return nil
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

func (r *Rehearser) optionsFor(change *Change) updateOptions {
	options := updateOptions{serverSide: change.ServerSide, replace: change.Replace}
	if !change.ServerSide {
		// Helm patches a custom resource three-way only when an install takes ownership.
		options.threeWay = r.Deployer.Apply.ThreeWay || r.rendered.install && r.Flags.TakeOwnership
	}
	if change.Hook != nil && r.Deployer.RunsHelmHooks() {
		return options // Helm creates a hook with a plain apply
	}
	options.migrate = r.migrates && hasUpdated(r.Deployer.Manager, change.Live)
	options.forceConflicts = change.ServerSide && (r.Flags.ForceConflicts || r.Deployer.Apply.ForcesConflicts)
	return options
}

// hasUpdated reports whether the manager has an entry that Helm could convert to server-side apply.
func hasUpdated(manager string, live fields.Object) bool {
	return slices.ContainsFunc(fields.At("metadata", "managedFields").Items(live), func(entry fields.Object) bool {
		return entry.Object["manager"] == manager && entry.Object["operation"] == "Update"
	})
}

func (r *Rehearser) record(change *Change) (*recorder, error) {
	options := r.optionsFor(change)
	recorded := &recorder{change: change, live: change.Live, shown: content}
	if options.serverSide && options.migrate {
		recorded.shown = metadata
	} else if options.serverSide {
		recorded.shown = identity
	}
	sent := change.Target
	if change.Replace || change.Live == nil {
		sent = sent.DeepCopy() // Helm writes a resourceVersion into it
	}
	if tracker := r.Deployer.Tracker; tracker != nil && !change.ServerSide && !change.Replace {
		sent = tracker.WithBaseline(sent, sent)
	}
	base := change.Base
	if !change.ServerSide && !change.Replace {
		recorded.settled = settledFields(base, sent, change.Live)
		base, sent = without(base, recorded.settled), without(sent, recorded.settled)
	}
	target, err := recorded.info(sent)
	if err != nil {
		return nil, err
	}
	var original *resource.Info
	if change.Live != nil {
		// Helm diffs an object that it adopts against the new document itself.
		known := *target
		if original = &known; base != nil {
			original.Object = base
		}
	}
	return recorded, r.engine.update(original, target, options)
}

// judge sends a request as a dry run and notes the verdict.
func (r *Rehearser) judge(ctx context.Context, change *Change, request cluster.Request) error {
	if r.world.ReadOnly() {
		return r.foresee(ctx, change, request)
	}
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
	question := fmt.Appendf(nil, "%s %s %s %s %x",
		request.Method, request.Path, request.Query.Encode(), request.ContentType, sha256.Sum256(request.Body))
	return r.askOnce(question, func() (cluster.Reply, error) { return r.world.DryRun(ctx, request) })
}

func (r *Rehearser) askOnce(question []byte, send func() (cluster.Reply, error)) (dryRunReply, error) {
	key := sha256.Sum256(question)
	known, _ := r.replies.LoadOrStore(key, sync.OnceValues(func() (dryRunReply, error) {
		reply, err := send()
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
	if isDefault := guards.GlobalDefault; change.Ref.Is(snag.PriorityClass) && isDefault.Has(fresh) {
		// Only one PriorityClass may be the default, and a dry run would count the stored one as a second.
		if stored, err := r.world.Stored(ctx, change.Ref); err == nil && isDefault.Same(fresh, stored) {
			isDefault.Remove(fresh)
		}
	}
	body, err := json.Marshal(fresh.Object)
	if err != nil {
		return err
	}
	request := cluster.Request{
		Method: http.MethodPost, Path: change.Resource.Path(change.Ref.Namespace, ""),
		Query: cluster.ManagedBy(r.Deployer.Manager), Body: body,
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
