package report

import (
	"fmt"
	"io"
	"strings"
	"unicode"

	"github.com/unsnag/unsnag/job/internal/snag"
)

// Search returns the entry for a code, or else those whose symptoms share the longest run of words with the query,
// which may be a piece of an error or all of it.
func Search(manual []snag.Explanation, query string) []snag.Explanation {
	const telling = 3 // fewer words in a row are chance, unless they are the whole query or symptom
	asked := words(query)
	var found []snag.Explanation
	best := 1
	for _, entry := range manual {
		if strings.EqualFold(string(entry.Code), strings.TrimSpace(query)) {
			return []snag.Explanation{entry}
		}
		score := 0
		for _, text := range append([]string{string(entry.Code), entry.Title}, entry.Symptoms...) {
			known := words(text)
			run := longestRun(asked, known)
			if run > telling && run == len(known) {
				run = len(asked) // a whole symptom is as good a match as any
			}
			if run >= min(telling, len(asked), max(len(known), 2)) {
				score = max(score, run)
			}
		}
		if score > best {
			best, found = score, nil
		}
		if score == best {
			found = append(found, entry)
		}
	}
	return found
}

func words(text string) []string {
	isSeparator := func(char rune) bool { return !unicode.IsLetter(char) && !unicode.IsDigit(char) }
	return strings.FieldsFunc(strings.ToLower(text), isSeparator)
}

func longestRun(a, b []string) int {
	longest := 0
	for i := range a {
		for j := range b {
			run := 0
			for i+run < len(a) && j+run < len(b) && a[i+run] == b[j+run] {
				run++
			}
			longest = max(longest, run)
		}
	}
	return longest
}

// WriteIndex prints each code with its title.
func WriteIndex(w io.Writer, manual []snag.Explanation, style Style) error {
	p := &page{style: style}
	column := 0
	for _, entry := range manual {
		column = max(column, len(entry.Code)+2)
	}
	for _, entry := range manual {
		name := p.paint(bold, string(entry.Code))
		if len(p.wrap(column, entry.Title)) == 1 {
			p.line(0, name+strings.Repeat(" ", column-len(entry.Code))+entry.Title)
		} else {
			p.line(0, name)
			p.prose(2, plain, entry.Title)
		}
	}
	_, err := io.WriteString(w, p.String())
	return err
}

// WriteExplanations prints entries of the manual as Text or Markdown.
func WriteExplanations(w io.Writer, format Format, entries []snag.Explanation, style Style) error {
	// Unlike a report, prose is read rather than searched, so it wraps in a pipe too.
	if style.Width == 0 {
		style.Width = widest
	}
	p := &page{style: style}
	for _, entry := range entries {
		p.gap()
		if format == Markdown {
			p.WriteString(markdownExplanation(entry))
			continue
		}
		p.prose(0, bold, string(entry.Code)+": "+entry.Title)
		p.gap()
		for _, symptom := range entry.Symptoms {
			p.entry("Symptom", red, symptom)
		}
		p.entry("Cause", plain, entry.Cause)
		p.entry("Repair", plain, entry.Repair)
		p.entry("Risk", yellow, entry.Risk)
	}
	_, err := io.WriteString(w, p.String())
	return err
}

func markdownExplanation(entry snag.Explanation) string {
	// The manual is our own prose, so only what a browser would swallow needs care.
	prose := func(text string) string {
		parts := strings.Split(strings.TrimSpace(text), "`")
		for i := 0; i < len(parts); i += 2 {
			parts[i] = strings.NewReplacer("<", "&lt;", "*", `\*`).Replace(parts[i])
		}
		return strings.Join(parts, "`")
	}
	text := fmt.Sprintf("## %s\n\n%s.\n", entry.Code, strings.TrimSuffix(prose(entry.Title), "."))
	if len(entry.Symptoms) > 0 {
		text += "\n" + fenced("text", entry.Symptoms) + "\n"
	}
	text += "\n"
	// A file has no terminal, so its lines always wrap at the same width.
	file := &page{style: Style{Width: widest}}
	for _, part := range [][2]string{{"Cause", entry.Cause}, {"Repair", entry.Repair}, {"Risk", entry.Risk}} {
		if part[1] != "" {
			lines := file.wrap(len("- "), "**"+part[0]+":** "+prose(part[1]))
			text += "- " + strings.Join(lines, "\n  ") + "\n"
		}
	}
	return text
}
