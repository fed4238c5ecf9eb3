package remedy

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/redact"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/workload"
	"github.com/unsnag/unsnag/job/internal/world"
)

const stallQuestion = "why a Job or Pod has not finished"

// Unfinished says of a Job or Pod for how long it has been at work, and what keeps it from running. The text follows
// its name in a sentence.
func Unfinished(ctx context.Context, p *diagnose.Pass, live fields.Object) (string, error) {
	age := max(p.World.Now().Sub(live.GetCreationTimestamp().Time), 0).Truncate(time.Second)
	obstacle, err := obstacleTo(ctx, p, live)
	if err != nil && !world.Unseen(err) {
		return "", err
	}
	if obstacle == "" {
		return fmt.Sprintf("is still running after %s", age), nil
	}
	return fmt.Sprintf("is still not done after %s: %s", age, strings.TrimRight(obstacle, ".")), nil
}

// Await makes a finding wait for a Job or Pod, and say how to end that.
func Await(ctx context.Context, p *diagnose.Pass, live fields.Object, finding *diagnose.Finding) error {
	state, err := Unfinished(ctx, p, live)
	finding.Status, finding.Kubectl = snag.StatusWaiting, Ending(p, live)
	finding.Message += " It " + state + "."
	finding.Remedy = "Let it finish, or end it if its work may be cut short."
	return err
}

// Ending returns the command that ends Jobs and Pods.
func Ending(p *diagnose.Pass, running ...fields.Object) string {
	var commands []string
	for _, live := range running {
		kind := strings.ToLower(live.GetKind())
		commands = append(commands, p.World.Kubectl("delete", kind, live.GetName(), "--namespace", live.GetNamespace()))
	}
	return strings.Join(commands, " && ")
}

// obstacleTo returns what keeps a Job or Pod from running, or "".
func obstacleTo(ctx context.Context, p *diagnose.Pass, live fields.Object) (string, error) {
	parallelism := fields.Spec.Child("parallelism")
	switch {
	case live.GetDeletionTimestamp() != nil:
		return deletionObstacle(live), nil
	case snag.RefOf(live).Is(snag.Pod):
		return podObstacle(ctx, p, live, "it")
	case fields.Spec.Child("suspend").True(live):
		return "it is suspended, so it starts no pod", nil
	case parallelism.Has(live) && parallelism.Int(live) == 0:
		return "its parallelism is 0, so it starts no pod", nil
	}
	query := cluster.Query{Labels: workload.Selector(live).String()}
	pods, err := p.World.Browse(ctx, cluster.Pods.Ref(live.GetNamespace(), ""), query, stallQuestion)
	if err != nil {
		return "", err
	}
	if at := slices.IndexFunc(pods, workload.Running); at >= 0 {
		return podObstacle(ctx, p, pods[at], "its pod "+pods[at].GetName())
	}
	refusal, err := lastWarning(ctx, p, live)
	switch {
	case refusal != "":
		return "it cannot create its pod: " + refusal, nil
	case len(pods) > 0:
		return "its pods have ended, and it may start another", err
	default:
		return "it has no pod", err
	}
}

func deletionObstacle(live fields.Object) string {
	if finalizers := live.GetFinalizers(); len(finalizers) > 0 {
		return "it is being deleted, and waits for the finalizers " + snag.List(finalizers)
	}
	return "it is being deleted, and waits for its node to confirm that"
}

func podObstacle(ctx context.Context, p *diagnose.Pass, pod fields.Object, subject string) (string, error) {
	if stall := workload.Stall(pod); stall != "" {
		return subject + " " + redact.About(stall, pod), nil
	}
	if fields.At("status", "phase").Text(pod) == "Running" || !workload.OnNode(pod) {
		return "", nil
	}
	// A volume that does not mount shows only in an Event.
	warning, err := lastWarning(ctx, p, pod)
	if warning == "" {
		return "", err
	}
	return subject + " does not start: " + warning, nil
}

// lastWarning returns the masked message of an object's newest warning Event, or "".
func lastWarning(ctx context.Context, p *diagnose.Pass, live fields.Object) (string, error) {
	query := cluster.Query{Fields: "type=Warning,involvedObject.uid=" + string(live.GetUID())}
	events, err := p.World.Browse(ctx, cluster.Events.Ref(live.GetNamespace(), ""), query, stallQuestion)
	if len(events) == 0 {
		return "", err
	}
	seen := fields.At("lastTimestamp")
	last := slices.MaxFunc(events, func(a, b fields.Object) int { return strings.Compare(seen.Text(a), seen.Text(b)) })
	message := strings.TrimPrefix(fields.At("message").Text(last), "(combined from similar events): ")
	return redact.Refusal(strings.TrimPrefix(message, "Error creating: "), live), nil
}
