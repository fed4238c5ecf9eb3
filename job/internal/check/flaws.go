package check

import (
	"slices"

	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/pin"
	"github.com/unsnag/unsnag/job/internal/record"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// suspect is a field that an earlier chart set, that this one does not, and that Helm may not remove.
type suspect struct {
	path fields.Path
	// from is the document that set it.
	from object
	// failed is the failed revision that it comes from, if it does.
	failed *record.Record
}

// survives reports whether any of what the earlier document set is still in the object.
func (p suspect) survives(after object) bool {
	return slices.ContainsFunc(p.path.Units(p.from), func(unit fields.Path) bool {
		probe := fields.Stub(after)
		unit.Copy(p.from, probe)
		// Old servers answer the removal of a stringData key by emptying it.
		return unit.Has(after) && (len(fields.Unmet(probe, after)) == 0 || unit.Under("data") && len(unit) == 2 && unit.Text(after) == "" && after.GetKind() == snag.Secret.Kind)
	})
}

// flaws are the ways in which the outcome of an upgrade may differ from the chart. Defaults and admission show up
// here too: a flaw is a fault only if some repair makes it go away.
type flaws struct {
	// unmet is what the chart says and the object would not.
	unmet []fields.Path
	// stale is what an earlier chart said and the object would keep.
	stale []suspect
	// lost is what others wrote and the object would lose.
	lost []fields.Path
}

// flawsOf compares an outcome with the chart. It takes the live object from c, so that all trials are measured alike.
func (s *Scope) flawsOf(c change, suspects []suspect, after object) flaws {
	found := flaws{stale: where(suspects, func(p suspect) bool { return p.survives(after) })}
	if c.ServerSide {
		return found // an apply sets all that it names, and removes only what is Helm's
	}
	found.unmet = fields.Unmet(c.Target, after)
	if after == c.Live || c.Live == nil {
		return found
	}
	var strangers fields.Owners
	for at, path := range fields.Absent(c.Live, after) {
		if at == 0 {
			strangers = s.strangers(c.Live)
		}
		for _, unit := range path.Units(c.Live) {
			charted := unit.Has(fields.Content(c.Base)) || slices.ContainsFunc(suspects, func(p suspect) bool { return unit.Within(p.path) && unit.Has(p.from) })
			if !charted && len(strangers.Holding(unit.Whole())) > 0 {
				found.lost = append(found.lost, unit)
			}
		}
	}
	return found
}

// strangers returns the owners of an object's fields other than its deployers.
func (s *Scope) strangers(live object) fields.Owners {
	return fields.OwnersOf(live).Where(func(owner fields.Owner) bool {
		return owner.Manager != s.manager() && !byHelm(owner) && owner.Manager != snag.FieldManager
	})
}

// suspectsOf returns the fields that earlier charts set and this one drops, where Helm's own removal cannot be relied on.
func (s *Scope) suspectsOf(c change, past []pastDocument) []suspect {
	if c.Live == nil || c.Replace {
		return nil
	}
	sources := append(slices.Clone(past), pastDocument{doc: c.Base}, pastDocument{doc: leftOfHold(c.Live)})
	if s.Deployer == snag.ArgoCD {
		sources = append(sources, pastDocument{doc: leftByHelm(c.Live)})
	}
	var suspects []suspect
	for _, source := range sources {
		for _, p := range s.droppedFrom(c, source.doc) {
			if source.revision != nil && !source.revision.Payload.Succeeded() {
				p.failed = source.revision
			}
			if !slices.ContainsFunc(suspects, func(known suspect) bool { return p.path.Within(known.path) }) {
				suspects = append(suspects, p)
			}
		}
	}
	return suspects
}

func (s *Scope) droppedFrom(c change, doc object) []suspect {
	var suspects []suspect
	dropped := fields.Absent(doc, c.Target)
	if pod := podSpecPath(c.Ref); pod != nil {
		if account := pod.Child("serviceAccountName"); account.Has(c.Target) && account.Text(c.Target) == "" && account.Text(doc) != "" {
			dropped = append(dropped, account)
		}
	}
	for _, path := range dropped {
		if !path.Has(c.Live) || deliberatelyKept(c, path) {
			continue
		}
		from := fields.Content(doc)
		switch {
		case accountTwins[path.Last()] != "" && path.Within(podSpecPath(c.Ref)) && len(path) == len(podSpecPath(c.Ref))+1:
			twin := path[:len(path)-1].Child(accountTwins[path.Last()])
			from = from.DeepCopy()
			twin.Set(from, path.Text(doc))
			if !twin.Has(c.Target) {
				suspects = append(suspects, suspect{path: twin, from: from}, suspect{path: path, from: from})
			}
		case path.Under("data") && !path.Has(doc): // it was in stringData
			suspects = append(suspects, suspect{path: path, from: from})
		case c.ServerSide && s.appliedAlone(c.Live, path):
		case !c.ServerSide && path.Has(c.Base) && doc == c.Base:
		case len(s.strangers(c.Live).Holding(path.Whole())) > 0 && !path.Same(from, c.Live): // they have added to it
			for _, unit := range path.Units(from) {
				suspects = append(suspects, suspect{path: unit, from: from})
			}
		default:
			suspects = append(suspects, suspect{path: path, from: from})
		}
	}
	return suspects
}

// accountTwins are the two names of a pod's account. The server fills in either from the other.
var accountTwins = map[string]string{"serviceAccountName": "serviceAccount", "serviceAccount": "serviceAccountName"}

// appliedAlone reports whether the field is in the deployer's Apply entry and in no other, so that an apply without it removes it.
func (s *Scope) appliedAlone(live object, path fields.Path) bool {
	holders := fields.OwnersOf(live).Where(func(owner fields.Owner) bool { return owner.Covers(path) })
	return len(holders) == 1 && holders[0].Applies(s.manager())
}

// deliberatelyKept reports whether a dropped field is one that another check, or the server, has reason to keep.
func deliberatelyKept(c change, path fields.Path) bool {
	kept := append(pin.Assigned(c.Target, c.Live), replicas, record.ResourcePolicy, mark, record.ManagedBy, record.ReleaseName, record.ReleaseNamespace)
	return slices.ContainsFunc(kept, path.Within) || path.Last() == "nodePort"
}

// leftByHelm returns what Helm wrote on an object that Argo CD has taken over, or nil.
func leftByHelm(live object) object {
	if owners := fields.OwnersOf(live).Where(byHelm); len(owners) > 0 {
		return owners.Extract(live)
	}
	return nil
}
