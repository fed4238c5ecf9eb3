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
	// Expect gives the plan to fix as a reviewed one.
	Expect bool
	// Again runs fix once more after an upgrade. It may then find fault only with the Unsteady objects.
	Again    bool
	Unsteady []string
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
	// reviewed are the flags that hold fix to the plan, if it is to be.
	reviewed []string
}

// Judge makes the trial in both twins.
func (p *Pair) Judge(trial Trial) Verdict {
	j := &judge{Trial: trial, pair: p, alone: p.alone.runHelm(trial.Operation)}
	j.Unaided = j.alone.helm
	j.Plan = j.unsnag("plan", "--show-values")
	j.writesNothing("plan", j.Plan)
	if trial.Expect && j.Plan.Exit == 0 && !j.resumed() {
		j.reviewed = []string{"--expect", p.aided.WriteFile("plan.json", j.Plan.Stdout)}
	}
	j.Fix = j.unsnag("fix", j.reviewed...)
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
	if j.Alone != "healthy" || j.pair.Damaged || j.alone.before.looksDamaged() {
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

func (j *judge) checkResult() {
	if j.Helm.Exit != 0 {
		if !j.foretold() {
			j.breach(HelmPasses, "%s", j.Helm.Stderr)
		}
		return
	}
	for _, loss := range j.aided.losses() {
		if !j.names(loss, scene.Skipped) && !j.aided.before.endsWithItsRun(loss.ref) {
			j.breach(LosesNothing, "%s", loss)
		}
	}
	departures := slices.Concat(j.aided.departures(), j.aided.refusals(), j.aided.hookFlaws())
	if !j.pair.Forgotten {
		departures = append(departures, slices.DeleteFunc(j.aided.leftovers(), j.aided.isAccepted)...)
	}
	for _, departure := range departures {
		if !j.names(departure, scene.Warning, scene.Skipped, scene.Unverified) && !j.keepsOnPurpose(departure) {
			j.breach(LeavesWhatChartSays, "%s", departure)
		}
	}
	j.checkSurvivors()
	if !j.resumed() {
		j.checkDiff()
	}
	if j.Again && j.Operation.isUpgrade() {
		j.checkAfterwards()
	}
}

// keepsOnPurpose reports whether a repair has kept an object that the chart drops.
func (j *judge) keepsOnPurpose(leftover flaw) bool {
	live := j.aided.after.objects[leftover.ref]
	return live != nil && !j.aided.chart.has(leftover.ref) && live.isKept() && j.names(leftover, scene.Repaired)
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
