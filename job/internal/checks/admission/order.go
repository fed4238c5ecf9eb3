package admission

import (
	"context"
	"fmt"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/guards"
	"github.com/unsnag/unsnag/job/internal/pick"
	"github.com/unsnag/unsnag/job/internal/rehearsal"
	"github.com/unsnag/unsnag/job/internal/remedy"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/workload"
)

// WrongOrder finds the writes that are refused for a cause which the same upgrade removes too late.
var WrongOrder = &diagnose.Check{
	Name:  "wrong-order",
	Codes: []*snag.Explanation{codeWrongOrder},
	Phase: diagnose.Objects,
	// Those decide whether a dropped object is the release's to delete.
	After: []string{"foreign-prunes", "lift-keep", "field-conflicts"},
	Run:   wrongOrder,
}

var codeWrongOrder = &snag.Explanation{
	Code:  "wrong-order",
	Title: "The upgrade removes an obstacle too late",
	Symptoms: []string{
		"denied the request: host ... is already defined in ingress",
		"failed calling webhook",
		"exceeded quota",
		"provided port is already allocated",
	},
	Cause: "Helm writes by kind and name, and deletes last. So a renamed Ingress collides with the old one, a " +
		"renamed Service finds the quota full, or an object is refused by a webhook, policy, quota or limit that " +
		"the chart drops or relaxes.",
	Repair: "With --allow recreate, unsnag makes that one change first. It moves a host or port to its new " +
		"object, still leading to the old backends; a node port that moves to a live Service leads to that " +
		"Service's pods. It deletes or relaxes a rule as the chart does. Under a full quota, it replaces a " +
		"dropped Service, Ingress or unused ConfigMap with its successor.",
	Risk: "For a moment between two writes, no object has the address. A rule stays relaxed, and an old name " +
		"stays gone, even if Helm never runs.",
}

func wrongOrder(ctx context.Context, p *diagnose.Pass) error {
	for _, write := range p.Result.Timeline.Distinct() {
		if err := bringAhead(ctx, p, write); err != nil {
			return err
		}
	}
	return nil
}

// bringAhead looks for the later writes that would lift a refusal, and reports the first that a repair can make early.
// If there is no such repair, it still names the object that holds a contested address.
func bringAhead(ctx context.Context, p *diagnose.Pass, write *rehearsal.Write) error {
	if !p.Unexplained(write.Change) || overlooked(p, write) {
		return nil
	}
	reliefs, err := p.Rehearser.Reliefs(ctx, p.Rehearser.Before(p.Result, nil), write, write.Refusal)
	if err != nil {
		return err
	}
	late := pick.Where(reliefs, func(relief rehearsal.Relief) bool {
		return relief.By != nil && relief.By.Change != write.Change && !p.Result.Timeline.Precedes(relief.By, write)
	})
	for _, relief := range late {
		made, err := reorder(p, write, relief)
		if err != nil {
			return err
		}
		if made != nil {
			reportLate(p, write, relief, made)
			return nil // the next round shows whether that is enough
		}
	}
	for _, relief := range late {
		// A holder that a repair of this round has dealt with may be out of the way in the next.
		if relief.Certain && relief.Addresses != nil && !p.Withheld(relief.Ref.Key()) {
			reportLate(p, write, relief, nil)
			break
		}
	}
	return nil
}

// reorder returns the repair that brings a relief ahead of the refused write, or nil if none is known.
func reorder(p *diagnose.Pass, write *rehearsal.Write, relief rehearsal.Relief) (*snag.Repair, error) {
	movable := relief.By.Live != nil && relief.By.Hook == nil && !p.Withheld(relief.Ref.Key())
	switch {
	case !movable:
	case relief.Addresses != nil:
		return handOver(p, write.Change, relief)
	case relief.Certain && guards.Consults(relief.Ref):
		return ease(p, write, relief), nil
	case write.Refusal.From(cluster.ResourceQuota) && relief.By.Stage == rehearsal.Pruning:
		return makeRoom(p, write, relief.By.Live)
	}
	return nil, nil // the refusal is reported as it is
}

func reportLate(p *diagnose.Pass, write *rehearsal.Write, relief rehearsal.Relief, made *snag.Repair) {
	finding := diagnose.Refusal(codeWrongOrder, write.Change)
	finding.Message = fmt.Sprintf("It is refused because of %s, which Helm changes only afterwards.", relief.Ref)
	if relief.To == nil {
		finding.Message = fmt.Sprintf("It is refused because of %s, which Helm deletes only afterwards.", relief.Ref)
	}
	for _, address := range relief.Addresses {
		finding.Fields = append(finding.Fields, diagnose.Differences(nil, write.Target, address.Path)...)
	}
	finding.Repair = made
	if made == nil {
		finding.Remedy = fmt.Sprintf("Have %s give up the address in one upgrade, and take it in the next.", relief.Ref)
	} else {
		finding.Needs = diagnose.Consent{Grant: snag.Recreate, Objects: []snag.Ref{relief.Ref, write.Ref}}
	}
	p.Report(finding)
}

// ease returns the repair that makes, of the chart's change to a guard, the part that lets the refused write pass.
func ease(p *diagnose.Pass, refused *rehearsal.Write, relief rehearsal.Relief) *snag.Repair {
	guard := relief.By.Change
	made := snag.RepairBy("change " + guard.Ref.String() + " first, as the chart has it")
	made.Risks = []string{guard.Ref.String() + " admits more from now on, even if Helm never runs."}
	switch {
	case guard.Ref.Is(snag.PriorityClass):
		return moveDefault(p, refused.Change, guard)
	case relief.To == nil && guards.Configures(guard.Ref):
		made.Summary = "delete " + guard.Ref.String() + " first"
		made.Steps = []snag.Step{snag.Delete(guard.Ref, guard.Live)}
	case relief.To == nil:
		return nil
	default:
		made.Steps = remedy.PatchAhead(p, guard, func(live fields.Object) {
			takeEasing(live, relief.To, refused.Refusal.Subject)
		})
	}
	return made
}

// takeEasing copies to a live guard the part of the chart's that admission goes by. Of a webhook configuration that is
// the entry which has objected.
func takeEasing(live, charted fields.Object, webhook string) {
	switch ref := snag.RefOf(live); {
	case rehearsal.IsWebhookConfiguration(ref.Key()):
		// The server and its CA stay, since the pods that go with the new ones are yet to come.
		entry, found := guards.WebhookNamed(live, webhook).Path, live.DeepCopy()
		entry.Copy(charted, live)
		if entry.Has(live) {
			entry.Child("clientConfig").Copy(found, live)
		}
	case ref.Is(snag.Namespace):
		fields.Labels.Copy(charted, live)
	case ref.Is(snag.StorageClass):
		workload.Expandable.Copy(charted, live)
	default:
		fields.Spec.Copy(charted, live)
	}
}

// moveDefault makes another PriorityClass the default. The old one stays for the pods that name it.
func moveDefault(p *diagnose.Pass, heir, old *rehearsal.Change) *snag.Repair {
	isDefault := guards.GlobalDefault
	made := snag.RepairBy("make it the default in the place of " + old.Ref.String())
	made.Steps = remedy.PatchAhead(p, old, func(live fields.Object) { isDefault.Remove(live) })
	if heir.Live == nil {
		made.Steps = append(made.Steps, remedy.Create(p, heir.ServerSide, remedy.Ahead(heir.Target)))
	} else {
		marking := remedy.PatchAhead(p, heir, func(live fields.Object) { isDefault.Set(live, true) })
		made.Steps = append(made.Steps, marking...)
	}
	return made
}
