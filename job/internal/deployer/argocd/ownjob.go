package argocd

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/rehearsal"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/workload"
	"github.com/unsnag/unsnag/job/internal/world"
)

var jobAccount = fields.Spec.Child("template", "spec", "serviceAccountName")

// findOwnJob looks for the Job in which the running sync has started unsnag.
func (s *Sync) findOwnJob(ctx context.Context, view *world.World) error {
	all := snag.All(snag.Job, s.namespace)
	query := cluster.Query{Labels: nameLabel.Last() + "=" + ownChart}
	jobs, err := view.Browse(ctx, all, query, "how the sync has started unsnag")
	if err != nil && !world.Unseen(err) {
		return err
	}
	for _, job := range jobs {
		isRunning := !workload.Finished(job) && job.GetDeletionTimestamp() == nil
		tracked := s.goesBy(appOf(job)) || instanceLabelOf(job, s.app) != nil
		if isRunning && tracked && slices.Contains(phasesOf(job), preSync) {
			s.ownJob = job
		}
	}
	return nil
}

// goesBy reports whether a tracking id names this Application, which flags may give without its namespace.
func (s *Sync) goesBy(app string) bool {
	return app == s.app || s.listing == nil && strings.HasSuffix(app, "_"+s.app)
}

// FollowOwnJob corrects the flags by the way in which the running sync has written unsnag's own Job. That shows the
// options of this very sync, which no other object does.
func (s *Sync) FollowOwnJob(ctx context.Context, view *world.World, flags *rehearsal.Flags) error {
	if err := s.findOwnJob(ctx, view); err != nil || !s.showsMethod() {
		return err
	}
	isServerSide := slices.ContainsFunc(fields.OwnersOf(s.ownJob), isOwnApply)
	replaces := !isServerSide && !lastApplied.Has(s.ownJob)
	if replaces {
		s.options = append(s.options, replace)
	}
	if replaces != flags.Force {
		s.overruled = append(s.overruled, "--force="+strconv.FormatBool(flags.Force))
	}
	if !replaces && isServerSide != (flags.ServerSide == "true") {
		s.overruled = append(s.overruled, "--server-side="+strconv.FormatBool(!isServerSide))
	}
	flags.ServerSide, flags.Force = strconv.FormatBool(isServerSide), false
	return nil
}

// showsMethod reports whether there is a Job that has been written as the sync's options say.
func (s *Sync) showsMethod() bool { return s.ownJob != nil && !optionsMark.Has(s.ownJob) }

// hasOwnAccount reports whether unsnag runs under an account that was made for it, and so is not Argo CD's.
func (s *Sync) hasOwnAccount() bool {
	return s.ownJob != nil && jobAccount.Text(s.ownJob) == s.ownJob.GetName()
}

// earlierHooks warns of the hooks that run before unsnag's or beside it, so that a block cannot stop them. It leaves
// out those that only supply something, such as an account or a Secret.
func (s *Sync) earlierHooks(_ context.Context, p *diagnose.Pass) error {
	if s.ownJob == nil {
		return nil
	}
	var early []snag.Ref
	own := waveOf(s.ownJob)
	lowest := own
	for _, hook := range p.Result.Hooks {
		acts := workload.PodSpec(hook.Ref) != nil || hook.Ref.Is(snag.Claim) || !fields.BuiltIn(hook.Ref.GVK())
		isEarly := slices.Contains(phasesOf(hook.Target), preSync) && waveOf(hook.Target) <= own
		if acts && isEarly && nameLabel.Text(hook.Target) != ownChart {
			early, lowest = append(early, hook.Ref), min(lowest, waveOf(hook.Target))
		}
	}
	if len(early) > 0 {
		p.Report(diagnose.Finding{
			Code: codeSettings, Optional: true,
			Message: fmt.Sprintf("unsnag has wave %d, so these hooks run even if it blocks: %s.",
				own, snag.Names(early)),
			Remedy: fmt.Sprintf("Set argocd.wave below %d, and give what unsnag's pod needs an earlier one.", lowest),
		})
	}
	return nil
}
