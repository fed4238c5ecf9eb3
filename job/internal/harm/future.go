package harm

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/pick"
	"github.com/unsnag/unsnag/job/internal/record"
	"github.com/unsnag/unsnag/job/internal/rehearsal"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/workload"
)

// future is what an operation would do to the cluster as it is now, and what that loses.
type future struct {
	*diagnose.Pass

	deletions []*deletion
	writes    []write
	losses    []loss

	// byUID finds the deletions again from owner references.
	byUID map[types.UID]*deletion
	// remaining holds the users of each namespace that has been looked at.
	remaining map[string][]user
}

// deletion is a DELETE that somebody sends. The garbage collector takes it from there.
type deletion struct {
	ref  snag.Ref
	live fields.Object
	// how is a sentence without its full stop, and subject says who deletes.
	how, subject, remedy string

	// prune is set if the deployer deletes it as a dropped object.
	prune *rehearsal.Prune
	// byRepair says that the deployer alone would not delete it.
	byRepair bool
	// reinstall says that the deployer deletes it along with the whole release.
	reinstall bool
	// orphans says that its dependents stay.
	orphans bool
}

// takesAlong starts the sentence about a dependent.
func (d *deletion) takesAlong() string {
	return fmt.Sprintf("%s its owner %s, and Kubernetes then deletes it", d.subject, d.ref)
}

// write is an object that the deployer creates or changes.
type write struct {
	*rehearsal.Change

	// now is the object before any repair, or nil.
	now fields.Object
}

// keepsData reports whether the write changes a live workload that mounts a claim.
func (w write) keepsData() bool { return w.Hook == nil && len(workload.Storage(w.now)) > 0 }

// Outcome returns the object as the operation leaves it. Unlike the chart's, a predicted one has what others wrote.
func (w write) Outcome() fields.Object { return cmp.Or(w.After, w.Target) }

// lose notes a loss, unless an earlier rule has. One that a person has to confirm first is only a warning.
func (f *future) lose(lost loss) {
	if slices.ContainsFunc(f.losses, lost.sameAs) {
		return
	}
	lost.cause = cmp.Or(lost.cause, lost.object)
	if prune := f.Result.Prune(lost.cause.Key()); prune != nil && prune.AsksFirst && lost.warning == nil {
		lost.warning, lost.keep, lost.remedy = CodeDataLoss, nil, ""
		lost.message += " It first waits for a person to confirm that."
	}
	f.losses = append(f.losses, lost)
}

func (f *future) assess(ctx context.Context) error {
	for _, rule := range rules {
		if err := rule(f, ctx); err != nil {
			return err
		}
	}
	return nil
}

// returns reports whether the operation creates again what it deletes under that key.
func (f *future) returns(key snag.Key) bool { return f.writeOf(key) != nil }

// uninstalledToo reports whether an object goes with a release that the same command uninstalls, this one included.
func (f *future) uninstalledToo(live fields.Object) bool {
	if f.Operation != snag.Uninstalling {
		return false
	}
	if prune := f.Result.Prune(snag.RefOf(live).Key()); prune != nil {
		return !prune.Kept
	}
	return !record.Kept(live) && slices.ContainsFunc(f.Along, func(name string) bool {
		return record.Annotated(live, snag.Release{Name: name, Namespace: f.Release.Namespace})
	})
}

// writeOf returns the operation's write of an object, or nil.
func (f *future) writeOf(key snag.Key) *write {
	if at := slices.IndexFunc(f.writes, func(w write) bool { return w.Ref.Key() == key }); at >= 0 {
		return &f.writes[at]
	}
	return nil
}

func newFuture(
	ctx context.Context, p *diagnose.Pass, result *rehearsal.Result, deletions []*deletion,
) (*future, error) {
	f := &future{Pass: p, deletions: deletions, byUID: map[types.UID]*deletion{}, remaining: map[string][]user{}}
	for _, deleted := range deletions {
		if uid := deleted.live.GetUID(); uid != "" && f.byUID[uid] == nil && !deleted.orphans {
			f.byUID[uid] = deleted
		}
	}
	for _, c := range slices.Concat(result.Changes, result.Hooks) {
		if c.Hook != nil && !c.Fires {
			continue
		}
		now, err := p.World.Stored(ctx, c.Ref) // the rehearsal has read it
		if err != nil {
			return nil, err
		}
		f.writes = append(f.writes, write{c, now})
	}
	return f, nil
}

// afterPlan returns what the repairs and the deployer do together.
func afterPlan(ctx context.Context, p *diagnose.Pass) (*future, error) {
	pruned, err := prunes(ctx, p)
	if err != nil {
		return nil, err
	}
	deletions := slices.Concat(
		removals(p), replacedByHooks(p), displaced(p), pruned, prunedByMistake(p), deletedByRepairs(p))
	return newFuture(ctx, p, p.Result, deletions)
}

// afterDeployerAlone returns what the deployer does without the repairs. Where it would fail, the chart's wish stands
// for the outcome: a repair is not to blame for what the chart asks for.
func afterDeployerAlone(ctx context.Context, p *diagnose.Pass, planned *future) (*future, error) {
	own := pick.Where(planned.deletions, func(deleted *deletion) bool { return !deleted.byRepair })
	return newFuture(ctx, p, p.First, own)
}
