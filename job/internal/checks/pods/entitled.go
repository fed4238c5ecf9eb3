package pods

import (
	"cmp"
	"slices"
	"strings"

	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/guards"
	"github.com/unsnag/unsnag/job/internal/pick"
	"github.com/unsnag/unsnag/job/internal/rehearsal"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/workload"
)

// entitledHook returns a hook that runs in time, and that the chart lets create a lacked Secret or ConfigMap, or nil.
// Its code may build the name, which then shows nowhere in the hook.
func entitledHook(p *diagnose.Pass, lacked lack) *rehearsal.Write {
	if lacked.key != "" || !lacked.Object.Is(snag.Secret, snag.ConfigMap) {
		return nil
	}
	timeline := p.Result.Timeline
	return pick.First(timeline.Writes, func(hook *rehearsal.Write) bool {
		inTime := !lacked.user.Runs() || timeline.Precedes(hook, lacked.user)
		return hook.Runs() && inTime && mayCreate(p, hook, lacked.Object)
	})
}

// mayCreate reports whether a role and a binding of the chart let the hook's account create such an object.
func mayCreate(p *diagnose.Pass, hook *rehearsal.Write, ref snag.Ref) bool {
	right := snag.Rule{Resource: strings.ToLower(ref.Kind) + "s", Verbs: []string{"create"}}
	runsAs := func(account snag.Ref) bool { return workload.Refers(hook.Target, account) }
	return slices.ContainsFunc(slices.Concat(p.Result.Changes, p.Result.Hooks), func(c *rehearsal.Change) bool {
		reaches := c.Ref.Namespace == "" || c.Ref.Namespace == ref.Namespace
		if !c.Ref.IsBinding() || !reaches {
			return false
		}
		key := rehearsal.RoleOf(c.Target)
		role := cmp.Or(p.Result.Change(key), p.Result.Hook(key))
		return role != nil && guards.Allows(role.Target, right) && slices.ContainsFunc(workload.Accounts(c.Target), runsAs)
	})
}
