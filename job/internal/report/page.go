package report

import (
	"strings"
	"unicode/utf8"
)

// ink is the terminal's code for a colour or a weight of text.
type ink string

const (
	plain  ink = ""
	bold   ink = "1"
	faint  ink = "2"
	red    ink = "31"
	green  ink = "32"
	yellow ink = "33"
	cyan   ink = "36"
)

func (i ink) bold() ink {
	if i == plain {
		return bold
	}
	return bold + ";" + i
}

const (
	entryIndent = 4
	labelWidth  = 10
	// Below narrow, a label gets a line of its own. Above widest, lines are hard to follow.
	narrow = 60
	widest = 120
)

// page lays out text for a terminal.
type page struct {
	strings.Builder
	style Style
}

func (p *page) paint(color ink, text string) string {
	if !p.style.Color || color == plain || text == "" {
		return text
	}
	return "\x1b[" + string(color) + "m" + text + "\x1b[0m"
}

// line writes text that is already printable, and never wraps it, so that it can be copied.
func (p *page) line(indent int, text string) {
	p.WriteString(strings.TrimRight(strings.Repeat(" ", indent)+text, " ") + "\n")
}

// gap separates two blocks.
func (p *page) gap() {
	if p.Len() > 0 && !strings.HasSuffix(p.String(), "\n\n") {
		p.WriteString("\n")
	}
}

// prose wraps any text.
func (p *page) prose(indent int, color ink, text string) {
	for _, line := range p.wrapped(indent, color, text) {
		p.line(indent, line)
	}
}

func (p *page) wrapped(indent int, color ink, text string) []string {
	var lines []string
	for _, line := range printableLines(text) {
		for _, part := range p.wrap(indent, line) {
			lines = append(lines, p.paint(color, part))
		}
	}
	return lines
}

// wrap breaks at spaces only, which keeps names and flags whole.
func (p *page) wrap(indent int, line string) []string {
	room := min(p.style.Width, widest) - indent
	if p.style.Width == 0 || utf8.RuneCountInString(line) <= room {
		return []string{line}
	}
	var lines []string
	for _, word := range strings.Fields(line) {
		if last := len(lines) - 1; last >= 0 && utf8.RuneCountInString(lines[last]+word) < room {
			lines[last] += " " + word
		} else {
			lines = append(lines, word)
		}
	}
	return lines
}

// bodyIndent is the column at which an entry's text starts.
func (p *page) bodyIndent() int {
	if p.style.Width > 0 && p.style.Width < narrow {
		return entryIndent
	}
	return entryIndent + labelWidth
}

// entry writes a label with its text, unless there is none.
func (p *page) entry(label string, color ink, text string) {
	if text != "" {
		p.labelled(label, p.wrapped(p.bodyIndent(), color, text))
	}
}

func (p *page) labelled(label string, lines []string) {
	for i, line := range lines {
		switch {
		case i > 0 || label == "":
			p.line(p.bodyIndent(), line)
		case p.bodyIndent() == entryIndent:
			p.line(entryIndent-1, p.paint(faint, label))
			p.line(entryIndent, line)
		default:
			p.line(entryIndent, p.paint(faint, label)+strings.Repeat(" ", labelWidth-len(label))+line)
		}
	}
}

var diffInks = map[byte]ink{'-': red, '+': green, '~': yellow, '#': faint}

// diff colours and wraps lines that start with a sign and a space.
func (p *page) diff(indent int, lines []string) []string {
	var painted []string
	for _, line := range lines {
		sign := line[:2]
		for _, part := range p.wrap(indent+len(sign), line[2:]) {
			painted = append(painted, p.paint(diffInks[line[0]], sign+part))
			sign = "  "
		}
	}
	return painted
}
