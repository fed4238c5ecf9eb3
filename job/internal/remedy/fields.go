package remedy

import (
	"slices"

	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/pick"
	"github.com/unsnag/unsnag/job/internal/rehearsal"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/workload"
)

// Removals returns the ways to have live fields gone after the upgrade. The first changes only the baseline or the
// managed fields, and so leaves the removal to the deployer.
func Removals(p *diagnose.Pass, c *rehearsal.Change, paths []fields.Path) []Variant {
	wholes := fields.Wholes(paths)
	if c.ServerSide {
		give := func(live fields.Object) { fields.Give(live, p.Deployer.Manager, wholes...) }
		return []Variant{Unchanged(c).Edited(give)}
	}
	direct := editLive(p, c, Unchanged(c), func(live fields.Object) {
		removeAll(paths, live)
		replaceHandlers(paths, c.Target, live)
	})
	if !CanRebase(p) {
		return []Variant{direct}
	}
	// An old server answers the removal of a stringData key by setting it again, empty.
	dropStringData := func(base fields.Object) {
		for _, path := range wholes {
			if c.Ref.Is(snag.Secret) && path.Under("data") {
				fields.At("stringData", path.Last()).Remove(base)
			}
		}
	}
	if p.World.Before(25) && c.Ref.Is(snag.Secret) {
		direct = direct.Rebased(c, dropStringData)
	}
	byBaseline := Unchanged(c).Rebased(c, func(base fields.Object) {
		copyAll(wholes, c.Live, base)
		dropStringData(base)
	})
	return []Variant{byBaseline, direct}
}

// Retentions returns the way to keep live fields that the chart stops setting, if there is one.
func Retentions(p *diagnose.Pass, c *rehearsal.Change, paths ...fields.Path) []Variant {
	if c.ServerSide {
		share := func(live fields.Object) { fields.Share(live, snag.FieldManager, paths...) }
		return []Variant{Unchanged(c).Edited(share)}
	}
	if c.Replace || !CanRebase(p) {
		return nil
	}
	return []Variant{Unchanged(c).Rebased(c, func(base fields.Object) { removeAll(paths, base) })}
}

// Resendings returns the way to make a two-way patch reach fields that did not change between the charts.
func Resendings(p *diagnose.Pass, c *rehearsal.Change, paths []fields.Path) []Variant {
	if CanRebase(p) {
		return []Variant{Unchanged(c).Rebased(c, func(base fields.Object) { copyAll(paths, c.Live, base) })}
	}
	return []Variant{editLive(p, c, Unchanged(c), func(live fields.Object) { copyAll(paths, c.Target, live) })}
}

// Untanglings returns the ways round the lists that a strategic patch gets wrong. Helm derives its deletions from the
// baseline alone, so the list is put right both there and in the live object.
func Untanglings(p *diagnose.Pass, c *rehearsal.Change) []Variant {
	lists := fields.Outermost(slices.Concat(fields.Tangled(c.Target), fields.Tangled(c.Base), fields.Tangled(c.Live)))
	lists = pick.Where(lists, func(list fields.Path) bool { return list[:len(list)-1].Has(c.Live) })
	if c.ServerSide || len(lists) == 0 {
		return nil
	}
	var variants []Variant
	start := Unchanged(c)
	if CanRebase(p) {
		start = start.Rebased(c, func(base fields.Object) { copyAll(lists, c.Target, base) })
		variants = append(variants, start)
	}
	for _, keepLive := range []bool{true, false} {
		variants = append(variants, editLive(p, c, start, func(live fields.Object) {
			for _, list := range lists {
				wanted, foreign := list.Untangle(c.Target, c.Base, c.Live, keepLive)
				list.Set(live, slices.Concat([]any{}, wanted, foreign))
			}
		}))
	}
	return variants
}

// editLive changes the live object itself, and holds a workload still if that touches its pods.
func editLive(p *diagnose.Pass, c *rehearsal.Change, v Variant, edit func(live fields.Object)) Variant {
	v = v.Edited(edit)
	v.Risk = "The live object changes now, before Helm's hooks have run, because no bookkeeping makes Helm do it."
	if workload.PodTemplate.Same(c.Live, v.Live) {
		return v
	}
	return Hold(p, c, v)
}

// replaceHandlers gives a probe or a lifecycle hook the chart's handler in the place of a removed one, since the server
// takes neither without.
func replaceHandlers(removed []fields.Path, chart, live fields.Object) {
	handlers := []string{"exec", "httpGet", "tcpSocket", "grpc", "sleep"}
	holders := []string{"livenessProbe", "readinessProbe", "startupProbe", "postStart", "preStop"}
	for _, path := range removed {
		holder := path[:len(path)-1]
		if !slices.Contains(handlers, path.Last()) || !slices.Contains(holders, holder.Last()) {
			continue
		}
		for _, name := range handlers {
			holder.Child(name).Copy(chart, live)
		}
	}
}

func copyAll(paths []fields.Path, from, to fields.Object) {
	for _, path := range paths {
		path.Copy(from, to)
	}
}

func removeAll(paths []fields.Path, obj fields.Object) {
	for _, path := range paths {
		path.Remove(obj)
	}
}
