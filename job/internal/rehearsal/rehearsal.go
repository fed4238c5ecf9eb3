// Package rehearsal runs the upgrade with Helm's own code, turning each write into a dry run.
//
// Helm's install or upgrade action renders the chart. Helm's Kubernetes client then applies each object over a
// transport that has no connection: it answers reads from the world, and answers writes at once and records them.
// Only then are the recorded writes sent as dry runs, many at a time. So no patch logic is repeated here, no write can
// escape, and one object's failure hides no other's.
package rehearsal

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/manifest"
	"github.com/unsnag/unsnag/job/internal/mask"
	"github.com/unsnag/unsnag/job/internal/record"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/source"
	"github.com/unsnag/unsnag/job/internal/world"
)

// Upgrade describes the real upgrade.
type Upgrade struct {
	Release  snag.Release
	Deployer snag.Deployer
	Flags    Flags
	Incoming *source.Incoming
	// PostRenderStrategy is Helm 4's: combined (the default), separate or nohooks.
	PostRenderStrategy string
	// ReplaceCRDs says that the deployer updates existing CRDs from crds/, as Flux's CreateReplace does.
	ReplaceCRDs bool
	// App is the Argo CD Application whose objects a sync prunes. Empty means that nothing is pruned.
	App string
}

// Rehearser rehearses one upgrade against one world, as often as repairs are planned.
type Rehearser struct {
	Upgrade

	world   *world.World
	parser  *manifest.Parser
	engine  engine
	replies sync.Map // a dry run's digest to its memoised reply

	rendered   renderRequest
	rendering  *Rendering
	secondTake func() (map[snag.Key]fields.Object, error)
	migrates   bool
	idle       *idleApplies
}

// New prepares to rehearse. It starts to load the chart.
func New(view *world.World, parser *manifest.Parser, upgrade Upgrade) *Rehearser {
	return &Rehearser{Upgrade: upgrade, world: view, parser: parser, engine: newEngine(upgrade)}
}

// Rehearse runs the upgrade against the history, which it takes to be free of storage faults.
func (r *Rehearser) Rehearse(ctx context.Context, store *record.Store, history *record.History) (*Result, error) {
	result := &Result{Install: history.Installs(), ServerSide: r.serverSide(history), byKey: map[snag.Key]*Change{}}
	baseline := history.Baseline()
	r.migrates = result.ServerSide && r.Deployer != snag.ArgoCD && (baseline == nil || baseline.Payload.ApplyMethod != record.ServerSide)

	// The stored manifest names most of what the chart will, so its objects are read while the templates run.
	var bases []fields.Object
	var group errgroup.Group
	group.Go(func() (err error) {
		if r.idle = nil; baseline != nil {
			bases, err = r.Documents(ctx, baseline.Payload.Manifest)
			if result.ServerSide {
				group.Go(func() error {
					r.idle = r.findIdleApplies(ctx, history, len(bases))
					return nil
				})
			}
			r.world.Prefetch(ctx, bases, r.sharedLabels())
		}
		return err
	})
	group.Go(func() (err error) {
		if result.Rendering, err = r.render(ctx, history, result.ServerSide); err == nil && result.Err == nil {
			err = r.readChart(ctx, result)
		}
		return err
	})
	if err := group.Wait(); err != nil || result.Err != nil {
		return result, err
	}
	r.attachBases(result, bases)
	if r.Deployer != snag.ArgoCD {
		shell := store.Shell(history.NextRevision(), "pending-upgrade", history.Last())
		result.Record = &Change{Ref: snag.RefOf(shell), Resource: store.Resource, Target: shell}
	}
	if err := r.play(ctx, result, bases, history.Last()); err != nil {
		return nil, err
	}
	if err := r.excuse(ctx, result); err != nil {
		return nil, err
	}
	return result, r.requirePermissions(ctx, result)
}

func (r *Rehearser) serverSide(history *record.History) bool {
	switch {
	case r.Deployer == snag.Helm3 || r.Flags.ServerSide == "false":
		return false
	case r.Deployer == snag.ArgoCD || r.Flags.ServerSide == "true":
		return r.Flags.ServerSide == "true"
	default:
		return history.Installs() || history.Last().Payload.ApplyMethod == record.ServerSide
	}
}

func (r *Rehearser) sharedLabels() labels.Set {
	if r.Deployer == snag.ArgoCD {
		return nil
	}
	return labels.Set{record.ManagedBy.Last(): record.Helm}
}

// play rehearses every object, and finds what the deployer will prune.
func (r *Rehearser) play(ctx context.Context, result *Result, bases []fields.Object, last *record.Record) error {
	var unread []fields.Object
	for _, change := range result.Changes {
		if change.Base == nil {
			unread = append(unread, change.Target)
		}
	}
	r.world.Prefetch(ctx, unread, r.sharedLabels())

	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(cluster.Parallel)
	group.Go(func() (err error) {
		result.Prunes, err = r.prunes(ctx, result, bases)
		return err
	})
	var unwritable *cluster.Refusal
	group.Go(func() (err error) {
		unwritable, err = r.objectionToUpdating(ctx, last, result.Record)
		return err
	})
	for _, change := range result.all() {
		group.Go(func() error {
			err := r.playOne(ctx, change, change == result.Record)
			if change.Refusal == nil {
				change.Refusal = cluster.RefusalOf(err)
			}
			if err != nil && cluster.RefusalOf(err) == nil {
				return fmt.Errorf("%s: %w", change.Ref, err)
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	if unwritable != nil && result.Record.Refusal == nil {
		result.Record.Refusal = unwritable
	}
	result.FlagError = r.flagError(result)
	return nil
}

// objectionToUpdating asks whether admission lets a record be updated. If only its creation passes, Helm applies the
// chart and leaves the release pending.
func (r *Rehearser) objectionToUpdating(ctx context.Context, last *record.Record, next *Change) (*cluster.Refusal, error) {
	if last == nil || next == nil || last.Object.GetUID() == "" {
		return nil, nil //nolint:nilnil // there is no record to ask about
	}
	_, err := r.world.DryRun(ctx, cluster.Request{
		Method: http.MethodPatch, Path: next.Resource.Path(next.Ref.Namespace, last.Object.GetName()), Query: cluster.ManagedBy(r.Deployer.FieldManager()),
		Accept: cluster.OnlyMetadata, ContentType: string(types.MergePatchType), Body: []byte("{}"),
	})
	switch refusal := cluster.RefusalOf(err); {
	case refusal.For(cluster.WebhookDown, cluster.Denied):
		return refusal, nil
	case refusal != nil:
		return nil, nil //nolint:nilnil // such as a missing right to patch, which Helm does not need
	default:
		return nil, err
	}
}

func (r *Rehearser) playOne(ctx context.Context, change *Change, isRecord bool) (err error) {
	if isRecord {
		return r.judgeCreate(ctx, change, change.Target)
	}
	if change.Live, err = r.world.Object(ctx, change.Ref); err != nil {
		return err
	}
	if r.Deployer == snag.ArgoCD {
		adoptArgoState(change)
	}
	switch {
	case change.Resource.Coming:
		change.Unverified = "its CRD is yet to be created"
	case change.Hook != nil:
		return r.playHook(ctx, change)
	case r.isIdle(change):
		change.After = change.Live
	default:
		return r.apply(ctx, change)
	}
	return nil
}

// playHook validates a hook as new. What becomes of a predecessor is for the checks to say.
func (r *Rehearser) playHook(ctx context.Context, change *Change) error {
	if change.Ref.Name == "" && change.Hook.Replaces() && r.Deployer != snag.ArgoCD {
		// Helm's client refuses this when it deletes the predecessor.
		cause := metav1.StatusCause{Type: metav1.CauseTypeFieldValueRequired, Field: "metadata.name", Message: "resource name may not be empty"}
		change.Refusal = &cluster.Refusal{Reason: cluster.Invalid, Message: cause.Message, Causes: []metav1.StatusCause{cause}}
		return nil
	}
	if change.Live == nil || change.ServerSide && !change.Hook.Replaces() {
		return r.apply(ctx, change)
	}
	return r.judgeCreate(ctx, change, change.Target)
}

// all returns everything that is rehearsed.
func (r *Result) all() []*Change {
	var all []*Change
	for _, change := range r.Changes {
		all = append(append(all, change.Copies...), change)
	}
	for _, hook := range r.Hooks {
		if hook.Fires {
			all = append(all, hook)
		}
	}
	if r.Record != nil {
		all = append(all, r.Record)
	}
	return all
}

// flagError returns the error with which Helm 4 rejects its flags once it knows the apply mode.
func (r *Rehearser) flagError(result *Result) string {
	patches := !result.Install
	for _, change := range result.Changes {
		patches = patches || change.Live != nil
	}
	switch {
	case r.Deployer != snag.Helm4 || !patches:
		return ""
	case result.ServerSide && r.Flags.Force:
		return "invalid operation: cannot use server-side apply and force replace together"
	case !result.ServerSide && r.Flags.ForceConflicts:
		return "invalid client update option(s): forceConflicts enabled when serverSideApply disabled"
	default:
		return ""
	}
}

// Try rehearses one object again, as if its baseline document and its live object were others.
func (r *Rehearser) Try(ctx context.Context, change *Change, base, live fields.Object) (*Change, error) {
	trial := &Change{
		Ref: change.Ref, Resource: change.Resource, Source: change.Source, Target: change.Target,
		ServerSide: change.ServerSide, Replace: change.Replace, Base: base, Live: live,
	}
	return trial, r.apply(ctx, trial)
}

// Documents returns the objects of a stored manifest whose kinds are served, each with its namespace filled in.
func (r *Rehearser) Documents(ctx context.Context, text string) ([]fields.Object, error) {
	return manifest.Served(ctx, r.world, r.parser, text, r.Release.Namespace)
}

// invalid describes a fault of the chart or its values without quoting the values.
func (r *Rehearser) invalid(err error, reused ...map[string]any) error {
	return snag.Invalidf("%w", errors.New(mask.Values(err.Error(), append(reused, r.Incoming.Values)...)))
}
