package charts_test

import (
	"slices"

	"github.com/unsnag/unsnag/e2e/internal/scene"
	"github.com/unsnag/unsnag/e2e/internal/tools"
)

const (
	exitInvalid = 2
	exitBlocked = 3
)

// row is what happened to one pair under one Helm.
type row struct {
	pair string
	helm tools.Helm
	// leftOut says why the pair cannot be used, and broken that the test itself has failed on it.
	leftOut string
	broken  bool
	// alone is the upgrade without unsnag. after follows unsnag, and is nil if that gave no go-ahead.
	alone, after *upgrade
	// runs are those of fix: the first has no consent, and each further one has what the one before asked for.
	runs    []run
	consent []string
	// second repeats the last run, if that wrote.
	second *run
}

// upgrade is Helm's error, or else what it has lost, broken or left undone.
type upgrade struct {
	failure string
	flaws   []flaw
}

// flaw is what is wrong with one object, which is named Kind/name.
type flaw struct{ object, text string }

func (f flaw) String() string { return f.object + " " + f.text }

func (u *upgrade) healthy() bool { return u != nil && u.failure == "" && len(u.flaws) == 0 }

type run struct {
	exit, writes int
	report       scene.Report
}

// needs returns the consent that would clear the run's blocks.
func (r run) needs() []string {
	var grants []string
	for _, finding := range r.report.Findings {
		if finding.Status == scene.Blocked && finding.Needs != "" {
			grants = append(grants, finding.Needs)
		}
	}
	slices.Sort(grants)
	return slices.Compact(grants)
}

func (r row) last() run { return r.runs[len(r.runs)-1] }

type verdict string

// The verdicts in unsnag's favour, and the one for a pair that shows nothing.
const (
	quiet     verdict = "quiet"
	remarked  verdict = "remarked"
	warned    verdict = "warned"
	repaired  verdict = "repaired"
	consented verdict = "passed with consent"
	refused   verdict = "rightly refused"
	leftOut   verdict = "left out"
)

// The verdicts that fail the test.
const (
	miss          verdict = "MISS"
	falseBlock    verdict = "FALSE BLOCK"
	needlessWrite verdict = "NEEDLESS WRITE"
	unsettled     verdict = "SECOND RUN WRITES"
	harmful       verdict = "HARM"
	noVerdict     verdict = "ERROR"
)

var (
	passes = []verdict{quiet, remarked, warned, repaired, consented, refused}
	faults = []verdict{miss, falseBlock, needlessWrite, unsettled, harmful, noVerdict}
)

func (v verdict) isFault() bool { return slices.Contains(faults, v) }

func (r row) verdict() verdict {
	switch {
	case r.broken:
		return noVerdict
	case r.leftOut != "":
		return leftOut
	case !slices.Contains([]int{0, exitInvalid, exitBlocked}, r.last().exit):
		return noVerdict
	case r.after != nil && r.after.failure != "":
		return miss
	case r.second != nil && (r.second.writes > 0 || r.second.exit != 0):
		return unsettled
	case r.alone.healthy():
		return r.verdictOnHealthy()
	default:
		return r.verdictOnFaulty()
	}
}

func (r row) verdictOnHealthy() verdict {
	switch first := r.runs[0]; {
	case first.exit != 0:
		return falseBlock
	case first.writes > 0:
		return needlessWrite
	case len(first.report.Findings) > 0:
		return remarked
	default:
		return quiet
	}
}

func (r row) verdictOnFaulty() verdict {
	last := r.last()
	switch {
	case r.after == nil && r.alone.failure == "" && last.exit == exitInvalid:
		return falseBlock
	case r.after == nil:
		return refused
	case r.addsFlaws():
		return harmful
	case len(r.consent) > 0:
		return consented
	case last.writes > 0:
		return repaired
	case len(last.report.Findings) > 0:
		return warned
	default:
		return miss
	}
}

// addsFlaws reports whether unsnag's writes have spoilt an object that Helm alone, which passes, leaves sound.
func (r row) addsFlaws() bool {
	if r.alone.failure != "" || r.last().writes == 0 {
		return false
	}
	return slices.ContainsFunc(r.after.flaws, func(after flaw) bool {
		return !slices.ContainsFunc(r.alone.flaws, func(alone flaw) bool { return alone.object == after.object })
	})
}
