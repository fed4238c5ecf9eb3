package rehearsal

import (
	"context"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/workload"
)

// Start returns the moment by which the pods of a write must have all they need. Helm waits for a hook's, and a bare
// Pod may be refused at once. Whatever starts any other tries again until the operation is over, and beyond.
func (r *Rehearser) Start(result *Result, write *Write) Moment {
	if write.Runs() || write.Refusal != nil {
		return r.Before(result, write)
	}
	return r.Before(result, nil)
}

// TryPod asks the server about one pod of a workload, as at the time when that starts.
func (r *Rehearser) TryPod(ctx context.Context, result *Result, write *Write) (*Change, error) {
	pod := workload.SamplePod(write.Leaves())
	sample := &Change{Ref: snag.RefOf(pod), Resource: cluster.Pods, Target: pod}
	trial := &Write{Change: sample, Stage: write.Stage, at: write.at}
	if !write.Runs() {
		trial.Stage, trial.at = Closing, len(result.Timeline.Writes)
	}
	for {
		if err := r.judgeCreate(ctx, trial.Change, pod); err != nil || trial.Refusal == nil {
			return trial.Change, err
		}
		// An account, and what the chart has, are for the caller to resolve. Without them, the server goes on.
		lacked := trial.Lacked(trial.Refusal)
		resolved := lacked.GroupKind == snag.ServiceAccount || result.Mentions(lacked)
		if !resolved || !dropReference(pod, trial.Refusal) {
			break
		}
	}
	reason, err := r.Excuse(ctx, result, trial, trial.Refusal)
	if reason != "" {
		trial.Refusal, trial.Unverified = nil, reason
	}
	return trial.Change, err
}

// dropReference takes from a pod the reference to what the server misses. It reports whether there was one.
func dropReference(pod fields.Object, refusal *cluster.Refusal) (dropped bool) {
	for _, name := range workload.NamingFields[refusal.Missing] {
		dropped = dropped || fields.Spec.Child(name).Has(pod)
		fields.Spec.Child(name).Remove(pod)
	}
	return dropped
}
