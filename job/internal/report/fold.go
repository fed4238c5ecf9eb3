package report

import (
	"fmt"
	"html"
	"strings"

	"github.com/unsnag/unsnag/job/internal/snag"
)

const (
	// maxMarkdown leaves some of a comment's 65,536 characters for what follows the diff, and for a pipeline's own words.
	maxMarkdown = 60_000
	// A diff of more lines is folded.
	maxUnfoldedLines = 60
)

// markdownChanges gives the diff in at most about room bytes.
func markdownChanges(r *snag.Report, room int) string {
	var out strings.Builder
	for _, list := range []struct {
		label string
		items []string
	}{{"Restarts", restarted(r)}, {"Images", newImages(r)}} {
		if text := markdownList(list.label, list.items); len(text) < room/4 {
			out.WriteString(text)
		}
	}
	all := sections(r)
	var lines []string
	for _, s := range all {
		if len(lines) > 0 && len(s.lines) > 0 {
			lines = append(lines, "")
		}
		lines = append(lines, s.heading())
		for _, line := range s.lines {
			lines = append(lines, line[:1]+"  "+line[1:]) // a forge colours by the first column
		}
	}
	whole := fenced("diff", lines) + "\n\n"
	switch {
	case len(lines) == 0:
	case len(lines) <= maxUnfoldedLines && out.Len()+len(whole) <= room:
		out.WriteString(whole)
	default:
		out.WriteString(folded(all, room-out.Len()))
	}
	return out.String()
}

func markdownList(label string, items []string) string {
	if len(items) == 0 {
		return ""
	}
	text := "**" + label + ":**\n\n"
	for _, item := range items {
		text += "- " + code(item) + "\n"
	}
	return text + "\n"
}

// folded gives a fold to each section that has lines, and lists the others in the open. Naming every object comes
// before showing the fields of any.
func folded(all []section, room int) string {
	for _, s := range all {
		room -= len(s.heading()) + 1
	}
	var folds strings.Builder
	var listed []string
	leftOut := 0
	for _, s := range all {
		if len(s.lines) == 0 {
			listed = append(listed, s.heading())
			continue
		}
		fold := "<details><summary><code>" + html.EscapeString(s.heading()) + "</code></summary>\n\n" +
			fenced("diff", s.lines) + "\n\n</details>\n\n"
		if extra := len(fold) - len(s.heading()) - 1; extra <= room {
			room -= extra
			folds.WriteString(fold)
		} else {
			listed, leftOut = append(listed, s.heading()), leftOut+1
		}
	}
	unnamed := 0
	for ; room < 0 && len(listed) > 0; unnamed++ {
		room, listed = room+len(listed[len(listed)-1])+1, listed[:len(listed)-1]
	}
	if unnamed > 0 {
		listed = append(listed, fmt.Sprintf("  ... and %d more", unnamed))
	}
	text := folds.String()
	if len(listed) > 0 {
		text = fenced("diff", listed) + "\n\n" + text
	}
	if leftOut > 0 {
		text += "Left out for length: the fields of " + plural(leftOut, "object") + ". `-o json` has them all.\n\n"
	}
	return text
}
