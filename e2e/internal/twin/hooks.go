package twin

import (
	"slices"
	"strings"
)

const deletePolicyField = hookField + "-delete-policy"

// hookFlaws are the ways in which an operation has passed without doing what the chart's hooks say.
func (o outcome) hookFlaws() []flaw {
	var found []flaw
	for ref, hook := range o.chart.hooks {
		if !o.fires(hook) {
			continue
		}
		found = append(found, o.lostNeeds(ref, hook)...)
		policy := hook.fields[deletePolicyField]
		isReplaced := policy == "" || strings.Contains(policy, "before-hook-creation")
		if hook.GetKind() == "Pod" && o.repaired.objects[ref] != nil && !isReplaced {
			found = append(found, flaw{ref: ref, text: "counts as done, and has not run again"})
		}
		if o.after.objects[ref] == nil && !strings.Contains(policy, "hook-succeeded") {
			found = append(found, flaw{ref: ref, text: "is a hook that was to stay, and is gone"})
		}
	}
	return found
}

// laterHookFlaws are what the hooks that have not run would lack in a later operation. unsnag may prevent these, and
// need not.
func (o outcome) laterHookFlaws() []flaw {
	var found []flaw
	for ref, hook := range o.chart.hooks {
		if !o.fires(hook) {
			found = append(found, o.lostNeeds(ref, hook)...)
		}
	}
	return found
}

func (o outcome) fires(hook *object) bool {
	event := "-upgrade"
	switch {
	case o.operation.Rollback > 0:
		event = "-rollback"
	case slices.Contains(o.HelmFlags, "--no-hooks"):
		return false
	case strings.Contains(o.helm.Stdout, "Installing it now"):
		event = "-install"
	}
	return strings.Contains(hook.fields[hookField], event)
}

// hookAbove returns the hook that owns an object, or nil.
func (s state) hookAbove(obj *object) *object {
	if obj == nil || len(obj.GetOwnerReferences()) == 0 {
		return nil
	}
	if owner := s.withUID(obj.GetOwnerReferences()[0].UID); owner != nil && owner.isHook() {
		return owner
	}
	return nil
}

// endsWithItsRun reports whether an object belongs to a hook's pod, whose next run starts from nothing.
func (s state) endsWithItsRun(ref string) bool {
	hook := s.hookAbove(s.objects[ref])
	return hook != nil && hook.GetKind() == "Pod"
}
