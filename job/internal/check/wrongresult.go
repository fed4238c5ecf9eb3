package check

import (
	"context"
	"fmt"
	"regexp"
	"slices"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/snag"
)

var codeDrift = explain(snag.Explanation{
	Code:     "drift",
	Title:    "The upgrade succeeds and the object is not what the chart says",
	Symptoms: []string{"No error: a custom resource keeps an edited or adopted value.", "No error: a port on both TCP and UDP, or a repeated env name, goes missing."},
	Cause: "Without server-side apply, Helm patches a custom resource by the difference between two charts and never looks at the live one. " +
		"In built-in kinds, its patch cannot tell apart list entries that share a merge key.",
	Repair: "Corrects the baseline, so that Helm sends the field. Where that cannot work, the live object is changed too, with a workload held still until the upgrade. " +
		"A field that a controller writes needs --allow takeover, and is a warning without it.",
})

var codeStaleField = explain(snag.Explanation{
	Code:     "stale-field",
	Title:    "A field that the chart has dropped would stay",
	Symptoms: []string{"No error: a key removed from stringData, a removed serviceAccountName, or a field that Helm set before Argo CD took over, is still there."},
	Cause:    "The server stores the field under another name than the chart used, or another manager owns it too, so the deployer's removal misses it.",
	Repair:   "Puts the field into the baseline or the deployer's Apply entry, so that the upgrade removes it and running pods keep it until then.",
})

var codePruned = explain(snag.Explanation{
	Code:     "pruned-field",
	Title:    "The server drops a field of the chart",
	Symptoms: []string{"Warning: unknown field", "error validating data: ValidationError"},
	Cause:    "The field is misspelt, at the wrong level, or newer than the server or the CRD.",
	Repair:   "None: change the chart, or update the CRD. It is a warning, except before Kubernetes 1.25, where Helm's own validation fails on it.",
})

// wrongResults compares what each accepted object would be with what the chart asks for.
func wrongResults(ctx context.Context, s *Scope) error {
	past, err := s.pastDocuments(ctx)
	if err != nil {
		return err
	}
	return each(ctx, s.changes(), func(ctx context.Context, c change) error {
		if c.After == nil || c.Predicted || s.Rehearser.SchemaChanges(s.Result, c) {
			return nil
		}
		suspects := s.suspectsOf(c, past[c.Ref.Key()])
		now := s.flawsOf(c, suspects, c.After)
		outcome := verdict{s, c, suspects, now}
		for _, mend := range []func(context.Context) error{outcome.keepForeignKeys, outcome.meetChart, outcome.dropStale, outcome.reportErased, outcome.reportPruned} {
			if err := mend(ctx); err != nil || s.withheld[c.Ref.Key()] {
				return err
			}
		}
		return nil
	})
}

// verdict holds the flaws of one object's rehearsed outcome.
type verdict struct {
	scope    *Scope
	change   change
	suspects []suspect
	flaws
}

// best returns the first variant that the test prefers to doing nothing, and the flaws that it leaves.
func (o verdict) best(ctx context.Context, variants []variant, better func(flaws) bool) (v variant, left flaws, found bool, err error) {
	v, found, err = o.scope.firstThat(ctx, o.change, variants, func(trial change) bool {
		if accepted(trial) {
			left = o.scope.flawsOf(o.change, o.suspects, trial.After)
		}
		return accepted(trial) && better(left) && (trial.ServerSide || !leavesDropped(o.change, trial))
	})
	return v, left, found, err
}

func (o verdict) meetChart(ctx context.Context) error {
	s, c := o.scope, o.change
	if len(o.unmet) == 0 || c.Live == nil || c.Replace {
		return nil
	}
	wanted, variants := o.unmet, s.untanglings(c)
	if !fields.BuiltIn(c.Ref.GVK()) {
		// What admission makes of a new object is no drift either.
		fresh, err := s.Rehearser.AsNew(ctx, c)
		if err != nil {
			return err
		}
		wanted = wholes(where(wanted, func(path fields.Path) bool { return fresh == nil || !path.Same(fresh, c.After) }))
		if !s.Consent.Allows(snag.Takeover, c.Ref) {
			if wanted, err = o.leaveToControllers(ctx, wanted); err != nil {
				return err
			}
		}
		variants = s.resendings(c, wanted)
	}
	if len(wanted) == 0 {
		return nil
	}
	v, left, found, err := o.best(ctx, variants, func(left flaws) bool {
		return len(left.unmet) < len(o.unmet) && len(left.stale) <= len(o.stale) && len(left.lost) <= len(o.lost) && !touchesTangle(c, left.unmet)
	})
	finding := snag.Finding{Code: codeDrift, Object: c.Ref}
	switch {
	case err != nil:
		return err
	case found:
		wanted = where(o.unmet, func(path fields.Path) bool { return !slices.ContainsFunc(left.unmet, path.Within) })
		finding.Repair = s.realise(c, v, "have the upgrade set what the chart says")
	case touchesTangle(c, o.unmet):
		finding.Status, finding.Remedy = snag.StatusWarning, "Remove the repeated list entries from the chart."
	case fields.BuiltIn(c.Ref.GVK()):
		return nil
	default:
		objection, err := s.Rehearser.CanCreate(ctx, c, c.Target)
		if err != nil || !objection.For(cluster.Invalid) {
			return err
		}
		finding.Status, finding.Remedy = snag.StatusWarning, "Correct the chart, whose value the server refuses: "+helmError(c, objection)
	}
	finding.Message = "Helm would report success and leave " + pathList(wanted) + " different from the chart."
	if controllers := s.controllers(c.Live, wanted); finding.Repair != nil && len(controllers) > 0 {
		finding.Repair.Risks = append(finding.Repair.Risks, list(controllers)+" may write its value again.")
	}
	finding.Fields = differences(c.After, c.Target, wanted)
	return s.add(ctx, finding)
}

// touchesTangle reports whether a whole entry of a list with repeated merge keys is among the paths.
func touchesTangle(c change, paths []fields.Path) bool {
	return len(paths) > 0 && slices.ContainsFunc(slices.Concat(fields.Tangled(c.Target), fields.Tangled(c.Base)), func(list fields.Path) bool {
		return slices.ContainsFunc(paths, func(path fields.Path) bool { return path.Within(list) && len(path) <= len(list)+1 })
	})
}

// leaveToControllers warns of the fields that a controller writes, and returns the others.
func (o verdict) leaveToControllers(ctx context.Context, paths []fields.Path) ([]fields.Path, error) {
	s, c := o.scope, o.change
	controlled := func(path fields.Path) bool { return len(s.controllers(c.Live, []fields.Path{path})) > 0 }
	theirs := where(paths, controlled)
	if len(theirs) == 0 {
		return paths, nil
	}
	return slices.DeleteFunc(paths, controlled), s.add(ctx, lacking(snag.Finding{
		Code: codeDrift, Object: c.Ref, Fields: differences(c.Live, c.Target, theirs),
		Message: fmt.Sprintf("The upgrade leaves %s as %s wrote it, and not as the chart says.", pathList(theirs), list(s.controllers(c.Live, theirs))),
	}, snag.Takeover.For(c.Ref), false))
}

// resendings returns the ways to make a two-way patch reach fields that did not change between the charts.
func (s *Scope) resendings(c change, paths []fields.Path) []variant {
	if !s.canRebase() {
		return []variant{s.editLive(c, unchanged(c), func(live object) {
			for _, path := range paths {
				path.Copy(c.Target, live)
			}
		})}
	}
	return []variant{unchanged(c).rebased(c, func(base object) {
		for _, path := range paths {
			path.Copy(c.Live, base)
		}
	})}
}

func (o verdict) dropStale(ctx context.Context) error {
	s, c := o.scope, o.change
	if slices.ContainsFunc(o.stale, func(p suspect) bool { return p.failed != nil && p.failed.Payload.Ours() }) {
		// A manifest rebuilt from live objects holds the server's defaults, which no removal gets rid of.
		fresh, err := s.Rehearser.AsNew(ctx, c)
		if err != nil {
			return err
		}
		charted := func(p suspect) bool { return fresh == nil || !p.survives(fresh) }
		o.suspects, o.stale = where(o.suspects, charted), where(o.stale, charted)
	}
	if len(o.stale) == 0 {
		return nil
	}
	var paths []fields.Path
	for _, p := range o.stale {
		paths = append(paths, p.path)
	}
	v, left, found, err := o.best(ctx, s.removals(c, paths), func(left flaws) bool {
		return len(left.stale) < len(o.stale) && len(left.unmet) <= len(o.unmet) && len(left.lost) <= len(o.lost)
	})
	if err != nil || !found {
		return err
	}
	finding := snag.Finding{Code: codeStaleField, Object: c.Ref, Repair: s.realise(c, v, "have the upgrade remove what the chart has dropped")}
	paths = nil
	for _, p := range o.stale {
		if slices.ContainsFunc(left.stale, func(other suspect) bool { return p.path.Within(other.path) }) {
			continue
		}
		if paths = append(paths, p.path); p.failed != nil {
			finding.Code = codeFailedLeftovers
		}
	}
	finding.Message = "An earlier revision set " + pathList(paths) + ", which the chart lacks and the upgrade would leave in place."
	finding.Fields = differences(c.Live, c.Target, paths)
	if controllers := where(s.controllers(c.Live, paths), func(manager string) bool { return manager != snag.Flux.FieldManager() }); len(controllers) > 0 {
		finding.Message += " It is also written by " + list(controllers) + "."
		finding = s.given(snag.Takeover, finding, false)
	}
	return s.add(ctx, finding)
}

var unknownField = regexp.MustCompile(`^unknown field "(.+)"$`)

func (o verdict) reportPruned(ctx context.Context) error {
	s, c := o.scope, o.change
	apis, err := s.Cluster.APIs()
	if err != nil {
		return err
	}
	var names []string
	for _, warning := range c.Warnings {
		if match := unknownField.FindStringSubmatch(warning); match != nil {
			names = append(names, match[1])
		}
	}
	// Older servers give no warning, and neither does one that was sent no patch.
	validatedByHelm := apis.Before(25)
	if len(names) == 0 && (validatedByHelm || !fields.BuiltIn(c.Ref.GVK())) {
		for _, path := range o.unmet {
			if !path.Has(c.After) && !path.Under("metadata") && path[len(path)-1].FieldName != nil && !touchesTangle(c, []fields.Path{path}) {
				names = append(names, path.String())
			}
		}
	}
	if len(names) == 0 {
		return nil
	}
	finding := snag.Finding{
		Code: codePruned, Status: snag.StatusWarning, Object: c.Ref, Remedy: "Correct the field in the chart, or update the CRD.",
		Message: fmt.Sprintf("The server does not know %s, and drops it (%s).", list(names), c.Source),
	}
	if validatedByHelm && !s.Flags.DisableOpenAPIValidation && s.Deployer != snag.ArgoCD {
		finding.Status, finding.HelmError = snag.StatusBlocked, "error validating data: ValidationError: unknown field"
	}
	return s.add(ctx, finding)
}
