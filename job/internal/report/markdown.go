package report

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/unsnag/unsnag/job/internal/snag"
)

// A comment on GitHub holds 65,536 characters. The findings and the list of objects each get a share.
const (
	maxMarkdownFindings = 40_000
	maxMarkdownObjects  = 150
)

func markdownReport(r *snag.Report) string {
	var out strings.Builder
	paragraph := func(text string) { out.WriteString(text + "\n\n") }
	paragraph("## unsnag " + inline(r.Command) + ": " + inline(string(r.Outcome)))
	paragraph("**" + inline(verdict(r)) + "**")
	if about := subject(r); about != "" {
		paragraph("For " + inline(about) + ".")
	}
	if r.Error != "" {
		paragraph(fenced("text", printableLines(r.Error)))
	}
	if flag := consentFlag(r); flag != "" && len(flag) < maxProse {
		paragraph("To consent, having read the risks, add " + code(flag) + ".")
	}
	if len(r.MissingPermissions) > 0 {
		paragraph("### Missing permissions")
		paragraph(fenced("yaml", ruleLines(r.MissingPermissions)))
	}
	out.WriteString(markdownFindings(r))
	for _, run := range r.Runs {
		paragraph("### Run " + code(run.ID))
		paragraph(fmt.Sprintf("Started %s by %s; %s.", code(run.Started), code(run.Command), inline(run.State)))
		for _, repair := range run.Repairs {
			paragraph("- **Repair:** " + inline(repair))
		}
	}
	if hasDiff(r) {
		paragraph("### " + upgradeSummary(r))
		out.WriteString(markdownChanges(r, maxMarkdown-out.Len()))
	} else if r.Upgrade != nil {
		paragraph("### " + upgradeSummary(r))
		lines := upgradeLines(r)
		if len(lines) > maxMarkdownObjects {
			more := fmt.Sprintf("- ... and %d more; -o json has them all", len(lines)-maxMarkdownObjects)
			lines = append(lines[:maxMarkdownObjects], more)
		}
		if len(lines) > 0 {
			paragraph(fenced("diff", lines))
		}
	}
	for _, next := range r.Next {
		paragraph(inline(next.Purpose) + ": " + code(next.Command))
	}
	if r.Undo != "" {
		paragraph("To undo: " + code(r.Undo))
	}
	return out.String()
}

func markdownFindings(r *snag.Report) string {
	var out strings.Builder
	leftOut := 0
	for _, status := range statuses {
		findings := withStatus(r, status)
		for i, finding := range findings {
			text := markdownFinding(r, finding)
			if i == 0 {
				text = fmt.Sprintf("### %s (%d)\n\n%s", headings[status], len(findings), text)
			}
			if leftOut > 0 || out.Len()+len(text) > maxMarkdownFindings {
				leftOut++
			} else {
				out.WriteString(text)
			}
		}
	}
	if leftOut > 0 {
		out.WriteString("Left out for length: " + plural(leftOut, "finding") + ". The log and `-o json` have them all.\n\n")
	}
	return out.String()
}

func markdownFinding(r *snag.Report, f snag.Finding) string {
	var out strings.Builder
	entry := func(label, text string) {
		if text != "" {
			out.WriteString("**" + label + ":** " + inline(text) + "\n\n")
		}
	}
	block := func(language string, lines []string) {
		if len(lines) > 0 {
			out.WriteString(fenced(language, lines) + "\n\n")
		}
	}
	out.WriteString("#### " + code(findingName(r, f)) + " (" + inline(string(f.Code)) + ")\n\n")
	if f.HelmError != "" {
		block("text", printableLines(f.HelmError))
	}
	entry("Cause", f.Message)
	block("diff", fieldLines(f.Fields))
	if repair := f.Repair; repair != nil {
		entry("Repair", repair.Summary)
		block("diff", repairLines(r, repair))
		for _, risk := range repair.Risks {
			entry("Risk", risk)
		}
		entry("No undo", repair.Irreversible)
	}
	entry("To clear", strings.ReplaceAll(remedy(f), "\n", "; "))
	if f.Kubectl != "" {
		block("sh", []string{Printable(f.Kubectl)})
	}
	return out.String()
}

// A plain word can start no markup, link, mention, reference or emoji.
var plainWord = regexp.MustCompile(`^[("']*[\pL\pN/'-]*(\.[\pN]+)*[)"']*[.,:;?]?[)"']*$`)

// inline gives any text as part of a paragraph that has already begun. Backslashes would not stop a forge from
// linking @names, #numbers and addresses, so each word that is not plain becomes code.
func inline(text string) string {
	words := strings.Fields(strings.Join(printableLines(text), " "))
	for i, word := range words {
		if plainWord.MatchString(word) && !strings.HasPrefix(word, "--") {
			continue
		}
		bare := strings.TrimRight(word, ".,:;")
		if bare == "" {
			bare = word
		}
		words[i] = code(bare) + word[len(bare):]
	}
	return strings.Join(words, " ")
}

var backticks = regexp.MustCompile("`+")

// fence returns more backticks than the text has in a row.
func fence(text string, least int) string {
	for _, run := range backticks.FindAllString(text, -1) {
		least = max(least, len(run)+1)
	}
	return strings.Repeat("`", least)
}

func code(text string) string {
	text = Printable(text)
	ticks := fence(text, 1)
	if len(ticks) > 1 || text == "" {
		text = " " + text + " "
	}
	return ticks + text + ticks
}

func fenced(language string, lines []string) string {
	text := strings.Join(lines, "\n")
	ticks := fence(text, 3)
	return ticks + language + "\n" + text + "\n" + ticks
}
