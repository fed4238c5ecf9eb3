package hooks

import (
	"context"
	"fmt"
	"slices"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/deployer"
	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/pick"
	"github.com/unsnag/unsnag/job/internal/record"
	"github.com/unsnag/unsnag/job/internal/rehearsal"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/workload"
)

// InUse finds the hooks that take the place of something which running pods depend on.
var InUse = &diagnose.Check{
	Name:  "hooks-in-use",
	Codes: []*snag.Explanation{codeInUse},
	Phase: diagnose.Verdict,
	After: []string{"rejected"},
	Needs: deployer.Profile.RunsHelmHooks,
	Hook:  inUse,
}

var codeInUse = &snag.Explanation{
	Code:     "hook-in-use",
	Title:    "A hook replaces what running pods depend on",
	Symptoms: []string{"No error: the running pods get 401 Unauthorized from the API server."},
	Cause: "Helm deletes a hook's object before it creates it again. A token is bound to the account that was " +
		"deleted, so it is void until the kubelet renews it or the pod is replaced. A binding is gone for a " +
		"while. A Secret or ConfigMap comes back with other data, ahead of the pods that go with that.",
	Repair: "None, and it only warns. Make the object an ordinary one of the chart, and give the hook its own.",
}

func inUse(ctx context.Context, p *diagnose.Pass, hook *rehearsal.Change) error {
	deleted := hook.Hook.Replaces() || hook.Hook.DeletedOnSuccess()
	if hook.Live == nil || !deleted {
		return nil
	}
	var harm string
	needed := []snag.Ref{hook.Ref}
	switch {
	case hook.Ref.Is(snag.RoleBinding, snag.ClusterRoleBinding):
		harm, needed = "The running pods of %s lack its rights until it is back.", workload.Accounts(hook.Live)
	case hook.Ref.Is(snag.ServiceAccount):
		harm = "That voids the tokens of the running pods of %s."
	case hook.Ref.Is(snag.Secret, snag.ConfigMap) && changesData(hook):
		harm = "Its data then differ from those that the running pods of %s started with."
	default:
		return nil
	}
	var users []snag.Ref
	for _, ref := range needed {
		found, err := runningUsers(ctx, p, ref)
		if err != nil {
			return err
		}
		users = append(users, found...)
	}
	if len(users) > 0 {
		p.Report(diagnose.Finding{
			Code: codeInUse, Object: hook.Ref, Optional: true,
			Message: "It is a hook, so Helm deletes it. " + fmt.Sprintf(harm, snag.Names(users)),
			Remedy:  "Make it an ordinary object of the chart.",
		})
	}
	return nil
}

func changesData(hook *rehearsal.Change) bool {
	return !fields.At("data").Same(hook.Live, fields.Content(hook.Target))
}

// runningUsers names what has a running pod that needs the object: a workload of the chart, or else the pod itself.
func runningUsers(ctx context.Context, p *diagnose.Pass, needed snag.Ref) ([]snag.Ref, error) {
	var query cluster.Query
	if needed.Is(snag.ServiceAccount) {
		query.Fields = "spec.serviceAccountName=" + needed.Name
	}
	pods, err := p.World.Browse(ctx, cluster.Pods.Ref(needed.Namespace, ""), query, "whether running pods depend on a hook")
	var users []snag.Ref
	for _, pod := range pods {
		if !workload.Running(pod) || pod.GetDeletionTimestamp() != nil || !workload.Refers(pod, needed) {
			continue
		}
		user := snag.RefOf(pod)
		owner := pick.First(p.Result.Timeline.Writes, func(write *rehearsal.Write) bool { return workload.Owns(write.Live, pod) })
		if owner != nil {
			user = owner.Ref
		}
		ofHook := owner != nil && owner.Hook != nil || record.HookEvents.Has(pod)
		if !ofHook && !slices.Contains(users, user) {
			users = append(users, user)
		}
	}
	return users, err
}
