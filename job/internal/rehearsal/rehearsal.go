// Package rehearsal runs the upgrade with Helm's own code, turning each write into a dry run.
//
// Helm's library renders the chart, as the deployer's version would. Its client then applies each object over a
// transport that has no connection: it answers reads from the world, and answers writes at once and records them.
// Only then are the recorded writes sent as dry runs, many at a time. So no patch logic is repeated here, no write can
// escape, and one object's failure hides no other's.
//
// A dry run meets the cluster as it is stored. So the writes are then put into their order, and a refusal is withdrawn
// if an earlier write takes its cause away.
package rehearsal

import (
	"context"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/unsnag/unsnag/job/internal/deployer"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/manifest"
	"github.com/unsnag/unsnag/job/internal/record"
	"github.com/unsnag/unsnag/job/internal/redact"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/source"
	"github.com/unsnag/unsnag/job/internal/world"
)

// Upgrade describes the real operation, which is an upgrade unless it says otherwise.
type Upgrade struct {
	Release  snag.Release
	Deployer deployer.Profile
	Flags    Flags
	Incoming *source.Incoming

	Operation snag.Operation
	// Revision is the one that a rollback goes to. Until a plan has settled it, 0 stands for the previous one.
	Revision int
	// Along names the other releases of the namespace that the same command uninstalls.
	Along []string
}

// Rehearser rehearses one upgrade against one world, as often as repairs are planned.
type Rehearser struct {
	*Upgrade

	world  *world.World
	parser *manifest.Parser
	engine engine
	// others render the further charts of the operation.
	others  []*Rehearser
	replies sync.Map // a dry run's digest to its memoised reply

	rendered   renderRequest
	rendering  *Rendering
	secondTake func() (map[snag.Key]fields.Object, error)
	migrates   bool
	idle       idleWrites
}

// New prepares to rehearse. It only starts to load the chart, so the release may still be corrected before the first
// rehearsal.
func New(view *world.World, parser *manifest.Parser, upgrade *Upgrade) *Rehearser {
	r := &Rehearser{Upgrade: upgrade, world: view, parser: parser, engine: newEngine(upgrade)}
	for _, incoming := range upgrade.Incoming.Others {
		other := *upgrade
		other.Incoming = incoming
		r.others = append(r.others, New(view, parser, &other))
	}
	return r
}

// Rehearse runs the upgrade against the history, which it takes to be free of storage faults.
func (r *Rehearser) Rehearse(ctx context.Context, store *record.Store, history *record.History) (*Result, error) {
	result := r.newResult(history.Installs(), r.serverSide(history))
	baseline := history.Baseline()
	wasServerSide := baseline != nil && baseline.Payload.ApplyMethod == record.ServerSide
	migrates := !wasServerSide || r.Operation == snag.RollingBack
	r.migrates = r.Deployer.KeepsRecords() && result.ServerSide && migrates

	// The stored manifest names most of what the chart will, so its objects are read while the templates run.
	var bases []fields.Object
	var group errgroup.Group
	group.Go(func() (err error) {
		if r.idle.many = false; baseline != nil {
			bases, err = r.Documents(ctx, baseline.Payload.Manifest)
			redact.From(ctx).LearnObjects(bases...)
			r.expectIdleWrites(ctx, history, len(bases), result.ServerSide)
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
	if r.Operation == snag.Uninstalling && baseline != nil {
		r.takePoliciesFromLists(baseline.Payload.Manifest, bases)
	}
	r.attachBases(result, bases)
	if err := r.addSetup(ctx, result); err != nil {
		return nil, err
	}
	if r.Deployer.KeepsRecords() {
		r.addRecords(result, store, history)
	}
	if err := r.play(ctx, result, bases); err != nil {
		return nil, err
	}
	if err := r.excuse(ctx, result); err != nil {
		return nil, err
	}
	return result, r.requirePermissions(ctx, result)
}

func (r *Rehearser) newResult(install, serverSide bool) *Result {
	return &Result{Operation: r.Operation, Install: install, ServerSide: serverSide, byKey: map[snag.Key]*Change{}}
}

func (r *Rehearser) serverSide(history *record.History) bool {
	switch usual := r.Deployer.Apply.ServerSide; {
	case r.Operation == snag.Uninstalling:
		return usual != deployer.Never // for its hooks, whatever the records say
	case usual == deployer.Never || r.Flags.ServerSide == "false":
		return false
	case r.Flags.ServerSide == "true":
		return true
	case usual == deployer.OnRequest:
		return false
	case r.Operation == snag.RollingBack:
		return history.Target().Payload.ApplyMethod == record.ServerSide
	default:
		return history.Installs() || history.Last().Payload.ApplyMethod == record.ServerSide
	}
}

func (r *Rehearser) sharedLabels() labels.Set {
	if !r.Deployer.KeepsRecords() {
		return nil
	}
	return labels.Set{record.ManagedBy.Last(): record.Helm}
}

// flagError returns the error with which Helm 4 rejects its flags once it knows the apply mode.
func (r *Rehearser) flagError(result *Result) string {
	exists := func(change *Change) bool { return change.Live != nil }
	patches := !result.Install || slices.ContainsFunc(result.Changes, exists)
	switch {
	case !r.Deployer.Apply.RejectsMixedFlags || !patches || r.Operation == snag.Uninstalling:
		return ""
	case result.ServerSide && r.Flags.Force:
		return "invalid operation: cannot use server-side apply and force replace together"
	case !result.ServerSide && r.Flags.ForceConflicts:
		return "invalid client update option(s): forceConflicts enabled when serverSideApply disabled"
	default:
		return ""
	}
}

// Documents returns the objects of a stored manifest whose kinds are served, each with its namespace filled in.
func (r *Rehearser) Documents(ctx context.Context, text string) ([]fields.Object, error) {
	return manifest.Served(ctx, r.world, r.parser, text, r.Release.Namespace)
}

// invalid returns a fault of the chart or its values as bad input. Its text may quote the chart's defaults.
func (r *Rehearser) invalid(ctx context.Context, err error) error {
	r.Incoming.LearnDefaults(ctx)
	return snag.Invalidf("%s", err.Error())
}
