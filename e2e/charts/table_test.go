package charts_test

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"
	"unicode"
)

func byPairAndHelm(a, b row) int {
	return cmp.Or(cmp.Compare(a.pair, b.pair), cmp.Compare(a.helm, b.helm))
}

// table gives a line to each row, and then the reasons of those that are left out.
func table(rows []row) string {
	var text, reasons strings.Builder
	columns := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(columns, "PAIR\tHELM\tHELM ALONE\tUNSNAG\tWRITES\tHELM AFTER\tVERDICT")
	for _, r := range rows {
		cells := "-\t-\t-\t-"
		if r.leftOut != "" {
			fmt.Fprintf(&reasons, "%s, Helm %s, is left out: %s\n", r.pair, r.helm, brief(r.leftOut, 160))
		} else if !r.broken {
			cells = fmt.Sprintf("%s\t%s\t%d\t%s", r.alone, r.runsCell(), r.last().writes, r.after)
		}
		fmt.Fprintf(columns, "%s\t%s\t%s\t%s\n", r.pair, r.helm, cells, r.verdict())
	}
	_ = columns.Flush() // a Builder does not fail
	return text.String() + reasons.String()
}

func (u *upgrade) String() string {
	switch {
	case u == nil:
		return "not run"
	case u.failure != "":
		return "fails"
	case u.healthy():
		return "passes"
	default:
		return "passes; " + brief(u.flaws[0].brief(), 45)
	}
}

// brief leaves out the names: "Secret is regenerated".
func (f flaw) brief() string {
	kind, _, _ := strings.Cut(f.object, "/")
	text, _, _ := strings.Cut(f.text, " at ")
	return kind + " " + text
}

// runsCell gives the exit codes, and the codes of all findings: "3, 0 immutable-field".
func (r row) runsCell() string {
	var exits, codes []string
	for _, fix := range r.runs {
		exits = append(exits, fmt.Sprint(fix.exit))
		for _, finding := range fix.report.Findings {
			codes = append(codes, finding.Code)
		}
	}
	slices.Sort(codes)
	return strings.Join(exits, ", ") + " " + strings.Join(slices.Compact(codes), " ")
}

// brief makes one printable line of a chart's or a server's text.
func brief(text string, most int) string {
	words := strings.FieldsFunc(text, func(r rune) bool { return !unicode.IsGraphic(r) || r == ' ' })
	line := []rune(strings.Join(words, " "))
	if len(line) > most {
		return string(line[:most]) + "…"
	}
	return string(line)
}

// details tells all that the table leaves out.
func (r row) details() string {
	lines := []string{fmt.Sprintf("%s, Helm %s: %s %s", r.pair, r.helm, r.verdict(), r.leftOut)}
	tell := func(title string, u *upgrade) {
		if u != nil {
			lines = append(lines, title+cmp.Or(u.failure, fmt.Sprint("passes; flaws: ", u.flaws)))
		}
	}
	tell("Helm alone: ", r.alone)
	runs := slices.Clone(r.runs)
	if r.second != nil {
		runs = append(runs, *r.second)
	}
	for _, fix := range runs {
		lines = append(lines, fmt.Sprintf("unsnag: exit %d, %d writes %s", fix.exit, fix.writes, fix.report.Error))
		for _, finding := range fix.report.Findings {
			lines = append(lines, fmt.Sprint("  ", finding, " ", finding.Message, " ", finding.Needs))
		}
	}
	tell("Helm after: ", r.after)
	for i, line := range lines {
		lines[i] = brief(line, 1000)
	}
	return strings.Join(lines, "\n")
}

// totals count upgrades, of which a pair has one for each Helm.
type totals struct {
	verdicts                 map[verdict]int
	pairs, usable            map[string]bool
	healthy, flawed, failing int
	// healthyWithFinding counts findings of every status.
	healthyWithFinding int
}

func sum(rows []row) totals {
	all := totals{verdicts: map[verdict]int{}, pairs: map[string]bool{}, usable: map[string]bool{}}
	for _, r := range rows {
		all.verdicts[r.verdict()]++
		all.pairs[r.pair] = true
		if r.broken || r.leftOut != "" {
			continue
		}
		all.usable[r.pair] = true
		switch {
		case r.alone.failure != "":
			all.failing++
		case !r.alone.healthy():
			all.flawed++
		default:
			all.healthy++
			all.healthyWithFinding += min(1, len(r.runs[0].report.Findings))
		}
	}
	return all
}

func (all totals) String() string {
	count := func(verdicts ...verdict) string {
		var counts []string
		for _, v := range verdicts {
			counts = append(counts, fmt.Sprint(all.verdicts[v], " ", strings.ToLower(string(v))))
		}
		return strings.Join(counts, ", ")
	}
	return fmt.Sprintf("Pairs: %d, of which %d usable\n", len(all.pairs), len(all.usable)) +
		fmt.Sprintf("Helm alone: %d healthy, %d with a flaw, %d failed; %s\n",
			all.healthy, all.flawed, all.failing, count(leftOut)) +
		fmt.Sprintf("Healthy upgrades with a finding: %d of %d\n", all.healthyWithFinding, all.healthy) +
		fmt.Sprintf("Right: %s\nWrong: %s\n", count(passes...), count(faults...))
}

// check applies the rules that no single row can break.
func (all totals) check() error {
	if len(all.usable) == 0 {
		return errors.New("no pair was usable")
	}
	if all.healthyWithFinding*10 > all.healthy {
		return fmt.Errorf("findings on %d of %d healthy upgrades, which is more than one in ten",
			all.healthyWithFinding, all.healthy)
	}
	return nil
}
