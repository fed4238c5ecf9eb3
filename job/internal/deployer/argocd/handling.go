package argocd

import (
	"slices"
	"strconv"

	"github.com/unsnag/unsnag/job/internal/deployer"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/record"
	"github.com/unsnag/unsnag/job/internal/snag"
)

var (
	hookMark           = fields.Annotations.Child("argocd.argoproj.io/hook")
	deletePolicyMark   = fields.Annotations.Child("argocd.argoproj.io/hook-delete-policy")
	helmDeletePolicies = fields.Annotations.Child("helm.sh/hook-delete-policy")
	waveMark           = fields.Annotations.Child("argocd.argoproj.io/sync-wave")
	nameLabel          = fields.Labels.Child("app.kubernetes.io/name")
)

// The phases that a hook can name. The others are no part of a sync that succeeds.
const (
	preSync  = "PreSync"
	inSync   = "Sync"
	postSync = "PostSync"
	// skipped is for an object that is neither applied nor pruned.
	skipped = "Skip"
)

var phaseOfHelmEvent = map[string]string{
	record.PreInstall: preSync, record.PreUpgrade: preSync, record.PostInstall: postSync, record.PostUpgrade: postSync,
}

// helmPolicies gives Helm's name for each delete policy.
var helmPolicies = map[string]string{
	"BeforeHookCreation": "before-hook-creation", "HookSucceeded": "hook-succeeded", "HookFailed": "hook-failed",
}

// Handling follows the sync's options and the object's own.
func (s *Sync) Handling(target fields.Object, usual deployer.Handling) deployer.Handling {
	own := optionsOf(target)
	asks := func(option string) bool { return s.options.has(option) || own.has(option) }
	handling := deployer.Handling{
		Replace:     usual.Replace || asks(replace),
		KindMayCome: asks(skipMissingKind) || s.listing != nil && s.listing.partial,
		Wave:        waveOf(target),
	}
	// Argo CD names a hook that has only a generateName, so that one is always new.
	applies := !handling.Replace && target.GetName() != ""
	asksForServerSide := usual.ServerSide || own.has(serverSide)
	handling.ServerSide = applies && asksForServerSide && !own.has(clientSide)
	handling.Recreate = s.recreation(target, handling)
	if isHook(target) {
		handling.Hook, handling.AmongObjects = s.hookOf(target), slices.Contains(phasesOf(target), inSync)
	} else {
		handling.OnlyIfChanged = handling.Replace && s.options.has(outOfSyncOnly)
	}
	return handling
}

func (s *Sync) forces(target fields.Object) bool { return s.force || optionsOf(target).has(force) }

func (s *Sync) recreation(target fields.Object, handling deployer.Handling) deployer.Recreate {
	switch ref := snag.RefOf(target); {
	case handling.Replace && ref.Is(snag.CRD, snag.Namespace):
		return deployer.NotAtAll // Argo CD updates these in the place of a replace
	case handling.Replace && s.forces(target):
		return deployer.EachTime
	case s.forces(target) && !handling.ServerSide:
		return deployer.IfInvalid
	case ref.IsBinding() && (handling.ServerSide || handling.Replace):
		return deployer.PerhapsForNewRole
	case ref.IsBinding():
		return deployer.ForNewRole // by `kubectl auth reconcile`
	default:
		return deployer.NotAtAll
	}
}

func isHook(obj fields.Object) bool {
	return hookMark.Has(obj) || record.HookEvents.Has(obj) && record.HookEvents.Text(obj) != "crd-install"
}

// phasesOf returns a hook's phases. Helm's annotation counts only without Argo CD's.
func phasesOf(hook fields.Object) []string {
	if phases := commaList(hookMark.Text(hook)); len(phases) > 0 {
		return phases
	}
	var phases []string
	for _, event := range commaList(record.HookEvents.Text(hook)) {
		phases = append(phases, phaseOfHelmEvent[event])
	}
	return phases
}

// hookOf describes a hook in Helm's terms. One that is not to be rehearsed has no events.
func (s *Sync) hookOf(target fields.Object) *record.Hook {
	hook := &record.Hook{DeletePolicies: commaList(helmDeletePolicies.Text(target))}
	for _, policy := range commaList(deletePolicyMark.Text(target)) {
		if known, found := helmPolicies[policy]; found {
			hook.DeletePolicies = append(hook.DeletePolicies, known)
		}
	}
	if nameLabel.Text(target) == ownChart || s.hasStarted(target) {
		return hook
	}
	phases := phasesOf(target)
	if slices.Contains(phases, preSync) {
		hook.Events = append(hook.Events, record.PreInstall, record.PreUpgrade)
	}
	if slices.Contains(phases, inSync) || slices.Contains(phases, postSync) {
		hook.Events = append(hook.Events, record.PostInstall, record.PostUpgrade)
	}
	return hook
}

// hasStarted reports whether the running sync has created the hook already.
func (s *Sync) hasStarted(hook fields.Object) bool {
	return s.listing != nil && slices.ContainsFunc(s.listing.started, func(started resource) bool {
		return started.names(hook, s.namespace)
	})
}

func waveOf(obj fields.Object) int {
	wave, err := strconv.Atoi(waveMark.Text(obj))
	if err != nil {
		wave, _ = strconv.Atoi(record.HookWeight.Text(obj)) // what is no number counts as 0
	}
	return wave
}
