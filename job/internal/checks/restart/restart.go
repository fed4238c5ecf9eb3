// Package restart checks for the pods of a StatefulSet that no upgrade would replace, and plans to evict them.
package restart

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/pick"
	"github.com/unsnag/unsnag/job/internal/rehearsal"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/workload"
)

var status = fields.At("status")

// podsOf returns a StatefulSet's pods from the lowest ordinal up, without those that are going or are to be evicted.
func podsOf(ctx context.Context, p *diagnose.Pass, c *rehearsal.Change) ([]fields.Object, error) {
	// The world does not relabel pods, so they are found by the selector that they have now.
	stored, err := p.World.Stored(ctx, c.Ref)
	if err != nil {
		return nil, err
	}
	query := cluster.Query{Labels: workload.Selector(cmp.Or(stored, c.Live)).String()}
	pods, err := p.World.Browse(ctx, cluster.Pods.Ref(c.Ref.Namespace, ""), query,
		"whether the pods of a StatefulSet stand in the way of its rollout")
	pods = pick.Where(pods, func(pod fields.Object) bool {
		return workload.DependsOn(pod, c.Ref) && pod.GetDeletionTimestamp() == nil && !isEvicted(p, pod)
	})
	slices.SortFunc(pods, func(a, b fields.Object) int {
		return cmp.Compare(workload.OrdinalOf(a), workload.OrdinalOf(b))
	})
	return pods, err
}

func isEvicted(p *diagnose.Pass, pod fields.Object) bool {
	evicts := func(step snag.Step) bool { return step.Op == snag.OpEvict && step.Object == snag.RefOf(pod) }
	return slices.ContainsFunc(p.Repairs(), func(made *snag.Repair) bool {
		return slices.ContainsFunc(made.Steps, evicts)
	})
}

func notReady(pod fields.Object) bool { return !workload.Ready(pod) }

func namesOf(pods []fields.Object) string { return snag.List(pick.Map(pods, fields.Object.GetName)) }

// eviction returns the step that restarts a pod. With awaited, the next step waits until its successor is ready.
func eviction(set snag.Ref, pod fields.Object, awaited bool) snag.Step {
	step := snag.Step{
		Op: snag.OpEvict, Object: snag.RefOf(pod), Owner: set, Before: fields.Stub(pod),
		Subresource: "eviction", Dependent: true, Final: true,
	}
	step.Before.SetUID(pod.GetUID())
	if awaited {
		step.After = fields.Stub(pod)
	}
	return step
}

// objectionToEvicting asks the server about the first eviction, so that no repair starts that would stop there. It
// returns a sentence, or "".
func objectionToEvicting(ctx context.Context, p *diagnose.Pass, set snag.Ref, pod fields.Object) (string, error) {
	if !p.Granted(snag.Restart, set) {
		return "", nil
	}
	apis, err := p.World.APIs()
	if err != nil {
		return "", err
	}
	_, err = p.World.DryRun(ctx, apis.Eviction(pod, true))
	switch refusal := cluster.RefusalOf(err); {
	case refusal == nil:
		return "", err
	case refusal.For(cluster.Forbidden):
		return "", snag.Lacks(cluster.Evictions(snag.RefOf(pod)))
	case refusal.For(cluster.Budget):
		return "A disruption budget does not let Pod/" + pod.GetName() + " be evicted. Loosen it for this upgrade.", nil
	case refusal.For(cluster.Denied, cluster.WebhookDown):
		return fmt.Sprintf("The server refuses to evict %s: %s", snag.RefOf(pod), refusal.Message), nil
	default:
		return "", nil // the pod has gone by itself, or cannot be asked about
	}
}

// changesTemplate reports whether the upgrade gives a workload another pod template.
func changesTemplate(c *rehearsal.Change) bool {
	if c.Accepted() && !c.Predicted {
		return !workload.SameTemplate(c.Live, c.After)
	}
	dropped := pick.Where(fields.Absent(c.Base, c.Target), func(path fields.Path) bool { return path.Has(c.Live) })
	return slices.ContainsFunc(append(fields.Unmet(c.Target, c.Live), dropped...), workload.InTemplate)
}
