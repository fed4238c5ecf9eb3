package values

import (
	"context"
	"slices"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/rehearsal"
	"github.com/unsnag/unsnag/job/internal/remedy"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// UnknownHelm withdraws the refusals that the deployer may never meet, as its Helm may render the object otherwise.
// It must come before the checks that would repair or block them.
var UnknownHelm = &diagnose.Check{
	Name:    "unknown-helm",
	Codes:   []*snag.Explanation{diagnose.CodeUnverified},
	Phase:   diagnose.Objects,
	Refused: unknownHelm,
	Hook:    unknownHelm,
}

// HelmInDoubt tells that the rehearsed objects may not be those of the deployer's Helm.
var HelmInDoubt = &diagnose.Check{
	Name:  "helm-in-doubt",
	Codes: []*snag.Explanation{diagnose.CodeUnverified},
	Phase: diagnose.Verdict,
	Run:   helmInDoubt,
}

func unknownHelm(ctx context.Context, p *diagnose.Pass, c *rehearsal.Change) error {
	// Any other refusal would meet the object whatever is in it.
	if !c.Refusal.For(cluster.Invalid, cluster.Schema, cluster.Denied, cluster.FieldConflict, cluster.Unpatchable) {
		return nil
	}
	others, err := p.Rehearser.OtherTargets(c)
	if err != nil {
		return err
	}
	for _, other := range others {
		passes, err := mayPass(ctx, p, c, other)
		if err != nil {
			return err
		}
		if passes {
			finding := diagnose.Unverified(c.Ref, "The server refuses it as unsnag renders it. But "+subject(other)+
				" depends on the exact version of Helm, which is not known, and with another it would pass.")
			finding.Explains, finding.Remedy = c.Refusal, remedy.NameTheHelm(p)
			p.Report(finding)
			return nil
		}
	}
	return nil
}

func subject(other rehearsal.OtherTarget) string {
	if other.Target == nil {
		return "whether the chart has it"
	}
	return snag.Names(other.Fields)
}

// mayPass tries the object as the other Helm renders it. A field that shows the version can have any value,
// so it also tries the live one, which the deployer's Helm has probably made.
func mayPass(ctx context.Context, p *diagnose.Pass, c *rehearsal.Change, other rehearsal.OtherTarget) (bool, error) {
	if other.Target == nil {
		return true, nil
	}
	base, live := c.Base, c.Live
	if c.Hook != nil {
		base, live = nil, nil // a hook is created anew
	}
	sources := []fields.Object{other.Target}
	if live != nil && p.Result.MayShowHelmVersion {
		sources = append(sources, live)
	}
	for _, source := range sources {
		candidate := *c
		candidate.Target = withFieldsOf(source, c.Target, other.Fields)
		trial, err := p.Rehearser.Try(ctx, &candidate, base, live)
		if err != nil || trial.Refusal == nil {
			return err == nil, err
		}
	}
	return false, nil
}

func withFieldsOf(source, target fields.Object, paths []fields.Path) fields.Object {
	edited := target.DeepCopy()
	if snag.RefOf(target).Is(snag.Secret) { // the paths name its stringData as data
		fields.At("data").Copy(fields.Content(target), edited)
		fields.At("stringData").Remove(edited)
	}
	for _, path := range slices.Backward(paths) {
		path.Copy(fields.Content(source), edited)
	}
	return edited
}

func helmInDoubt(_ context.Context, p *diagnose.Pass) error {
	if !p.Result.HelmInDoubt {
		return nil
	}
	differing, fails, err := p.Rehearser.UnderOtherHelms(p.Result)
	message := "The exact version of Helm is not known"
	switch {
	case fails:
		message += ", and the chart renders with only some."
	case len(differing) > 0:
		message += ", and it decides what is in " + snag.Names(differing) + "."
	default:
		return err
	}
	finding := diagnose.Unverified(snag.Ref{}, message)
	finding.Remedy = remedy.NameTheHelm(p)
	p.Report(finding)
	return nil
}
