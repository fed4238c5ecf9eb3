// Package merge checks the way in which the deployer merges the chart with the baseline and the live objects.
package merge

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/pick"
	"github.com/unsnag/unsnag/job/internal/record"
	"github.com/unsnag/unsnag/job/internal/rehearsal"
	"github.com/unsnag/unsnag/job/internal/remedy"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/workload"
)

// Duplicates finds the objects that the chart renders more than once.
var Duplicates = &diagnose.Check{
	Name:   "duplicates",
	Codes:  []*snag.Explanation{codeDuplicate},
	Phase:  diagnose.Objects,
	After:  []string{"protect-adopted"},
	Change: duplicates,
}

var codeDuplicate = &snag.Explanation{
	Code:     "duplicate-object",
	Title:    "The chart renders one object twice",
	Symptoms: []string{`secrets "s" already exists`, `no Secret with the name "s" found`},
	Cause: "Two templates, a chart and its subchart, or a hook and a template produce the same kind and name. " +
		"Without server-side apply, Helm fails on the second copy when the object is new.",
	Repair: "Before an upgrade, unsnag adds the object to the stored manifest. Before an install, it creates the " +
		"object for the release, and a workload starts with no replicas if the chart sets their number. A custom " +
		"resource, claim or Job goes into a new revision instead, so install hooks do not run. Copies that differ " +
		"get a warning, since only the last counts. Two hooks of one name block unless their delete policy has " +
		"before-hook-creation.",
	Risk: "A created object exists before the pre-install hooks run.",
}

func duplicates(_ context.Context, p *diagnose.Pass, c *rehearsal.Change) error {
	warnOfDifferingCopies(p, c)
	// Only a client-side Helm trips over a copy, and only if the baseline lacks the object.
	if c.ServerSide || p.Deployer.Apply.FoldsCopies {
		return nil
	}
	if c.Base != nil || c.Refusal != nil {
		return nil
	}
	switch {
	case len(c.Copies) == 0:
		doubledByHook(p, c)
	case c.Live != nil:
		adoptedTwice(p, c)
	default:
		p.Report(newDuplicate(p, c, templatesOf(c)))
	}
	return nil
}

func templatesOf(c *rehearsal.Change) string {
	var sources []string
	for _, earlier := range c.Copies {
		sources = append(sources, earlier.Source)
	}
	return snag.List(append(sources, c.Source))
}

func warnOfDifferingCopies(p *diagnose.Pass, c *rehearsal.Change) {
	var differing []fields.Path
	for _, earlier := range c.Copies {
		differing = append(differing, fields.Changed(earlier.Target, c.Target)...)
	}
	if len(differing) == 0 {
		return
	}
	winner := "The last one wins."
	if p.Result.Install && c.ServerSide {
		winner = "An install may apply them at once, so either can win."
	}
	p.Report(diagnose.Finding{
		Code: codeDuplicate, Object: c.Ref, Optional: true, Remedy: "Remove one of them from the chart.",
		Message: fmt.Sprintf("It is rendered more than once, by %s, and the copies differ in %s. %s",
			templatesOf(c), snag.Names(fields.Outermost(differing)), winner),
	})
}

// survivesSecondCopy reports whether an object can be adopted twice. Helm diffs the second copy against the live
// object itself, and so removes all that the chart does not say, what the server assigned included.
func survivesSecondCopy(p *diagnose.Pass, c *rehearsal.Change) bool {
	if c.Ref.Is(snag.Service) {
		return !p.World.Before(22) // later servers keep its address
	}
	return fields.BuiltIn(c.Ref.GVK()) && !c.Ref.Is(snag.Claim, snag.Volume, snag.Job, snag.Pod, snag.CRD)
}

func adoptedTwice(p *diagnose.Pass, c *rehearsal.Change) {
	losesItsKeep := record.Origin.Text(c.Live) == record.Adopted && remedy.CanRebase(p)
	if !p.Deployer.EditableRecords() || survivesSecondCopy(p, c) && !losesItsKeep {
		return
	}
	p.Report(diagnose.Finding{
		Code: codeDuplicate, Object: c.Ref, Repair: nameInBaseline(c),
		Message: "It is rendered more than once, by " + templatesOf(c) +
			", and Helm's second patch would strip all that the chart does not say.",
	})
}

// nameInBaseline stores the first copy, which is what the object holds when Helm patches it for the last.
func nameInBaseline(c *rehearsal.Change) *snag.Repair {
	first := c
	if len(c.Copies) > 0 {
		first = c.Copies[0]
	}
	return remedy.Rebase("name it in the baseline", c.Ref, first.Target)
}

// doubledByHook repairs a new object that a hook creates too, after Helm has looked for it and before Helm creates it.
func doubledByHook(p *diagnose.Pass, c *rehearsal.Change) {
	if c.Live != nil {
		return
	}
	hook := pick.First(p.Result.Hooks, func(hook *rehearsal.Change) bool {
		return hook.Ref.Key() == c.Ref.Key() && p.Result.FiresEarly(hook) && !hook.Hook.DeletedOnSuccess()
	})
	if hook == nil {
		return
	}
	finding := newDuplicate(p, c, hook.Source+" as a hook, "+c.Source)
	if !hook.Hook.Replaces() {
		finding.Repair = nameInBaseline(c) // the hook would collide with an object made ahead of it
	}
	p.Report(finding)
}

func newDuplicate(p *diagnose.Pass, c *rehearsal.Change, templates string) diagnose.Finding {
	finding := diagnose.Finding{
		Code: codeDuplicate, Object: c.Ref, Repair: nameInBaseline(c),
		Message:   "It is new and rendered more than once, by " + templates + ".",
		HelmError: fmt.Sprintf("no %s with the name %q found", c.Ref.Kind, c.Ref.Name),
	}
	if p.Result.Install {
		finding.HelmError = fmt.Sprintf("%s %q already exists", c.Resource.Plural, c.Ref.Name)
		// A baseline would make an upgrade of the install.
		finding.Repair = cmp.Or(createAhead(p, c), finding.Repair)
	}
	return finding
}

// createAhead returns the repair that creates the object before Helm's install does, or nil if that is not safe.
func createAhead(p *diagnose.Pass, c *rehearsal.Change) *snag.Repair {
	// Helm creates a missing namespace of the release's own only; the executor does the same.
	homeless := c.Unverified != "" && c.Ref.Namespace != p.Release.StorageNamespace
	if homeless || c.Resource.Coming || !survivesSecondCopy(p, c) {
		return nil
	}
	early := remedy.Ahead(c.Target)
	if workload.PodSpec(c.Ref) != nil {
		hooksFirst := slices.ContainsFunc(p.Result.Hooks, p.Result.FiresEarly)
		if workload.Replicas.Has(early) {
			workload.Replicas.Set(early, int64(0))
		} else if hooksFirst || !p.Result.TellsInstall {
			return nil // its code would start too soon, or a baseline costs nothing
		}
	}
	made := snag.RepairBy("create it ahead of Helm", remedy.Create(p, false, early))
	if c.Ref.HoldsData() {
		made.Irreversible = "undo never deletes a " + c.Ref.Kind
	}
	return made
}
