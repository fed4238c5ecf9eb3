package report

import (
	"fmt"

	"github.com/unsnag/unsnag/job/internal/snag"
)

// verdict says in a sentence what the outcome means for the command.
func verdict(r *snag.Report) string {
	faults := func(status snag.Status) string { return plural(r.Count(status), "fault") }
	switch {
	case len(r.FailsOn) > 0:
		return gatedVerdict(r)
	case r.Outcome == snag.Invalid && r.Command == "scan":
		return "bad flags, or no such release"
	case r.Outcome == snag.Invalid && r.Operation.FromRecord():
		return "bad flags, or no such release or revision"
	case r.Outcome == snag.Invalid:
		return "bad flags, values or chart files"
	case r.Outcome == snag.Busy:
		return "something else is still at work; try again"
	case r.Outcome == snag.Failed:
		return "unsnag could not do its work"
	case r.Command == "scan":
		return scanVerdict(r)
	case r.Command == "undo":
		return undoVerdict(r)
	case r.Outcome == snag.HelmFailed:
		return helmVerdict(r)
	case onlyUnreviewed(r):
		return plural(r.Count(snag.StatusBlocked), "difference") + " from the reviewed plan"
	case r.Outcome == snag.Blocked:
		return faults(snag.StatusBlocked) + " would make the " + operation(r) + " fail or lose data"
	case r.Outcome == snag.Repairable:
		return "unsnag fix can repair " + faults(snag.StatusRepairable) + "; nothing was changed"
	case r.Command == "run" && r.Outcome == snag.Repaired:
		return faults(snag.StatusRepaired) + " repaired ahead of Helm"
	case r.Command == "run":
		return "nothing to repair ahead of Helm"
	case r.Outcome == snag.Repaired:
		return faults(snag.StatusRepaired) + " repaired; " + goAhead(r)
	default:
		return "nothing to repair; " + goAhead(r)
	}
}

// goAhead points to the warnings, since the last line is all that some people read.
func goAhead(r *snag.Report) string {
	text := "the " + operation(r) + " can go ahead"
	if warnings := r.Count(snag.StatusWarning); warnings > 0 {
		text += ", with " + plural(warnings, "warning")
	}
	return text
}

func helmVerdict(r *snag.Report) string {
	text := fmt.Sprintf("Helm failed with exit code %d", r.ExitCode())
	if r.Helm != nil && r.Helm.Message != "" {
		text += ". " + r.Helm.Message
	}
	return text
}

func scanVerdict(r *snag.Report) string {
	releases := map[string]bool{}
	for _, finding := range r.Findings {
		releases[finding.Release] = true
	}
	text := plural(r.Scanned, "release") + " scanned"
	if len(releases) == 0 {
		return text + "; no faults"
	}
	text += fmt.Sprintf(", %d with findings", len(releases))
	if waiting := r.Count(snag.StatusWaiting); waiting > 0 {
		text += "; left alone " + plural(waiting, "operation") + " that may be stuck or still at work"
	}
	if repairable := r.Count(snag.StatusRepairable); repairable > 0 {
		text += "; unsnag scan --fix can repair " + plural(repairable, "fault")
	}
	return text
}

func undoVerdict(r *snag.Report) string {
	switch {
	case r.Outcome == snag.Blocked:
		return "the run cannot be undone"
	case r.Outcome == snag.Repaired:
		return "the run's changes are put back"
	case len(r.Runs) > 0:
		return plural(len(r.Runs), "run") + " in the journal"
	default:
		return "nothing to undo"
	}
}

func plural(count int, noun string) string {
	if count == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", count, noun)
}
