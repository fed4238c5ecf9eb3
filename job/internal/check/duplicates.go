package check

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/snag"
)

var codeDuplicate = explain(snag.Explanation{
	Code:     "duplicate-object",
	Title:    "The chart renders one object twice",
	Symptoms: []string{`secrets "s" already exists`, `no Secret with the name "s" found`},
	Cause:    "Two templates, a chart and its subchart, or a hook and a template produce the same kind and name. Without server-side apply, Helm fails on the second copy when the object is new.",
	Repair: "Before an upgrade, names the object in the baseline. Before an install, creates it with the release's ownership metadata; " +
		"a workload starts with no replicas if the chart gives their number. A custom resource, claim or Job gets a baseline then too, which skips install hooks. Copies that differ get a warning, since only the last one counts. " +
		"Two hooks of one name block unless their delete policy has before-hook-creation.",
	Risk: "A created object exists before the pre-install hooks run.",
})

func duplicates(ctx context.Context, s *Scope) error {
	return each(ctx, s.changes(), func(ctx context.Context, c change) error {
		if len(c.Copies) == 0 {
			return s.doubledByHook(ctx, c)
		}
		var sources []string
		var differing []fields.Path
		for _, earlier := range c.Copies {
			sources, differing = append(sources, earlier.Source), append(differing, fields.Changed(earlier.Target, c.Target)...)
		}
		templates := list(append(sources, c.Source))
		if len(differing) > 0 {
			winner := "The last one wins."
			if s.Result.Install && c.ServerSide {
				winner = "An install may apply them at once, so either can win."
			}
			if err := s.add(ctx, snag.Finding{
				Code: codeDuplicate, Status: snag.StatusWarning, Object: c.Ref, Remedy: "Remove one of them from the chart.",
				Message: fmt.Sprintf("It is rendered more than once, by %s, and the copies differ in %s. %s", templates, pathList(fields.Outermost(differing)), winner),
			}); err != nil {
				return err
			}
		}
		if c.ServerSide || c.Base != nil || c.Refusal != nil || s.Deployer == snag.ArgoCD {
			return nil
		}
		if c.Live != nil {
			return s.adoptedTwice(ctx, c, templates)
		}
		return s.add(ctx, s.newDuplicate(c, templates))
	})
}

// survivesSecondCopy reports whether an object can be adopted twice. Helm diffs the second copy against the live
// object itself, and so removes all that the chart does not say, what the server assigned included.
func (s *Scope) survivesSecondCopy(c change) bool {
	apis, err := s.Cluster.APIs()
	keepsAddress := !c.Ref.Is(snag.Service) || err == nil && !apis.Before(22)
	return fields.BuiltIn(c.Ref.GVK()) && keepsAddress && !c.Ref.Is(snag.Claim, snag.Volume, snag.Job, snag.Pod, snag.CRD)
}

func (s *Scope) adoptedTwice(ctx context.Context, c change, templates string) error {
	if s.sparesRecords() || s.survivesSecondCopy(c) && (mark.Text(c.Live) != markAdopted || !s.canRebase()) {
		return nil
	}
	return s.add(ctx, snag.Finding{
		Code: codeDuplicate, Object: c.Ref, Repair: nameInBaseline(c),
		Message: "It is rendered more than once, by " + templates + ", and Helm's second patch would strip all that the chart does not say.",
	})
}

// nameInBaseline stores the first copy, which is what the object holds when Helm patches it for the last.
func nameInBaseline(c change) *snag.Repair {
	first := c
	if len(c.Copies) > 0 {
		first = c.Copies[0]
	}
	return &snag.Repair{Summary: "name it in the baseline", Baseline: []snag.BaselineEdit{{Object: c.Ref, Doc: first.Target}}}
}

// doubledByHook repairs a new object that a hook creates too, after Helm has looked for it and before Helm creates it.
func (s *Scope) doubledByHook(ctx context.Context, c change) error {
	if c.ServerSide || c.Base != nil || c.Live != nil || c.Refusal != nil || s.Deployer == snag.ArgoCD {
		return nil
	}
	event := "pre-upgrade"
	if s.Result.Install {
		event = "pre-install"
	}
	for _, hook := range s.Result.Hooks {
		if hook.Ref.Key() != c.Ref.Key() || !hook.Fires || !hook.Hook.FiresOn(event) || slices.Contains(hook.Hook.DeletePolicies, "hook-succeeded") {
			continue
		}
		finding := s.newDuplicate(c, list([]string{hook.Source + " as a hook", c.Source}))
		if !hook.Hook.Replaces() {
			finding.Repair = nameInBaseline(c) // the hook would collide with an object made ahead of it
		}
		return s.add(ctx, finding)
	}
	return nil
}

// collidingHooks finds a hook that Helm creates while an earlier one of that name is still there. Server-side apply
// only updates that.
func collidingHooks(ctx context.Context, s *Scope) error {
	events := []string{"pre-upgrade", "post-upgrade"}
	if s.Result.Install {
		events = []string{"pre-install", "post-install"}
	}
	made := map[snag.Key]change{}
	for _, event := range events {
		for _, hook := range s.Result.Hooks {
			if !hook.Fires || !hook.Hook.FiresOn(event) || hook.ServerSide || hook.Ref.Name == "" || s.Deployer == snag.ArgoCD {
				continue
			}
			// Weights decide the order, so only two that both leave their predecessor are sure to collide.
			if earlier := made[hook.Ref.Key()]; earlier != nil && !earlier.Hook.Replaces() && !hook.Hook.Replaces() {
				if err := s.add(ctx, snag.Finding{
					Code: codeDuplicate, Object: hook.Ref, Remedy: "Add before-hook-creation to its delete policy, or render it once.",
					HelmError: fmt.Sprintf("Hook %s failed: %s %q already exists", hook.Source, hook.Resource.Plural, hook.Ref.Name),
					Message:   fmt.Sprintf("It is created twice as a hook, by %s, and nothing deletes it in between.", list([]string{earlier.Source, hook.Source})),
				}); err != nil {
					return err
				}
			}
			made[hook.Ref.Key()] = hook
		}
		maps.DeleteFunc(made, func(_ snag.Key, hook change) bool { return slices.Contains(hook.Hook.DeletePolicies, "hook-succeeded") })
	}
	return nil
}

func (s *Scope) newDuplicate(c change, templates string) snag.Finding {
	finding := snag.Finding{
		Code: codeDuplicate, Object: c.Ref, Message: "It is new and rendered more than once, by " + templates + ".",
		HelmError: fmt.Sprintf("no %s with the name %q found", c.Ref.Kind, c.Ref.Name), Repair: s.precreate(c),
	}
	if s.Result.Install {
		finding.HelmError = fmt.Sprintf("%s %q already exists", c.Resource.Plural, c.Ref.Name)
	}
	return finding
}

func (s *Scope) precreate(c change) *snag.Repair {
	early := c.Target.DeepCopy()
	mark.Set(early, markCreated)
	startsCode := podSpecPath(c.Ref) != nil
	if replicas := spec.Child("replicas"); startsCode && replicas.Has(early) {
		replicas.Set(early, int64(0))
		startsCode = false
	}
	hooksFirst := slices.ContainsFunc(s.Result.Hooks, func(hook change) bool { return hook.Fires && hook.Hook.FiresOn("pre-install") })
	// Helm creates a missing namespace of the release's own only; the executor does the same.
	homeless := c.Unverified != "" && c.Ref.Namespace != s.Release.StorageNamespace || c.Resource.Coming
	if !s.Result.Install || homeless || !s.survivesSecondCopy(c) || startsCode && (hooksFirst || !s.Result.TellsInstall) {
		return nameInBaseline(c)
	}
	repair := repairBy("create it ahead of Helm", s.create(false, early))
	if c.Ref.HoldsData() {
		repair.Irreversible = "undo never deletes a " + c.Ref.Kind
	}
	return repair
}
