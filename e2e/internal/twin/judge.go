package twin

import (
	"fmt"
	"slices"
	"strings"

	"github.com/unsnag/unsnag/e2e/internal/scene"
)

// Rule is a promise that the judge holds unsnag to.
type Rule string

// The rules.
const (
	KeepsWhatHelmKeeps  Rule = "nothing that survives Helm alone is missing or changed"
	LosesNothing        Rule = "nothing is lost"
	LeavesHealthyAlone  Rule = "a healthy operation is neither blocked nor written to"
	HelmPasses          Rule = "after exit 0, Helm passes"
	LeavesWhatChartSays Rule = "the result is what the chart says"
	PlanComesTrue       Rule = "the plan is what then happens"
	KeepsPods           Rule = "a repair ends no pod"
	WritesOnce          Rule = "only one run writes, and one that blocks does not"
	Undoes              Rule = "undo puts everything back"
)

// Breach is one way in which a rule was broken.
type Breach struct {
	Rule Rule
	Text string
}

// Trial is the last operation of a history.
type Trial struct {
	Operation Operation
	// Undo has a repair taken back, and made again.
	Undo bool
	// Run runs the unsnag under test. By default that is the binary, as it is.
	Run func(s *scene.Scene, args []string) *scene.Result
}

// Verdict is what the judge found.
type Verdict struct {
	Breaches []Breach
	// Alone says how Helm alone did: healthy, flawed or failed.
	Alone string
	Flaws []string
	// Plan, Fix and Helm are the runs in the aided twin, and Unaided is Helm's in the other. Helm is nil after a block.
	Plan, Fix, Helm, Unaided *scene.Result
}

// judge holds the evidence of one trial.
type judge struct {
	Verdict
	Trial

	pair         *Pair
	aided, alone outcome
}

// Judge makes the trial in both twins.
func (p *Pair) Judge(trial Trial) Verdict {
	j := &judge{Trial: trial, pair: p, alone: p.alone.runHelm(trial.Operation)}
	j.Unaided = j.alone.helm
	j.Plan = j.unsnag("plan", "--show-values")
	j.writesNothing("plan", j.Plan)
	j.Fix = j.unsnag("fix")
	j.checkExit()
	j.checkRestraint()
	if j.Fix.Exit != 0 {
		return j.Verdict
	}
	if len(j.Fix.Writes()) > 0 {
		j.checkRepair()
	}
	j.aided = p.aided.runHelm(trial.Operation)
	j.Helm = j.aided.helm
	j.checkResult()
	return j.Verdict
}

func (j *judge) unsnag(command string, flags ...string) *scene.Result {
	s := j.pair.Aided()
	args := j.Operation.Unsnag(s, command, flags...)
	if j.Run != nil {
		return j.Run(s, args)
	}
	return s.Unsnag(args...)
}

func (j *judge) breach(rule Rule, format string, args ...any) {
	j.Breaches = append(j.Breaches, Breach{rule, fmt.Sprintf(format, args...)})
}

func (j *judge) writesNothing(run string, result *scene.Result) {
	if writes := result.Writes(); len(writes) > 0 {
		j.breach(WritesOnce, "%s wrote %v", run, writes)
	}
}

// resumed reports whether the run first had to finish the repair of one that was killed.
func (j *judge) resumed() bool {
	interrupted := func(f scene.Finding) bool { return f.Code == "interrupted-run" }
	return slices.ContainsFunc(j.Plan.Report.Findings, interrupted)
}

func (j *judge) checkExit() {
	if j.Fix.Exit == 1 && len(j.Fix.Report.MissingPermissions) == 0 {
		j.breach(HelmPasses, "unsnag itself failed: %s", j.Fix.Report.Error)
	}
	if j.resumed() {
		return
	}
	if j.Plan.Exit != j.Fix.Exit {
		j.breach(PlanComesTrue, "plan exits with %d, and fix with %d", j.Plan.Exit, j.Fix.Exit)
	}
	if j.Fix.Exit != 0 {
		j.writesNothing("a run that does not pass", j.Fix)
	}
}

// checkRestraint finds false blocks and needless writes.
func (j *judge) checkRestraint() {
	if j.Unaided.Exit != 0 {
		j.Alone = "failed"
		return
	}
	j.Alone = "healthy"
	for _, found := range j.alone.flaws() {
		j.Alone, j.Flaws = "flawed", append(j.Flaws, found.String())
	}
	if j.Alone != "healthy" || j.pair.Damaged {
		return
	}
	if j.Fix.Exit != 0 && !j.hidesALoss() {
		j.breach(LeavesHealthyAlone, "Helm alone does well, and unsnag exits with %d", j.Fix.Exit)
	}
	if writes := j.Fix.Writes(); len(writes) > 0 {
		j.breach(LeavesHealthyAlone, "Helm alone does well, and unsnag wrote %v", writes)
	}
}

// hidesALoss reports whether unsnag blocked because a missing right kept it from ruling a loss out.
func (j *judge) hidesALoss() bool {
	lacksARight := func(f scene.Finding) bool { return len(f.MissingPermissions) > 0 }
	mayLose := func(f scene.Finding) bool { return f.Code == "data-loss" && f.Status == scene.Blocked }
	findings := j.Fix.Report.Findings
	return slices.ContainsFunc(findings, lacksARight) && slices.ContainsFunc(findings, mayLose)
}

// checkRepair looks at the release as it would stay if Helm never ran.
func (j *judge) checkRepair() {
	t := j.pair.aided
	repaired := t.settle()
	for _, pod := range t.now.pods {
		if !repaired.keeps(pod) && !j.deletes(t.now, pod) {
			j.breach(KeepsPods, "Pod/%s is gone", pod.GetName())
		}
	}
	if j.Undo && !j.resumed() {
		j.checkUndo()
	}
	again := j.unsnag("fix")
	if again.Exit != 0 {
		j.breach(WritesOnce, "the second run exits with %d: %v", again.Exit, again.Report.Findings)
	}
	j.writesNothing("the second run", again)
}

// deletes reports whether the pod's workload is one that a finding is about and the chart has dropped.
func (j *judge) deletes(before state, pod *object) bool {
	for _, ref := range before.refs() {
		owner := before.objects[ref]
		if owner.isWorkload() && strings.HasPrefix(pod.GetName(), owner.GetName()+"-") {
			return j.pair.aided.Get(ref) == nil && j.names(flaw{ref: ref}, scene.Repaired)
		}
	}
	return false
}

func (j *judge) checkUndo() {
	t := j.pair.aided
	irreversible := func(f scene.Finding) bool { return f.Repair.Irreversible != "" }
	if slices.ContainsFunc(j.Fix.Report.Findings, irreversible) {
		return
	}
	if undo := t.Undo(); undo.Exit != 0 {
		j.breach(Undoes, "it exits with %d: %s %v", undo.Exit, undo.Report.Error, undo.Report.Findings)
		return
	}
	was, is := outlineOf(t.now), outlineOf(t.settle())
	for _, path := range was.differing(is) {
		j.breach(Undoes, "%s was %q and is %q", path, was[path], is[path])
	}
	if again := j.unsnag("fix"); again.Exit != 0 {
		j.breach(Undoes, "the next run exits with %d: %v", again.Exit, again.Report.Findings)
	}
}

func (j *judge) checkResult() {
	if j.Helm.Exit != 0 {
		if !j.foretold() {
			j.breach(HelmPasses, "%s", j.Helm.Stderr)
		}
		return
	}
	for _, loss := range j.aided.losses() {
		if !j.names(loss, scene.Skipped) {
			j.breach(LosesNothing, "%s", loss)
		}
	}
	departures := slices.Concat(j.aided.departures(), j.aided.refusals())
	if !j.pair.Forgotten {
		departures = append(departures, slices.DeleteFunc(j.aided.leftovers(), j.aided.isAccepted)...)
	}
	for _, departure := range departures {
		if !j.names(departure, scene.Warning, scene.Skipped, scene.Unverified) {
			j.breach(LeavesWhatChartSays, "%s", departure)
		}
	}
	j.checkSurvivors()
	if !j.resumed() {
		j.checkDiff()
	}
}

// foretold reports whether Helm has failed on what unsnag was told to skip, or on a hook that it warned of. It only
// warns of a hook that lacks a Secret or a ConfigMap, since in a real cluster that pod waits for somebody to bring it.
func (j *judge) foretold() bool {
	return slices.ContainsFunc(j.Fix.Report.Findings, func(f scene.Finding) bool {
		isHookOfFailure := f.Object.Kind == "Pod" && strings.Contains(j.Helm.Stderr, f.Object.Name)
		return f.Status == scene.Skipped || (f.Code == "missing-reference" && isHookOfFailure)
	})
}

// names reports whether a finding with one of the statuses is about that very object and, if there is one, field.
func (j *judge) names(what flaw, statuses ...string) bool {
	isField := func(field scene.FieldChange) bool {
		path := plainPath(field.Path)
		return within(what.path, path) || within(path, what.path)
	}
	return slices.ContainsFunc(j.Fix.Report.Findings, func(f scene.Finding) bool {
		if f.Object.String() != what.ref || !slices.Contains(statuses, f.Status) {
			return false
		}
		return what.path == "" || slices.ContainsFunc(f.Fields, isField)
	})
}
