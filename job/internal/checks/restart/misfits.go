package restart

import (
	"context"
	"fmt"
	"slices"

	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/pick"
	"github.com/unsnag/unsnag/job/internal/rehearsal"
	"github.com/unsnag/unsnag/job/internal/remedy"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/workload"
)

// Misfits finds the pods that a recreated StatefulSet has adopted, and that lack what only a new pod can get.
var Misfits = &diagnose.Check{
	Name:   "misfit-pods",
	Codes:  []*snag.Explanation{codeNeedsRestart},
	Phase:  diagnose.Objects,
	After:  []string{"refused-changes"},
	Change: misfits,
}

var codeNeedsRestart = &snag.Explanation{
	Code:  "needs-restart",
	Title: "A recreated StatefulSet needs new pods",
	Symptoms: []string{
		"pod updates may not change fields",
		"No error: the rollout never starts, and a lost pod is not replaced.",
		"No error: the pods have no DNS names under the new Service.",
	},
	Cause: "A running pod cannot get the volume of a new claim template, and the controller stops at the first " +
		"pod that lacks it. Nor can a pod change its serviceName, which matters if the upgrade does not replace " +
		"it.",
	Repair: "With --allow restart, which `all` does not include, unsnag evicts the pods one at a time and waits " +
		"until each is ready again, on the old code. It stops if one does not come back. Without that consent, a " +
		"new claim template blocks and a new serviceName warns.",
	Risk: "Each pod restarts, so a StatefulSet of one pod is down meanwhile.",
}

func misfits(ctx context.Context, p *diagnose.Pass, c *rehearsal.Change) error {
	if !c.Ref.Is(snag.StatefulSet) || c.Live == nil || !c.Accepted() {
		return nil
	}
	if !mayBeRecreated(p, c) {
		return nil
	}
	pods, err := podsOf(ctx, p, c)
	if err != nil {
		return err
	}
	finding := diagnose.Finding{Code: codeNeedsRestart, Object: c.Ref, Needs: diagnose.Consent{Grant: snag.Restart}}
	unfit := pick.Where(pods, func(pod fields.Object) bool { return len(missingVolumes(c.Live, pod)) > 0 })
	if len(unfit) > 0 {
		finding.Message = fmt.Sprintf("Its pods %s lack the volume of the claim template %s. Until they are replaced, "+
			"its controller would roll nothing out, and replace no pod that is lost.",
			namesOf(unfit), snag.List(missingVolumes(c.Live, unfit[0])))
	} else if unfit = misnamed(c, pods); len(unfit) > 0 {
		service := workload.ServiceName.Text(c.Live)
		finding.Optional = true
		finding.Message = fmt.Sprintf("The upgrade does not replace its pods %s, which therefore get no DNS names "+
			"under the Service %s.", namesOf(unfit), service)
		finding.Remedy = "Or restart them after the upgrade, with `kubectl rollout restart`."
	} else {
		return nil
	}
	behind, err := heldBack(ctx, p, c, unfit)
	if len(behind) > 0 {
		finding.Needs = diagnose.Consent{}
		finding.Remedy = fmt.Sprintf("Its update strategy keeps %s on an earlier template, which a restart would end. "+
			"Finish that rollout first.", namesOf(behind))
	} else if err == nil {
		err = planRestart(ctx, p, &finding, pods, unfit)
	}
	if err != nil {
		return err
	}
	moves := func(pod fields.Object) bool { return hasOtherService(c.Live, pod) }
	if finding.Repair != nil && slices.ContainsFunc(unfit, moves) {
		finding.Repair.Risks = append(finding.Repair.Risks,
			"A restarted pod has its DNS name only under the new Service, which the upgrade may have yet to create.")
	}
	p.Report(finding)
	return nil
}

// mayBeRecreated reports whether this run or an earlier one may have recreated the StatefulSet, so that a healthy
// release need not have its pods listed. Where records may be edited, a recreate leaves a revision of unsnag's.
func mayBeRecreated(p *diagnose.Pass, c *rehearsal.Change) bool {
	if c.Live.GetUID() == "" {
		return true
	}
	if len(workload.ClaimTemplates.Items(c.Live)) == 0 && changesTemplate(c) {
		return false
	}
	baseline := p.History.Baseline()
	recorded := p.Deployer.EditableRecords() && baseline != nil
	return !recorded || baseline.Payload.Ours() || rollingOut(c.Live)
}

func missingVolumes(set, pod fields.Object) (names []string) {
	volumes := fields.Spec.Child("volumes").Items(pod)
	for _, template := range workload.ClaimTemplates.Items(set) {
		claim := template.GetName() + "-" + pod.GetName()
		mounts := func(volume fields.Object) bool {
			named := fields.At("name").Text(volume) == template.GetName()
			return named && fields.At("persistentVolumeClaim", "claimName").Text(volume) == claim
		}
		if !slices.ContainsFunc(volumes, mounts) {
			names = append(names, template.GetName())
		}
	}
	return names
}

func hasOtherService(set, pod fields.Object) bool {
	return fields.Spec.Child("subdomain").Text(pod) != workload.ServiceName.Text(set)
}

// misnamed returns the pods that have their DNS names under another Service, and that the upgrade leaves as they are.
func misnamed(c *rehearsal.Change, pods []fields.Object) []fields.Object {
	replaced := changesTemplate(c) && !workload.KeepsOldPods(c.Target)
	if replaced || workload.ServiceName.Text(c.Live) == "" {
		return nil
	}
	return pick.Where(pods, func(pod fields.Object) bool { return hasOtherService(c.Live, pod) })
}

// heldBack returns the pods that would come back on other code than they run, because somebody keeps them from rolling.
func heldBack(
	ctx context.Context, p *diagnose.Pass, c *rehearsal.Change, pods []fields.Object,
) ([]fields.Object, error) {
	stored, err := p.World.Stored(ctx, c.Ref)
	if err != nil || !workload.KeepsOldPods(stored) || remedy.LeftOfHold(stored) != nil {
		return nil, err
	}
	return pick.Where(pods, func(pod fields.Object) bool { return !isUpdated(stored, pod) }), nil
}

// planRestart gives the finding its repair, or says why there is none just now.
func planRestart(ctx context.Context, p *diagnose.Pass, finding *diagnose.Finding, pods, unfit []fields.Object) error {
	down := pick.Where(pods, notReady)
	serving := len(down) < len(pods)
	if serving && len(down) > 0 {
		finding.Status = snag.StatusWaiting
		finding.Message += fmt.Sprintf(" None is restarted while %s is not ready.", namesOf(down))
		return nil
	}
	objection, err := objectionToEvicting(ctx, p, finding.Object, unfit[0])
	if err != nil || objection != "" {
		finding.Remedy = objection
		return err
	}
	finding.Repair = snag.RepairBy("restart its pods one at a time, on the code that they run")
	finding.Repair.Irreversible = "a pod that was restarted stays as it came back"
	for _, pod := range unfit {
		// Where no pod is ready, there is no service to keep up, and no reason to expect that one will be.
		finding.Repair.Steps = append(finding.Repair.Steps, eviction(finding.Object, pod, serving))
	}
	if serving && len(pods) == 1 {
		finding.Repair.Risks = []string{"It has one pod, so nothing serves while that restarts."}
	}
	return nil
}
