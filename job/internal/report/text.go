package report

import (
	"fmt"
	"strings"

	"github.com/unsnag/unsnag/job/internal/snag"
)

var statusInks = map[snag.Status]ink{
	snag.StatusBlocked:    red,
	snag.StatusWaiting:    yellow,
	snag.StatusRepairable: cyan,
	snag.StatusRepaired:   green,
	snag.StatusWarning:    yellow,
}

var outcomeInks = map[snag.Outcome]ink{
	snag.Healthy:    green,
	snag.Repaired:   green,
	snag.Repairable: cyan,
	snag.Busy:       yellow,
	snag.Blocked:    red,
	snag.Invalid:    red,
	snag.Failed:     red,
	snag.HelmFailed: red,
}

func textReport(r *snag.Report, style Style) string {
	p := &page{style: style}
	if about := subject(r); about != "" {
		p.prose(0, faint, "unsnag "+r.Command+": "+about)
	}
	for _, status := range statuses {
		findings := withStatus(r, status)
		if len(findings) > 0 {
			p.gap()
			p.line(0, p.paint(statusInks[status].bold(), fmt.Sprintf("%s (%d)", headings[status], len(findings))))
		}
		for _, finding := range findings {
			p.finding(r, finding)
		}
	}
	p.runs(r.Runs)
	if r.Upgrade != nil {
		p.gap()
		p.prose(0, bold, upgradeSummary(r))
		p.changes(r)
	}
	p.ending(r)
	return p.String()
}

func (p *page) finding(r *snag.Report, f snag.Finding) {
	brief := f.Status == snag.StatusUnverified || f.Status == snag.StatusSkipped
	if !brief {
		p.gap()
	}
	name, code := Printable(findingName(r, f)), "["+Printable(string(f.Code))+"]"
	if len(p.wrap(2, name+" "+code)) > 1 {
		p.line(2, p.paint(bold, name))
		p.line(2, p.paint(faint, code))
	} else {
		p.line(2, p.paint(bold, name)+" "+p.paint(faint, code))
	}
	if brief {
		p.prose(entryIndent, plain, strings.TrimSpace(f.Message+"\n"+remedy(f)))
		return
	}
	p.entry("Error", red, f.HelmError)
	p.entry("Cause", plain, f.Message)
	p.labelled("", p.diff(p.bodyIndent(), fieldLines(f.Fields)))
	if repair := f.Repair; repair != nil {
		p.entry("Repair", plain, repair.Summary)
		p.labelled("", p.diff(p.bodyIndent(), repairLines(r, repair)))
		for _, risk := range repair.Risks {
			p.entry("Risk", yellow, risk)
		}
		p.entry("No undo", yellow, repair.Irreversible)
	}
	p.entry("To clear", bold, remedy(f))
	if f.Kubectl != "" {
		p.labelled("To end it", []string{p.paint(bold, Printable(f.Kubectl))})
	}
}

func (p *page) runs(runs []snag.JournalledRun) {
	for _, run := range runs {
		p.gap()
		details := fmt.Sprintf("  %s  %s  %s", run.Started, run.Command, run.State)
		p.line(0, p.paint(bold, Printable(run.ID))+Printable(details))
		for _, repair := range run.Repairs {
			p.prose(2, plain, repair)
		}
	}
}

func (p *page) ending(r *snag.Report) {
	p.gap()
	if len(r.MissingPermissions) > 0 {
		p.prose(0, bold, "Missing permissions, as RBAC rules:")
		for _, line := range ruleLines(r.MissingPermissions) {
			p.line(0, line)
		}
		p.gap()
	}
	p.prose(0, outcomeInks[r.Outcome].bold(), string(r.Outcome)+": "+verdict(r))
	if r.Error != "" {
		p.prose(2, plain, r.Error)
	}
	command := func(label, text string) {
		if text != "" {
			p.prose(0, plain, label)
			p.line(2, p.paint(bold, Printable(text)))
		}
	}
	command("To consent, having read the risks, add:", consentFlag(r))
	for _, next := range r.Next {
		command(next.Purpose+":", next.Command)
	}
	command("To undo:", r.Undo)
}
