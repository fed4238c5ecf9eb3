package rehearsal

import (
	"cmp"
	"context"
	"fmt"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// mostBytesInPlay bounds the documents that are rehearsed at once, since each is copied many times on its way.
const mostBytesInPlay = 4 << 20

// play rehearses every object, and finds what the deployer will prune.
func (r *Rehearser) play(ctx context.Context, result *Result, bases []fields.Object) error {
	var unread []fields.Object
	for _, change := range result.Changes {
		if change.Base == nil {
			unread = append(unread, change.Target)
		}
	}
	r.world.Prefetch(ctx, unread, r.sharedLabels())

	if err := r.playAtOnce(ctx, result, bases); err != nil {
		return err
	}
	result.FlagError = r.flagError(result)
	if err := r.replayLateHooks(ctx, result); err != nil {
		return err
	}
	result.Timeline = r.arrange(result)
	return r.playDeletes(ctx, result.Timeline)
}

// playAtOnce asks about all that does not depend on another answer.
func (r *Rehearser) playAtOnce(ctx context.Context, result *Result, bases []fields.Object) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(cluster.Parallel)
	group.Go(func() (err error) {
		result.Prunes, err = r.prunes(ctx, result, bases)
		return err
	})
	if result.closing != nil {
		group.Go(func() error { return r.playClosing(ctx, result.closing) })
	}
	for _, change := range result.setup {
		if !change.Deletes {
			group.Go(func() error { return change.note(r.playSetup(ctx, change)) })
		}
	}
	room := semaphore.NewWeighted(mostBytesInPlay)
	for _, change := range result.all() {
		group.Go(func() error {
			size := min(change.size, mostBytesInPlay)
			if err := room.Acquire(ctx, size); err != nil {
				return err
			}
			defer room.Release(size)
			return change.note(r.playOne(ctx, change, change == result.Record))
		})
	}
	return group.Wait()
}

// note takes a refused read for the write's verdict, and returns any other error.
func (c *Change) note(err error) error {
	refusal := cluster.RefusalOf(err)
	if err != nil && refusal == nil {
		return fmt.Errorf("%s: %w", c.Ref, err)
	}
	c.Refusal = cmp.Or(c.Refusal, refusal)
	return nil
}

// replayLateHooks judges as new each hook that fires after Helm has pruned the object of its name.
func (r *Rehearser) replayLateHooks(ctx context.Context, result *Result) error {
	for _, hook := range result.Hooks {
		prune := result.Prune(hook.Ref.Key())
		if prune == nil || prune.Kept || hook.Ref.Is(snag.CRD) {
			continue
		}
		if !hook.Fires || result.FiresEarly(hook) || !r.Deployer.RunsHelmHooks() {
			continue
		}
		hook.Live = nil
		if err := r.judgeCreate(ctx, hook, hook.Target); err != nil {
			return fmt.Errorf("%s: %w", hook.Ref, err)
		}
	}
	return nil
}

func (r *Rehearser) playOne(ctx context.Context, change *Change, isRecord bool) (err error) {
	if isRecord {
		return r.judgeCreate(ctx, change, change.Target)
	}
	if change.Live, err = r.world.Object(ctx, change.Ref); err != nil {
		return err
	}
	if tracker := r.Deployer.Tracker; tracker != nil {
		if change.Target, err = tracker.Sent(ctx, change.rendered, change.Live); err != nil {
			return err
		}
	}
	switch {
	case change.Resource.Coming:
		change.Unverified = "its CRD is yet to be created"
	case change.Hook != nil:
		return r.playHook(ctx, change)
	case r.isIdleApply(ctx, change):
		change.After, change.spared = relabelled(change), true
	case r.Deployer.Tracker != nil && change.Live != nil:
		return r.playTracked(ctx, change)
	default:
		return r.apply(ctx, change)
	}
	return nil
}

// playHook validates a hook as new. What becomes of a predecessor is for the checks to say.
func (r *Rehearser) playHook(ctx context.Context, change *Change) error {
	if change.Ref.Name == "" && change.Hook.Replaces() && r.Deployer.RunsHelmHooks() {
		// Helm's client refuses this when it deletes the predecessor.
		const message = "resource name may not be empty"
		change.Refusal = cluster.InvalidField(metav1.CauseTypeFieldValueRequired, "metadata.name", message)
		return nil
	}
	if r.Deployer.Tracker != nil && change.Live != nil && !change.Hook.Replaces() {
		return r.playTracked(ctx, change)
	}
	if change.Live == nil || change.ServerSide && !change.Hook.Replaces() {
		return r.apply(ctx, change)
	}
	return r.judgeCreate(ctx, change, change.Target)
}
