package hooks

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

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
	Name:   "hooks-in-use",
	Codes:  []*snag.Explanation{codeInUse},
	Phase:  diagnose.Verdict,
	Except: []snag.Operation{snag.Uninstalling},
	After:  []string{"rejected"},
	Needs:  deployer.Profile.RunsHelmHooks,
	Hook:   inUse,
}

var codeInUse = &snag.Explanation{
	Code:     "hook-in-use",
	Title:    "A hook replaces what running pods depend on",
	Symptoms: []string{"No error: the running pods get 401 Unauthorized from the API server."},
	Cause: "Helm deletes a hook's object and creates it again. Deleting an account voids its pods' tokens until " +
		"the kubelet renews them or the pods are replaced. A role or binding is briefly missing. A Secret or " +
		"ConfigMap gets new data while the old pods still run.",
	Repair: "None; this is a warning. Make the object an ordinary part of the chart, and give the hook its own.",
}

const lostRights = "The running pods of %s lack its rights until it is back."

func inUse(ctx context.Context, p *diagnose.Pass, hook *rehearsal.Change) error {
	deleted := hook.Hook.Replaces() || hook.Hook.DeletedOnSuccess()
	if hook.Live == nil || !deleted {
		return nil
	}
	var harm string
	needed, depends := []snag.Ref{hook.Ref}, hasToken
	switch {
	case hook.Ref.IsBinding():
		harm, needed = lostRights, workload.Accounts(hook.Live)
	case hook.Ref.Is(snag.Role, snag.ClusterRole):
		harm, needed = lostRights, holdersOf(p, hook.Ref)
	case hook.Ref.Is(snag.ServiceAccount):
		harm = "That voids the tokens of the running pods of %s."
	case hook.Ref.Is(snag.Secret, snag.ConfigMap) && len(changedKeys(hook)) > 0:
		harm = "Its data then differ from those that the running pods of %s started with."
		depends = func(pod fields.Object) bool { return readsAny(pod, hook.Ref, changedKeys(hook)) }
	default:
		return nil
	}
	var users []snag.Ref
	for _, ref := range needed {
		found, err := runningUsers(ctx, p, ref, depends)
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

// holdersOf returns the accounts that the chart's ordinary bindings give a role. A hook's has a finding of its own.
func holdersOf(p *diagnose.Pass, role snag.Ref) (accounts []snag.Ref) {
	for _, c := range p.Result.Changes {
		isLiveBinding := c.Ref.IsBinding() && c.Live != nil
		if isLiveBinding && rehearsal.RoleOf(c.Live) == role.Key() {
			accounts = append(accounts, workload.Accounts(c.Live)...)
		}
	}
	return accounts
}

// hasToken reports whether a pod can act as its account.
func hasToken(pod fields.Object) bool {
	return slices.ContainsFunc(fields.Spec.Child("volumes").Items(pod), func(volume fields.Object) bool {
		// Before Kubernetes 1.21 the token came in a Secret that is named after the account.
		prefix := fields.Spec.Child("serviceAccountName").Text(pod) + "-token-"
		return strings.HasPrefix(fields.At("secret", "secretName").Text(volume), prefix) ||
			slices.ContainsFunc(fields.At("projected", "sources").Items(volume), fields.At("serviceAccountToken").Has)
	})
}

func changedKeys(hook *rehearsal.Change) (keys []string) {
	for _, block := range []fields.Path{fields.At("data"), fields.At("binaryData")} {
		before, after := block.Strings(hook.Live), block.Strings(fields.Content(hook.Target))
		for _, key := range slices.Concat(slices.Collect(maps.Keys(before)), slices.Collect(maps.Keys(after))) {
			if before[key] != after[key] {
				keys = append(keys, key)
			}
		}
	}
	return keys
}

func readsAny(pod fields.Object, source snag.Ref, keys []string) bool {
	return slices.ContainsFunc(workload.Needs(pod), func(need workload.Need) bool {
		return need.Object.Key() == source.Key() && slices.ContainsFunc(keys, need.Covers)
	})
}

// runningUsers names what has a running pod that depends on the object: a workload of the chart, or the pod itself.
func runningUsers(
	ctx context.Context, p *diagnose.Pass, needed snag.Ref, depends func(pod fields.Object) bool,
) ([]snag.Ref, error) {
	const question = "whether running pods depend on a hook"
	var query cluster.Query
	if needed.Is(snag.ServiceAccount) {
		query.Fields = "spec.serviceAccountName=" + needed.Name
	}
	pods, err := p.World.Browse(ctx, cluster.Pods.Ref(needed.Namespace, ""), query, question)
	var users []snag.Ref
	for _, pod := range pods {
		if !workload.Active(pod) || !workload.Refers(pod, needed) || !depends(pod) {
			continue
		}
		user := snag.RefOf(pod)
		owner := pick.First(p.Result.Timeline.Writes, func(write *rehearsal.Write) bool {
			return workload.Owns(write.Live, pod)
		})
		if owner != nil {
			user = owner.Ref
		}
		ownedByHook := owner != nil && owner.Hook != nil
		if !ownedByHook && !record.HookEvents.Has(pod) && !slices.Contains(users, user) {
			users = append(users, user)
		}
	}
	return users, err
}
