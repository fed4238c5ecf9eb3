package pods

import (
	"context"
	"fmt"

	"github.com/unsnag/unsnag/job/internal/deployer"
	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/rehearsal"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/workload"
)

// NeededEarlier finds the hooks and pods that start before the chart has brought what they refer to.
var NeededEarlier = &diagnose.Check{
	Name:  "needed-earlier",
	Codes: []*snag.Explanation{codeNeededEarlier, diagnose.CodeUnverified},
	Phase: diagnose.Objects,
	After: []string{"adopt", "leftover-hooks", "refused-changes"},
	Needs: deployer.Profile.RunsHelmHooks,
	Run:   neededEarlier,
}

var codeNeededEarlier = &snag.Explanation{
	Code:  "needed-earlier",
	Title: "A hook or pod starts before the chart has created what it needs",
	Symptoms: []string{
		"pre-upgrade hooks failed: timed out waiting for the condition",
		"error looking up service account",
		"No error: the pods stay in CreateContainerConfigError.",
	},
	Cause: "Pre-install and pre-upgrade hooks run before any ordinary object of the chart is written, in the order " +
		"of their weights. An install hook does not run on an upgrade at all.",
	Repair: "unsnag creates the account, Secret, ConfigMap, claim or class first, or adds the missing key. An " +
		"account gets the chart's new bindings and roles with it. unsnag blocks if the object differs on each " +
		"render, or is itself a hook that does not exist at that moment.",
	Risk: "An account has its rights from then on, even if Helm never runs.",
}

func neededEarlier(ctx context.Context, p *diagnose.Pass) error {
	missing, err := lacks(ctx, p)
	if err != nil {
		return err
	}
	for _, lacked := range missing {
		if lacked.Pulls || p.Withheld(lacked.Object.Key()) || p.Withheld(lacked.user.Ref.Key()) {
			continue
		}
		finding, err := lateSupply(ctx, p, lacked)
		if err != nil {
			return err
		}
		// A pod starts without a volume that nothing mounts.
		if finding != nil && (finding.Repair != nil || !lacked.unmounted) {
			p.Report(*finding)
		}
	}
	awaitedTooEarly(p)
	return nil
}

// awaitedTooEarly reports the workloads that need a late hook. Helm runs that only once it is done waiting for them.
func awaitedTooEarly(p *diagnose.Pass) {
	timeline := p.Result.Timeline
	for _, write := range workloads(p) {
		awaited := write.Hook == nil && write.Ref.Is(snag.Deployment, snag.StatefulSet)
		if !awaited || !startsPods(write) || workload.KeepsOldPods(write.Leaves()) {
			continue
		}
		for _, need := range needsOf(p, write) {
			supply := timeline.Last(need.Object.Key(), nil)
			if supply == nil || !isNewLateHook(p, supply) {
				continue
			}
			if need.Pulls || onlyUnmounted(write.Leaves(), need.Object) {
				continue
			}
			message := fmt.Sprintf("Its pods need %s, a hook that runs after the chart's objects are written. "+
				"With --wait, Helm waits for the pods first, and never gets there.", need.Object)
			finding := diagnose.Unverified(write.Ref, message)
			if p.Flags.Atomic { // it implies --wait
				finding = diagnose.Finding{Code: codeNeededEarlier, Object: write.Ref, Message: message}
			}
			finding.Remedy = fmt.Sprintf("Make %s an ordinary object of the chart, or an early hook.", need.Object)
			p.Report(finding)
		}
	}
}

func isNewLateHook(p *diagnose.Pass, write *rehearsal.Write) bool {
	isNew := write.Live == nil && !write.Deletes
	return isNew && write.Hook != nil && !p.Result.FiresEarly(write.Change)
}

// lateSupply returns the finding for something that the chart has and does not bring in time, or nil.
func lateSupply(ctx context.Context, p *diagnose.Pass, lacked lack) (*diagnose.Finding, error) {
	user, key := lacked.user, lacked.Object.Key()
	finding := &diagnose.Finding{Code: codeNeededEarlier, Object: lacked.Object}
	if user.Lacked(user.Refusal) == key {
		finding.Explains, finding.HelmError = user.Refusal, user.HelmError(user.Refusal)
	}
	supply := firstSupply(p, lacked)
	hook := p.Result.Hook(key)
	switch {
	case supply != nil && mayBeWrittenByHook(p, lacked):
		return nil, nil // MissingReferences tells of it
	case supply != nil && supply.Hook != nil:
		finding.Object = user.Ref
		finding.Message = fmt.Sprintf("It needs %s, which is a hook that runs only after it.", lacked)
		finding.Remedy = runItEarlier(lacked)
		return finding, nil
	case supply != nil:
		finding.Message = fmt.Sprintf("%s needs %s, and starts before Helm writes that.", user.Ref, lacked)
		return finding, supplyFirst(ctx, p, lacked, supply.Change, finding)
	case hook != nil && skippedForGood(hook, lacked):
		finding.Message = fmt.Sprintf("%s needs it. The chart has it only as an install hook, which no upgrade runs.",
			user.Ref)
		return finding, createFirst(ctx, p, finding, hook, hook.Target)
	case hook != nil && waitsInVain(p, lacked):
		finding.Object = user.Ref
		finding.Message = fmt.Sprintf("It needs %s, which is a hook that this operation does not run.", lacked)
		if hook.Fires {
			finding.Message = fmt.Sprintf("It needs %s, which is a hook that Helm has deleted again by then.", lacked)
		}
		finding.Remedy = runItEarlier(lacked)
		return finding, nil
	default:
		return nil, nil // the chart does not have it
	}
}

func runItEarlier(lacked lack) string {
	return fmt.Sprintf("Give %s the same events and a lower hook-weight than this one's %d.",
		lacked.Object, lacked.user.Weight())
}

// firstSupply returns the first write after a pod's start that brings what it lacks, or nil.
func firstSupply(p *diagnose.Pass, lacked lack) *rehearsal.Write {
	if !lacked.user.Runs() && lacked.user.Refusal == nil {
		return nil // its controller or the kubelet tries again
	}
	for _, later := range p.Result.Timeline.After(lacked.user) {
		if later.Ref.Key() != lacked.Object.Key() || later.Deletes {
			continue
		}
		if lacked.key == "" || dataField(later.Leaves(), lacked.key) != nil {
			return later
		}
	}
	return nil
}

// mayBeWrittenByHook reports whether the code of an earlier hook names the object, and so may write it.
func mayBeWrittenByHook(p *diagnose.Pass, lacked lack) bool {
	supplier := possibleSupplier(p, lacked)
	return supplier != nil && supplier.Runs()
}

// waitsInVain reports whether Helm waits for a hook that lacks an object which nothing in the chart may write.
func waitsInVain(p *diagnose.Pass, lacked lack) bool {
	return lacked.user.Runs() && lacked.key == "" && possibleSupplier(p, lacked) == nil
}

// skippedForGood reports whether the object is meant to stay from the install on, and nothing has used it so far.
// One that was there and is lost may have held a password that a new one would not match.
func skippedForGood(hook *rehearsal.Change, lacked lack) bool {
	if hook.Fires || !hook.Hook.OnlyOnInstall() || hook.Hook.DeletedOnSuccess() {
		return false
	}
	usedBefore := lacked.user.Live != nil && workload.Refers(lacked.user.Live, lacked.Object)
	return lacked.key == "" && !usedBefore
}
