package job

import (
	"cmp"
	"context"
	"slices"

	"github.com/unsnag/unsnag/job/internal/manifest"
	"github.com/unsnag/unsnag/job/internal/plan"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// replan makes the loop's next plan and shows it. It reports instead if another run's open journal must be dealt with
// first.
func (l *loop) replan(ctx context.Context) (journalOpen bool, err error) {
	var parser *manifest.Parser
	if l.writer != nil && l.last.Facts != nil {
		parser = l.last.Facts.Parser // the plan after the writes meets the same documents
	}
	l.last = &plan.Plan{}
	if l.seen, err = l.observe(ctx); err != nil {
		knowsRelease := l.seen.target.Client != nil && l.seen.Release.Name != ""
		if knowsRelease && !l.readOnly {
			journalOpen, _ = l.seen.target.HasOpenJournal(ctx) // the first error is the one to report
		}
		return journalOpen, err
	}

	if l.rounds > 0 {
		l.seen.Revision = l.report.Revision // no repair may shift a rollback's target
	}
	// The journals come first, so that they can vouch for all that the plan reads.
	journals, glanceErr := l.seen.target.Glance(ctx)
	l.seen.journals, l.seen.Parser = journals, parser
	l.seen.CreatedAhead = func() ([]snag.Ref, error) { return journals.Ahead, glanceErr }
	l.last, err = l.plan(ctx, l.seen.world, l.seen.Input)
	journalOpen, err = journals.Open, cmp.Or(err, glanceErr)
	if journalOpen && !l.readOnly {
		return true, err
	}
	if journalOpen {
		err = l.planAfterInterruption(ctx)
	}
	if err == nil {
		err = l.review(ctx)
	}
	l.show()
	return false, err
}

// show puts the last plan into the report, after what earlier ones did.
func (l *loop) show() {
	findings := []Finding{}
	for _, old := range l.past {
		restated := slices.ContainsFunc(l.last.Findings, func(found Finding) bool { return sameSubject(old, found) })
		if old.Status == snag.StatusRepaired || !restated {
			findings = append(findings, old)
		}
	}
	findings = append(findings, l.last.Findings...)
	l.report.Findings = findings
	l.report.Chart, l.report.Upgrade = l.last.Chart, l.last.Upgrade
	l.report.Revision = cmp.Or(l.last.Revision, l.report.Revision)
}

// sameSubject reports whether two findings are about the same thing. Without an object, only the message tells.
func sameSubject(a, b Finding) bool {
	if a.Code != b.Code || a.Object != b.Object {
		return false
	}
	return a.Object.Kind != "" || a.Message == b.Message
}
