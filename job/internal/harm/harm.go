// Package harm has the last word on a plan. It knows no fault and no repair: it compares the cluster as it is with what
// the repairs and the deployer would leave, and with what the deployer alone would leave.
package harm

import (
	"context"
	"slices"

	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/rehearsal"
	"github.com/unsnag/unsnag/job/internal/remedy"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// Judge is the one check of the Harm phase.
var Judge = &diagnose.Check{
	Name:  "harm",
	Codes: []*snag.Explanation{CodeDataLoss, codeStillNeeded, codeOverwritten},
	Phase: diagnose.Harm,
	Run:   judge,
}

// loss is one thing that an operation takes away.
type loss struct {
	object snag.Ref
	// field is set if only a part of the object is lost.
	field fields.Path
	// cause is the object whose deletion or change brings the loss about. Consent for it covers the loss.
	cause           snag.Ref
	message, remedy string

	// keep is the dropped object that prevents the loss if it is kept, which needs no consent.
	keep *rehearsal.Prune
	// detach is the live object, if it can be saved by taking its owner references away.
	detach fields.Object
	// warning is the code for a loss that is easy to make good.
	warning *snag.Explanation
	// byRepair says that the deployer alone would not cause it.
	byRepair bool
	// unconsentable says that no flag lets it through.
	unconsentable bool
}

func (l loss) sameAs(other loss) bool {
	return l.object.Key() == other.object.Key() && l.field.String() == other.field.String()
}

// rules are all that can be lost, whoever causes it. The first to name an object has it.
var rules = []func(*future, context.Context) error{
	(*future).stillNeeded,
	(*future).deletedData,
	(*future).retentionPolicies,
	(*future).collectedData,
	(*future).abandonedClaims,
	(*future).unreachableValues,
	(*future).overwrittenValues,
	(*future).movedCredentials,
	(*future).blankedCAs,
}

// judge deals with losses in the gentlest way that works: it has a repair left out, else keeps an object, else blocks.
func judge(ctx context.Context, p *diagnose.Pass) error {
	losses, err := lossesOf(ctx, p)
	if err != nil {
		return err
	}
	if vetoRepairs(p, losses) || keepObjects(p, losses) {
		return nil // the plan changes, and is judged again
	}
	for _, lost := range losses {
		p.Report(lost.finding())
	}
	warnOfSpared(p)
	return nil
}

func lossesOf(ctx context.Context, p *diagnose.Pass) ([]loss, error) {
	planned, err := afterPlan(ctx, p)
	if err != nil {
		return nil, err
	}
	if err := planned.assess(ctx); err != nil || len(p.Planned) == 0 {
		return planned.losses, err
	}
	alone, err := afterDeployerAlone(ctx, p, planned)
	if err != nil {
		return nil, err
	}
	if len(planned.losses) > 0 {
		if err := alone.assess(ctx); err != nil {
			return nil, err
		}
	}
	for at, lost := range planned.losses {
		planned.losses[at].byRepair = !slices.ContainsFunc(alone.losses, lost.sameAs)
	}
	err = planned.assessRepairs(ctx, alone)
	return planned.losses, err
}

// vetoRepairs has the plan made again without the optional repairs that cause a loss. It reports whether there were
// any.
func vetoRepairs(p *diagnose.Pass, losses []loss) (vetoed bool) {
	for _, lost := range losses {
		// A repair lets the deployer delete what holds data only if the user has consented to that loss.
		consented := lost.cause.HoldsData() && lost.keep == nil
		if lost.byRepair && !consented && p.Veto(lost.cause, lost.describe()) {
			vetoed = true
		}
	}
	return vetoed
}

const staysForEver = "No later upgrade deletes it. Delete it yourself once nothing needs it."

// keepObjects keeps from pruning what is still needed. It reports whether it has planned a repair.
func keepObjects(p *diagnose.Pass, losses []loss) bool {
	before := len(p.Planned)
	for _, lost := range losses {
		if lost.detach != nil {
			orphan := snag.Patch(lost.detach, func(after fields.Object) { after.SetOwnerReferences(nil) })
			made := snag.RepairBy("remove its owner references", orphan)
			made.Protects, made.Risks = true, []string{staysForEver}
			p.Report(diagnose.Finding{Code: codeStillNeeded, Object: lost.object, Message: lost.message, Repair: made})
		}
		if lost.keep == nil || p.Withheld(lost.keep.Ref.Key()) {
			continue
		}
		made := remedy.Keep(p, lost.keep.Live)
		made.Protects, made.Risks = true, []string{staysForEver}
		message := lost.message
		if lost.object != lost.keep.Ref {
			message = lost.describe()
		}
		p.Report(diagnose.Finding{Code: codeStillNeeded, Object: lost.keep.Ref, Message: message, Repair: made})
	}
	return len(p.Planned) > before
}

// warnOfSpared tells of the objects that a rebuilt baseline leaves out, which no other finding names.
func warnOfSpared(p *diagnose.Pass) {
	for _, veto := range p.Vetoes {
		if veto.Silent {
			p.Report(diagnose.Finding{
				Code: codeStillNeeded, Object: veto.Object, Optional: true,
				Message: "It stays out of the rebuilt baseline, so that the upgrade takes nothing from it. " +
					veto.Reason,
			})
		}
	}
}

// describe gives the message for a finding about the loss's cause.
func (l loss) describe() string {
	if l.object == l.cause {
		return l.message
	}
	return l.object.String() + ": " + l.message
}

func (l loss) finding() diagnose.Finding {
	finding := diagnose.Finding{Code: CodeDataLoss, Object: l.object, Message: l.message, Remedy: l.remedy}
	if l.field != nil {
		finding.Fields = []snag.FieldChange{{Path: l.field.String()}}
	}
	switch {
	case l.warning != nil:
		finding.Code, finding.Optional = l.warning, true
	case l.unconsentable:
		finding.Unskippable = true
	default:
		finding.Needs = diagnose.Consent{Grant: snag.DataLoss, Objects: []snag.Ref{l.object, l.cause}}
	}
	return finding
}
