package repair

import (
	"context"
	"fmt"

	"github.com/rs/zerolog"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/workload"
)

// hopelessRestarts is how often a new pod may crash before it counts as not coming back.
const hopelessRestarts = 3

// evict restarts one pod of a StatefulSet. With After, which names the successor, it waits until that is ready.
func (w *Writer) evict(ctx context.Context, step snag.Step) error {
	if err := w.awaitEvicted(ctx, step); err != nil {
		return err
	}
	if step.After == nil {
		return w.awaitGone(ctx, step.Before)
	}
	var successor fields.Object
	_, err := Await(ctx, max(w.Patience, leastPatience), step.Object.String()+" is ready again", func() (bool, error) {
		live, err := w.apis.Fresh(ctx, step.Object)
		if err != nil || live == nil || !replaced(step.Before, live) {
			return false, err
		}
		successor = live
		return workload.Ready(live) || workload.Restarts(live) >= hopelessRestarts, nil
	})
	switch {
	case err != nil:
		return err
	case successor == nil:
		return stoppedAt(step, "was evicted, and has not been replaced")
	case !workload.Ready(successor):
		return stoppedAt(step, "was evicted, and has not come back: "+workload.Trouble(successor))
	default:
		return nil
	}
}

// awaitEvicted asks until the pod's disruption budget lets it go.
func (w *Writer) awaitEvicted(ctx context.Context, step snag.Step) error {
	apis, err := w.apis.APIs()
	if err != nil {
		return err
	}
	obstacle := ""
	what := step.Object.String() + " may be evicted"
	evicted, err := Await(ctx, max(w.Patience, leastPatience), what, func() (bool, error) {
		live, err := w.apis.Fresh(ctx, step.Object)
		if err != nil || progressOf(step, live) == done {
			return true, err
		}
		if obstacle, err = w.obstacleToEviction(ctx, step, live); err != nil || obstacle != "" {
			return false, err
		}
		if _, err := w.lease.confirm(ctx); err != nil {
			return false, err
		}
		_, err = w.Client.Write(ctx, apis.Eviction(live, false))
		switch refusal := cluster.RefusalOf(err); {
		case refusal.For(cluster.Budget, cluster.Stale, cluster.NotFound):
			obstacle = refusal.Message
			return false, nil
		case refusal != nil:
			return false, stoppedAt(step, "could not be evicted: "+refusal.Message)
		case err == nil:
			zerolog.Ctx(ctx).Info().Str("op", string(step.Op)).Str("object", step.Object.String()).Msg("written")
		}
		return true, err
	})
	if err == nil && !evicted {
		return stoppedAt(step, "could not be evicted: "+obstacle)
	}
	return err
}

// obstacleToEviction says why the pod would not be replaced as planned, or why it cannot be spared just now.
func (w *Writer) obstacleToEviction(ctx context.Context, step snag.Step, pod fields.Object) (string, error) {
	set, err := w.apis.Fresh(ctx, step.Owner)
	switch {
	case err != nil:
		return "", err
	case set == nil || !takenUp(set, pod):
		return "the controller has not taken up " + step.Owner.String(), nil
	case !workload.Ready(pod):
		return "", nil
	}
	siblings, err := w.Client.List(ctx, cluster.Query{
		Resource: cluster.Pods, Namespace: step.Object.Namespace, Labels: workload.Selector(set).String(),
	})
	for _, sibling := range siblings {
		if workload.DependsOn(sibling, step.Owner) && !workload.Ready(sibling) {
			return snag.RefOf(sibling).String() + " is not ready", nil
		}
	}
	return "", err
}

// takenUp reports whether the controller has seen the set as it is. An old one writes no status while a pod lacks the
// volume of a claim template, so the adoption of a pod by a set that has never changed counts too.
func takenUp(set, pod fields.Object) bool {
	return workload.Observed(set) || set.GetGeneration() == 1 && metav1.IsControlledBy(pod, set)
}

func stoppedAt(step snag.Step, what string) error {
	return &letdownError{fmt.Sprintf("%s %s. No further pod of %s is restarted", step.Object, what, step.Owner)}
}
