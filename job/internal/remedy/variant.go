// Package remedy builds the repairs that several checks share.
package remedy

import (
	"cmp"
	"context"
	"slices"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/rehearsal"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// Variant is a candidate repair of one object: another baseline document, another live object, or both.
// A check lists variants from the gentlest up, and takes the first that a rehearsal shows to work.
type Variant struct {
	Base, Live fields.Object
	Risk       string
	// Restarts says that the workload rolls its pods as soon as Live is written.
	Restarts bool
}

// Unchanged returns the variant from which all others start.
func Unchanged(c *rehearsal.Change) Variant { return Variant{Base: c.Base, Live: c.Live} }

// Rebased edits a copy of the baseline document. Without one it starts from the chart's, as Helm does for an object
// that it adopts: a rollback to the baseline would empty an object whose document is not whole.
func (v Variant) Rebased(c *rehearsal.Change, edit func(base fields.Object)) Variant {
	v.Base = cmp.Or(v.Base, c.Target).DeepCopy()
	edit(v.Base)
	return v
}

// Edited edits a copy of the live object.
func (v Variant) Edited(edit func(live fields.Object)) Variant {
	v.Live = v.Live.DeepCopy()
	edit(v.Live)
	return v
}

// First rehearses the variants in turn, and returns the first whose outcome passes the test, or nil.
func First(
	ctx context.Context, p *diagnose.Pass, c *rehearsal.Change, variants []Variant,
	test func(trial *rehearsal.Change) bool,
) (*Variant, error) {
	for _, variant := range variants {
		steady, err := Steady(p, c, variant.Live)
		if err != nil {
			return nil, err
		}
		if !steady {
			continue
		}
		trial, err := p.Rehearser.Try(ctx, c, variant.Base, variant.Live)
		if err != nil {
			return nil, err
		}
		if !test(trial) {
			continue
		}
		if valid, err := isValid(ctx, p, c, variant.Live); err != nil || valid {
			return &variant, err
		}
	}
	return nil, nil
}

// isValid reports whether the server would store an edited object as it is, before the deployer has made it whole.
func isValid(ctx context.Context, p *diagnose.Pass, c *rehearsal.Change, edited fields.Object) (bool, error) {
	if !fields.DifferBeyondMetadata(c.Live, edited) {
		return true, nil
	}
	// The server can only be asked about a change to the content that it has stored.
	if _, planned := p.World.Planned(c.Ref.Key()); planned {
		stored, err := p.World.Stored(ctx, c.Ref)
		if err != nil || stored == nil || fields.DifferBeyondMetadata(stored, c.Live) {
			return true, err
		}
	}
	refusal, err := p.Rehearser.CanWrite(ctx, snag.Step{Op: snag.OpPatch, Object: c.Ref, Before: c.Live, After: edited})
	return !refusal.For(cluster.Invalid), err
}

// Steady reports whether an edited live object is free of values from the chart that the real upgrade would render
// otherwise, because they are random or depend on the exact Helm.
func Steady(p *diagnose.Pass, c *rehearsal.Change, edited fields.Object) (bool, error) {
	written := fields.Unmet(edited, c.Live)
	if len(written) == 0 {
		return true, nil
	}
	volatile, err := p.Rehearser.Volatile(c)
	if err != nil {
		return false, err
	}
	unknown, err := p.Rehearser.HelmDependent(c)
	if err != nil {
		return false, err
	}
	for _, random := range slices.Concat(volatile, unknown) {
		for _, path := range written {
			if path.Within(random) || random.Within(path) && !random.Same(c.Live, edited) {
				return false, nil
			}
		}
	}
	return true, nil
}

// NameTheHelm is the advice where a rendering depends on the deployer's exact Helm, and that is not known.
func NameTheHelm(p *diagnose.Pass) string {
	if p.Deployer.Render.ByCommand {
		return "Give --helm-version, or put that helm on PATH."
	}
	return "Give --helm-version, with the version of Helm that the deployer renders with."
}

// Repair turns the variant into a repair.
func (v Variant) Repair(p *diagnose.Pass, c *rehearsal.Change, summary string) *snag.Repair {
	made := snag.RepairBy(summary)
	live := v.AddTo(made, p, c)
	if len(fields.Differing(c.Live, live)) > 0 {
		made.Steps = append(made.Steps, snag.Step{Op: snag.OpPatch, Object: c.Ref, Before: c.Live, After: live})
	}
	if !fields.SameOwners(fields.OwnersOf(c.Live), fields.OwnersOf(live)) {
		made.Steps = append(made.Steps, snag.Step{Op: snag.OpOwn, Object: c.Ref, Before: c.Live, After: live})
	}
	return made
}

// AddTo adds the variant's risk and baseline to a repair, and returns the live object that is left to write.
// A deployer without records keeps its baseline on that object.
func (v Variant) AddTo(made *snag.Repair, p *diagnose.Pass, c *rehearsal.Change) fields.Object {
	if v.Risk != "" {
		made.Risks = append(made.Risks, v.Risk)
	}
	made.Restarts = made.Restarts || v.Restarts
	switch {
	case v.Base == c.Base:
	case p.Deployer.Tracker != nil:
		return p.Deployer.Tracker.WithBaseline(v.Live, v.Base)
	default:
		made.Baseline = append(made.Baseline, snag.BaselineEdit{Object: c.Ref, Doc: v.Base})
	}
	return v.Live
}
