package check

import (
	"context"
	"slices"

	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/rehearsal"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// variant is a candidate repair of one object: another baseline document, another live object, or both.
// A check lists variants from the gentlest up, and takes the first that a rehearsal shows to work.
type variant struct {
	base, live object
	risk       string
}

func unchanged(c change) variant { return variant{base: c.Base, live: c.Live} }

// rebased edits a copy of the baseline document. Without one it starts from the chart's, as Helm does for an object that
// it adopts: a rollback to the baseline would empty an object whose document is not whole.
func (v variant) rebased(c change, edit func(base object)) variant {
	if v.base == nil {
		v.base = c.Target
	}
	v.base = v.base.DeepCopy()
	edit(v.base)
	return v
}

// edited edits a copy of the live object.
func (v variant) edited(edit func(live object)) variant {
	v.live = v.live.DeepCopy()
	edit(v.live)
	return v
}

// removals returns the ways to have live fields gone after the upgrade. Bookkeeping comes first: it leaves the removal to Helm.
func (s *Scope) removals(c change, paths []fields.Path) []variant {
	if c.ServerSide {
		return []variant{unchanged(c).edited(func(live object) { fields.Give(live, s.manager(), wholes(paths)...) })}
	}
	direct := s.editLive(c, unchanged(c), func(live object) {
		for _, path := range paths {
			path.Remove(live)
		}
	})
	if !s.canRebase() {
		return []variant{direct}
	}
	// An old server answers the removal of a stringData key by setting it again, empty.
	dropStringData := func(base object) {
		for _, path := range wholes(paths) {
			if c.Ref.Is(snag.Secret) && path.Under("data") {
				fields.At("stringData", path.Last()).Remove(base)
			}
		}
	}
	if apis, err := s.Cluster.APIs(); err == nil && apis.Before(25) && c.Ref.Is(snag.Secret) {
		direct = direct.rebased(c, dropStringData)
	}
	return []variant{unchanged(c).rebased(c, func(base object) {
		for _, path := range wholes(paths) {
			path.Copy(c.Live, base)
		}
		dropStringData(base)
	}), direct}
}

// retentions returns the way to keep live fields that the chart stops setting, if there is one.
func (s *Scope) retentions(c change, paths []fields.Path) []variant {
	switch {
	case c.ServerSide:
		return []variant{unchanged(c).edited(func(live object) { fields.Share(live, snag.FieldManager, paths...) })}
	case c.Replace || !s.canRebase():
		return nil
	default:
		return []variant{unchanged(c).rebased(c, func(base object) {
			for _, path := range paths {
				path.Remove(base)
			}
		})}
	}
}

// untanglings returns the ways round the lists that a strategic patch gets wrong. Helm derives its deletions from the
// baseline alone, so the list is put right both there and in the live object.
func (s *Scope) untanglings(c change) []variant {
	lists := fields.Outermost(slices.Concat(fields.Tangled(c.Target), fields.Tangled(c.Base), fields.Tangled(c.Live)))
	lists = where(lists, func(list fields.Path) bool { return list[:len(list)-1].Has(c.Live) })
	if c.ServerSide || len(lists) == 0 {
		return nil
	}
	var variants []variant
	for _, keepLive := range []bool{true, false} {
		v := unchanged(c)
		if s.canRebase() {
			v = v.rebased(c, func(base object) {
				for _, list := range lists {
					list.Copy(c.Target, base)
				}
			})
			if keepLive {
				variants = append(variants, v)
			}
		}
		variants = append(variants, s.editLive(c, v, func(live object) {
			for _, list := range lists {
				wanted, foreign := list.Untangle(c.Target, c.Base, c.Live, keepLive)
				list.Set(live, slices.Concat([]any{}, wanted, foreign))
			}
		}))
	}
	return variants
}

// editLive changes the live object itself, and holds a workload still if that touches its pods.
func (s *Scope) editLive(c change, v variant, edit func(live object)) variant {
	v = v.edited(edit)
	v.risk = "The live object changes now, before Helm's hooks have run, because no bookkeeping makes Helm do it."
	if spec.Child("template").Same(c.Live, v.live) {
		return v
	}
	return s.hold(c, v)
}

// firstThat rehearses the variants in turn, and returns the first whose outcome the server accepts and the test likes.
func (s *Scope) firstThat(ctx context.Context, c change, variants []variant, test func(trial change) bool) (variant, bool, error) {
	for _, v := range variants {
		if steady, err := s.steady(c, v.live); err != nil {
			return variant{}, false, err
		} else if !steady {
			continue
		}
		trial, err := s.Rehearser.Try(ctx, c, v.base, v.live)
		if err != nil {
			return variant{}, false, err
		}
		if test(trial) {
			return v, true, nil
		}
	}
	return variant{}, false, nil
}

func accepted(trial change) bool { return trial.After != nil }

// steady reports whether an edited live object takes nothing from the chart that would be different in the real upgrade.
func (s *Scope) steady(c change, edited object) (bool, error) {
	written := fields.Unmet(edited, c.Live)
	if len(written) == 0 {
		return true, nil
	}
	volatile, err := s.Rehearser.Volatile(c)
	return !slices.ContainsFunc(volatile, func(random fields.Path) bool {
		return slices.ContainsFunc(written, func(path fields.Path) bool {
			return path.Within(random) || random.Within(path) && !random.Same(c.Live, edited)
		})
	}), err
}

// realise turns a variant into a repair.
func (s *Scope) realise(c change, v variant, summary string) *snag.Repair {
	repair := &snag.Repair{Summary: summary}
	if v.risk != "" {
		repair.Risks = []string{v.risk}
	}
	live := s.rebase(c, v, repair)
	if len(fields.Differing(c.Live, live)) > 0 {
		repair.Steps = append(repair.Steps, snag.Step{Op: snag.OpPatch, Object: c.Ref, Before: c.Live, After: live})
	}
	if !fields.SameOwners(fields.OwnersOf(c.Live), fields.OwnersOf(live)) {
		repair.Steps = append(repair.Steps, snag.Step{Op: snag.OpOwn, Object: c.Ref, Before: c.Live, After: live})
	}
	return repair
}

// rebase adds the variant's baseline to the repair, and returns its live object, where Argo CD keeps the baseline.
func (s *Scope) rebase(c change, v variant, repair *snag.Repair) object {
	switch {
	case v.base == c.Base:
	case s.Deployer == snag.ArgoCD:
		return rehearsal.WithLastApplied(v.live, v.base)
	default:
		repair.Baseline = append(repair.Baseline, snag.BaselineEdit{Object: c.Ref, Doc: v.base})
	}
	return v.live
}

// create returns the step that creates an object as the deployer would, so that the deployer finds it its own.
func (s *Scope) create(serverSide bool, obj object) snag.Step {
	step := snag.Step{Op: snag.OpCreate, Object: snag.RefOf(obj), After: obj, Manager: s.manager()}
	if serverSide {
		step.Op = snag.OpApply
	}
	step.Final = step.Object.HoldsData()
	return step
}

func wholes(paths []fields.Path) []fields.Path {
	whole := make([]fields.Path, len(paths))
	for at, path := range paths {
		whole[at] = path.Whole()
	}
	return fields.Outermost(whole)
}
