package admission

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/guards"
	"github.com/unsnag/unsnag/job/internal/rehearsal"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/workload"
)

const serverQuestion = "whether the server of a webhook is ready"

// stopsHelm reports whether the operation is certain to fail if a webhook that covers a write does not answer.
func stopsHelm(p *diagnose.Pass, webhook *guards.Webhook, guarded *rehearsal.Write) bool {
	return webhook.FailsClosed() && len(webhook.MatchConditions) == 0 && !overlooked(p, guarded)
}

// serviceOf returns a webhook's Service as it is before a write, or nil.
func serviceOf(
	ctx context.Context, p *diagnose.Pass, webhook *guards.Webhook, guarded *rehearsal.Write,
) (fields.Object, error) {
	if webhook.Service().Name == "" {
		return nil, nil // it has a URL
	}
	return p.Rehearser.Before(p.Result, guarded).Object(ctx, webhook.Service().V1(), serverQuestion)
}

// whyNoServer completes "its server cannot answer by then", or returns "" if it may.
func whyNoServer(
	ctx context.Context, p *diagnose.Pass, webhook *guards.Webhook, guarded *rehearsal.Write,
) (string, error) {
	ref := webhook.Service().V1()
	if ref.Name == "" {
		return "", nil
	}
	timeline := p.Result.Timeline
	service, err := serviceOf(ctx, p, webhook, guarded)
	if err != nil {
		return "", err
	}
	// An operator or a hook's code may bring a server, given time.
	mayCome := slices.ContainsFunc(timeline.Writes, func(earlier *rehearsal.Write) bool {
		brings := service == nil || earlier.Runs() || rehearsal.Selects(service, earlier.Leaves())
		inTime := timeline.Precedes(earlier, guarded) && timeline.PausesBetween(earlier, guarded)
		return brings && inTime
	})
	selected := labels.Set(selector.Strings(service))
	switch {
	case mayCome || service != nil && len(selected) == 0:
		return "", nil
	case service == nil:
		return ref.String() + " does not exist", nil
	}
	all := snag.All(snag.Pod, ref.Namespace)
	pods, err := p.World.Browse(ctx, all, cluster.Query{Labels: selected.String()}, serverQuestion)
	takesAny := len(pods) > 0 && fields.Spec.Child("publishNotReadyAddresses").True(service)
	if err != nil || takesAny || slices.ContainsFunc(pods, workload.Ready) {
		return "", err
	}
	return "no pod behind " + ref.String() + " is ready, and Helm does not wait for one", nil
}
