package merge

import (
	"slices"

	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/owners"
	"github.com/unsnag/unsnag/job/internal/pin"
	"github.com/unsnag/unsnag/job/internal/record"
	"github.com/unsnag/unsnag/job/internal/rehearsal"
	"github.com/unsnag/unsnag/job/internal/remedy"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/workload"
)

// suspect is a field that an earlier chart set, that this one does not, and that the deployer may not remove.
type suspect struct {
	path fields.Path
	// from is the document that set it.
	from fields.Object
	// failed is the failed revision that it comes from, if it does.
	failed *record.Record
}

// survives reports whether any of what the earlier document set is still in the object.
func (s suspect) survives(after fields.Object) bool {
	return slices.ContainsFunc(s.path.Units(s.from), func(unit fields.Path) bool {
		if !unit.Has(after) {
			return false
		}
		// Old servers answer the removal of a stringData key by emptying it.
		secretKey := after.GetKind() == snag.Secret.Kind && unit.Under("data") && len(unit) == 2
		if secretKey && unit.Text(after) == "" {
			return true
		}
		probe := fields.Stub(after)
		unit.Copy(s.from, probe)
		return len(fields.Unmet(probe, after)) == 0
	})
}

// suspectsOf returns the fields that earlier charts set and this one drops, where the deployer's own removal cannot
// be relied on.
func suspectsOf(p *diagnose.Pass, c *rehearsal.Change, past []pastDocument) []suspect {
	if c.Live == nil || c.Replace {
		return nil
	}
	sources := append(slices.Clone(past), pastDocument{doc: c.Base}, pastDocument{doc: remedy.LeftOfHold(c.Live)})
	if !p.Deployer.KeepsRecords() {
		// The deployer may have taken the object over from Helm, of whose fields it knows nothing.
		if helms := fields.OwnersOf(c.Live).Where(record.ByHelm); len(helms) > 0 {
			sources = append(sources, pastDocument{doc: helms.Extract(c.Live)})
		}
	}
	var suspects []suspect
	for _, earlier := range sources {
		for _, field := range droppedFrom(p, c, earlier.doc) {
			if earlier.revision != nil && !earlier.revision.Payload.Succeeded() {
				field.failed = earlier.revision
			}
			// Several revisions may have set it, and only one of them to the value that it has.
			covers := func(known suspect) bool {
				return field.path.Within(known.path) && (known.survives(c.Live) || !field.survives(c.Live))
			}
			if !slices.ContainsFunc(suspects, covers) {
				suspects = append(suspects, field)
			}
		}
	}
	return suspects
}

func droppedFrom(p *diagnose.Pass, c *rehearsal.Change, doc fields.Object) []suspect {
	dropped := fields.Absent(doc, c.Target)
	if pod := workload.PodSpec(c.Ref); pod != nil {
		account := pod.Child("serviceAccountName")
		if emptied := account.Has(c.Target) && account.Text(c.Target) == ""; emptied && account.Text(doc) != "" {
			dropped = append(dropped, account)
		}
	}
	var suspects []suspect
	for _, path := range dropped {
		if path.Has(c.Live) && !deliberatelyKept(c, path) {
			suspects = append(suspects, suspectsAt(p, c, doc, path)...)
		}
	}
	return suspects
}

// suspectsAt returns what may stay of one field that the document set.
func suspectsAt(p *diagnose.Pass, c *rehearsal.Change, doc fields.Object, path fields.Path) []suspect {
	from := fields.Content(doc)
	if twin := accountTwin(c.Ref, path); twin != nil {
		if twin.Has(c.Target) {
			return nil
		}
		from = from.DeepCopy()
		twin.Set(from, path.Text(doc))
		return []suspect{{path: twin, from: from}, {path: path, from: from}}
	}
	wasStringData := path.Under("data") && !path.Has(doc)
	if wasStringData {
		return []suspect{{path: path, from: from}}
	}
	if c.ServerSide && appliedAlone(p, c.Live, path) {
		return nil
	}
	if !c.ServerSide && doc == c.Base && path.Has(c.Base) {
		return nil // the patch removes it
	}
	addedTo := len(owners.Strangers(c.Live, p.Deployer.Manager).Holding(path.Whole())) > 0 && !path.Same(from, c.Live)
	if !addedTo {
		return []suspect{{path: path, from: from}}
	}
	var suspects []suspect
	for _, unit := range path.Units(from) {
		suspects = append(suspects, suspect{path: unit, from: from})
	}
	return suspects
}

// accountTwin returns the other name of a pod's account, or nil for any other field. The server fills in either from
// the other.
func accountTwin(ref snag.Ref, path fields.Path) fields.Path {
	pod := workload.PodSpec(ref)
	if !path.Within(pod) || len(path) != len(pod)+1 {
		return nil
	}
	switch path.Last() {
	case "serviceAccountName":
		return pod.Child("serviceAccount")
	case "serviceAccount":
		return pod.Child("serviceAccountName")
	default:
		return nil
	}
}

// appliedAlone reports whether the field is in the deployer's Apply entry and in no other, so that an apply without
// it removes it.
func appliedAlone(p *diagnose.Pass, live fields.Object, path fields.Path) bool {
	holders := fields.OwnersOf(live).Where(func(owner fields.Owner) bool { return owner.Covers(path) })
	return len(holders) == 1 && holders[0].Applies(p.Deployer.Manager)
}

// deliberatelyKept reports whether a dropped field is one that another check, or the server, has reason to keep.
func deliberatelyKept(c *rehearsal.Change, path fields.Path) bool {
	kept := append(pin.Assigned(c.Target, c.Live), workload.Replicas,
		record.ResourcePolicy, record.Origin, record.ManagedBy, record.ReleaseName, record.ReleaseNamespace)
	return slices.ContainsFunc(kept, path.Within) || path.Last() == "nodePort"
}
