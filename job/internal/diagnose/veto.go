package diagnose

import (
	"github.com/unsnag/unsnag/job/internal/pick"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// Veto forbids the repairs that only tidy up an object, because they would cause a loss.
type Veto struct {
	Object snag.Ref
	// Reason is a sentence that names the loss.
	Reason string
	// Silent says that a check has heeded the veto by itself, so that no finding tells of it.
	Silent bool
}

// Veto has the whole plan made again under a new veto. It reports false if the object is under one already.
func (p *Pass) Veto(ref snag.Ref, reason string) bool {
	if p.vetoOn(ref.Key()) != nil {
		return false
	}
	p.Vetoes = append(p.Vetoes, &Veto{Object: ref, Reason: reason})
	return true
}

// Spares reports whether a repair that covers many objects must leave this one out.
func (p *Pass) Spares(key snag.Key) bool {
	veto := p.vetoOn(key)
	if veto != nil {
		veto.Silent = true
	}
	return veto != nil
}

func (f *Facts) vetoOn(key snag.Key) *Veto {
	return pick.First(f.Vetoes, func(veto *Veto) bool { return veto.Object.Key() == key })
}

// heedVetoes takes the repair from a finding if the upgrade passes without it, and it touches a vetoed object.
func (d *Driver) heedVetoes(found Finding) Finding {
	if found.Repair == nil || !found.Optional {
		return found
	}
	for _, ref := range found.Repair.Objects() {
		if veto := d.facts.vetoOn(ref.Key()); veto != nil {
			found.Repair, found.Needs = nil, Consent{}
			found.Message += " unsnag leaves that as it is. " + veto.Reason
			found.Remedy = "Tidy it up yourself if nothing needs it."
			break
		}
	}
	return found
}
