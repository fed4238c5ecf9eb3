package pods

import (
	"slices"

	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/pick"
	"github.com/unsnag/unsnag/job/internal/rehearsal"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/workload"
)

// workloads returns the writes of all that is to have pods.
func workloads(p *diagnose.Pass) []*rehearsal.Write {
	return pick.Where(p.Result.Timeline.Distinct(), func(write *rehearsal.Write) bool {
		if write.Deletes || workload.PodSpec(write.Ref) == nil {
			return false
		}
		isCopy := write.Hook == nil && p.Result.Change(write.Ref.Key()) != write.Change
		return !isCopy && wantsPods(write.Change)
	})
}

func wantsPods(c *rehearsal.Change) bool {
	obj := c.Leaves()
	isZero := func(field string) bool {
		return fields.Spec.Child(field).Has(obj) && fields.Spec.Child(field).Int(obj) == 0
	}
	switch {
	case c.Hook == nil && workload.Finished(c.Live):
		return false
	case c.Ref.Is(snag.Job, snag.CronJob):
		return !fields.Spec.Child("suspend").True(obj) && !isZero("completions") && !isZero("parallelism")
	default:
		return c.Ref.Is(snag.Pod, snag.DaemonSet) || c.ReplicasAfter() > 0
	}
}

// startsPods reports whether a write makes new pods start.
func startsPods(write *rehearsal.Write) bool {
	grows := workload.Replicas.Has(write.Live) && write.ReplicasAfter() > workload.Replicas.Int(write.Live)
	return grows || renewsPods(write)
}

// renewsPods reports whether a write starts pods from a template that none runs now.
func renewsPods(write *rehearsal.Write) bool {
	switch {
	case write.Live == nil || write.Hook != nil:
		return true
	case write.Ref.Is(snag.Pod):
		return false
	case workload.ScaledToZero(write.Live):
		return true
	}
	template := workload.Template(write.Ref)
	if write.Accepted() && !write.Predicted {
		return !template.Same(write.Live, write.After)
	}
	inTemplate := func(path fields.Path) bool { return path.Within(template) }
	return slices.ContainsFunc(fields.Unmet(write.Leaves(), write.Live), inTemplate)
}
