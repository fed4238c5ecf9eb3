package storage

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/manifest"
	"github.com/unsnag/unsnag/job/internal/record"
	"github.com/unsnag/unsnag/job/internal/remedy"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/workload"
	"github.com/unsnag/unsnag/job/internal/world"
)

// life is why an operation may be alive.
type life struct {
	// sign completes "Revision 2 is pending-upgrade, and ...". It is empty for a dead operation.
	sign            string
	remedy, kubectl string
}

// await makes the finding one that waits for the operation.
func (l life) await(finding *diagnose.Finding) {
	finding.Status, finding.Remedy, finding.Kubectl = snag.StatusWaiting, l.remedy, l.kubectl
}

// signOfLife says why the operation may be alive. The namespace is that of its release.
func signOfLife(ctx context.Context, p *diagnose.Pass, last *record.Record, namespace string) (life, error) {
	hooks, err := runningHooks(ctx, p, last, namespace)
	if err != nil {
		return life{}, err
	}
	silence := p.World.Now().Sub(last.LastWritten()).Truncate(time.Second)
	dead := silence >= p.StaleAfter
	// The Lease knows only of the operations in its own namespace.
	if !dead && last.Ref().Namespace == p.Release.StorageNamespace {
		if dead, err = p.KnownDead(ctx, last); err != nil {
			return life{}, err
		}
	}
	switch {
	case len(hooks) > 0:
		return lifeInHooks(ctx, p, hooks, dead)
	case dead:
		return life{}, nil
	default:
		return life{
			sign: fmt.Sprintf("its record has been silent for %s of the %s after which it counts as dead",
				max(silence, 0), p.StaleAfter),
			remedy: "Let the operation end, or lower --stale-after if you know that it is dead.",
		}, nil
	}
}

func lifeInHooks(ctx context.Context, p *diagnose.Pass, hooks []fields.Object, helmIsDead bool) (life, error) {
	var signs []string
	for _, hook := range hooks {
		state, err := remedy.Unfinished(ctx, p, hook)
		if err != nil {
			return life{}, err
		}
		signs = append(signs, fmt.Sprintf("its hook %s %s", snag.RefOf(hook), state))
	}
	found := life{sign: strings.Join(signs, "; "), kubectl: remedy.Ending(p, hooks...)}
	found.remedy = "Let the operation end. If you know that its Helm is dead, lower --stale-after, and end the hook " +
		"unless it must finish its work."
	if helmIsDead {
		found.remedy = "Its Helm counts as dead, so only the hook is in the way, whatever --stale-after says. " +
			"Let it finish, or end it if its work may be cut short."
	}
	return found, nil
}

// runningHooks returns the Jobs and Pods of the revision's hooks that have not finished.
func runningHooks(
	ctx context.Context, p *diagnose.Pass, last *record.Record, namespace string,
) (running []fields.Object, err error) {
	seen := map[snag.Key]bool{}
	for _, hook := range last.Payload.Hooks {
		if hook.FiresOn("test") {
			continue
		}
		docs, err := manifest.Served(ctx, p.World, p.Parser, hook.Manifest, namespace)
		if err != nil {
			return nil, err
		}
		for _, doc := range docs {
			ref := snag.RefOf(doc)
			if !ref.Is(snag.Job, snag.Pod) || seen[ref.Key()] {
				continue
			}
			seen[ref.Key()] = true
			live, err := p.World.Peek(ctx, ref, "whether a hook of the pending operation still runs")
			if err != nil && !world.Unseen(err) {
				return nil, err
			}
			if live != nil && workload.Running(live) {
				running = append(running, live)
			}
		}
	}
	return running, nil
}
