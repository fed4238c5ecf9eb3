package review

import (
	"fmt"
	"slices"
	"strings"

	"github.com/unsnag/unsnag/job/internal/pick"
	"github.com/unsnag/unsnag/job/internal/record"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// CodeNotReviewed is the manual's entry for what --expect finds.
var CodeNotReviewed = &snag.Explanation{
	Code:     snag.CodeNotReviewed,
	Title:    "A repair or a change is not in the reviewed plan",
	Symptoms: []string{"No error: the deployer would make a change that nobody has seen."},
	Cause: "The chart, its values or the cluster have changed since the plan that `--expect` names was made. " +
		"Doing less than the plan is fine, and so are values that differ on each render.",
	Repair: "None, and `--skip` does not apply. Make a new plan, and have that reviewed.",
}

const planAgain = "Make a new plan, and have that reviewed."

// Reviewed is a plan that somebody has approved.
type Reviewed struct{ plan *snag.Report }

func notReviewed(ref snag.Ref, format string, args ...any) snag.Finding {
	return snag.Finding{
		Code: snag.CodeNotReviewed, Status: snag.StatusBlocked, Object: ref,
		Message: fmt.Sprintf(format, args...), Remedy: planAgain,
	}
}

// ExtraRepairs returns a blocking finding for each repair that the plan did not show.
func (r *Reviewed) ExtraRepairs(findings []snag.Finding) []snag.Finding {
	var extra []snag.Finding
	for _, finding := range findings {
		if finding.Repair == nil || finding.Status == snag.StatusWarning {
			continue
		}
		shown := pick.Where(r.plan.Findings, func(old snag.Finding) bool {
			return old.Repair != nil && old.Code == finding.Code && old.Object.Key() == finding.Object.Key()
		})
		if len(shown) == 0 {
			extra = append(extra, notReviewed(finding.Object,
				"The reviewed plan lacks the repair of %s: %s.", finding.Code, finding.Repair.Summary))
		} else if writes := r.extraWrites(finding.Repair); len(writes) > 0 {
			extra = append(extra, notReviewed(finding.Object,
				"The repair of %s does more than in the reviewed plan: %s.", finding.Code, snag.List(writes)))
		}
	}
	return extra
}

// extraWrites looks in all reviewed repairs, since several objects may share one.
func (r *Reviewed) extraWrites(repair *snag.Repair) []string {
	var shown []string
	for _, old := range r.plan.Findings {
		if old.Repair != nil {
			shown = append(shown, r.writesOf(old.Repair)...)
		}
	}
	return pick.Where(r.writesOf(repair), func(write string) bool { return !slices.Contains(shown, write) })
}

// writesOf names each object and field that a repair writes. The values are in the diff of the chart's objects.
func (r *Reviewed) writesOf(repair *snag.Repair) []string {
	var writes []string
	for _, diff := range repair.Diff {
		// Which revision a repair appends, or prunes, depends on how many there are by now.
		if r.isRecord(diff.Object) {
			continue
		}
		write := diff.Action + " " + strings.TrimSuffix(diff.Object.String(), "/")
		writes = append(writes, write)
		for _, field := range diff.Fields {
			writes = append(writes, write+" at "+field.Path)
		}
	}
	return writes
}

func (r *Reviewed) isRecord(ref snag.Ref) bool {
	release, _ := record.ParseName(ref.Name)
	return release == r.plan.Release
}

// Bookkeeping reports whether a repair edits nothing but the release's records and the owners of fields. All that
// comes of it is in the diff.
func (r *Reviewed) Bookkeeping(repair *snag.Repair) bool {
	return !slices.ContainsFunc(repair.Steps, func(step snag.Step) bool {
		return step.Op != snag.OpOwn && !r.isRecord(step.Object)
	})
}

var unshownActions = map[snag.Action]string{
	snag.ActionCreate: "is created", snag.ActionChange: "changes", snag.ActionRepair: "changes",
	snag.ActionReplace: "is deleted and created again", snag.ActionDelete: "is deleted",
	snag.ActionHook: "runs as a hook",
}

// ExtraChanges returns a blocking finding for each object that changes in a way that the plan did not show, and an
// unverified one if masked values could not be compared.
func (r *Reviewed) ExtraChanges(diff *Diff) []snag.Finding {
	var extra []snag.Finding
	var uncompared []snag.Ref
	unclaimed := []snag.ObjectChange{}
	if r.plan.Upgrade != nil {
		unclaimed = slices.Clone(r.plan.Upgrade.Diff)
	}
	for _, changed := range diff.objects {
		at, best := diff.bestMatch(unclaimed, changed)
		switch {
		case at < 0 && changed.Action == snag.ActionChange && len(changed.differences) == 0:
			// Only bookkeeping changes.
		case at < 0:
			finding := notReviewed(changed.Object,
				"It %s, which the reviewed plan does not show.", unshownActions[changed.Action])
			if changed.Action != snag.ActionCreate && changed.Action != snag.ActionHook {
				finding.Fields = diff.match(snag.ObjectChange{}, changed).extra
			}
			extra = append(extra, finding)
		case len(best.extra) > 0:
			finding := notReviewed(changed.Object, "These changes differ from the reviewed plan, or are not in it.")
			finding.Fields = best.extra
			extra = append(extra, finding)
		case best.uncompared:
			uncompared = append(uncompared, changed.Object)
		}
		if at >= 0 {
			unclaimed = slices.Delete(unclaimed, at, at+1)
		}
	}
	if len(uncompared) > 0 {
		extra = append(extra, snag.Finding{
			Code: snag.CodeNotReviewed, Status: snag.StatusUnverified,
			Message: fmt.Sprintf("The masked values of %s were compared with the reviewed plan by their keys alone. "+
				"Comparing more takes the right to get the namespace, which must exist, in both runs.",
				snag.Names(uncompared)),
		})
	}
	return extra
}
