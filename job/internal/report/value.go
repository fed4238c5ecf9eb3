package report

import (
	"strings"

	"github.com/aymanbagabas/go-udiff"
	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/kustomize/kyaml/yaml"

	"github.com/unsnag/unsnag/job/internal/redact"
	"github.com/unsnag/unsnag/job/internal/snag"
)

const (
	// contextLines are shown around each change in a file or a list.
	contextLines = 2
	// A list whose JSON is no longer than this stays on one line.
	longestInlineList = 60
)

var hiddenValue = redact.Encode(redact.Hidden)

// valueLines shows one field: a short value as an old and a new line, and a file or a list line by line.
func valueLines(indent, name string, field snag.ChangedField) []string {
	line := func(sign, value string) string { return sign + " " + indent + strings.TrimSpace(name+": "+value) }
	note := fieldNote(field)
	from, fromIsBlock := asBlock(field.From)
	to, toIsBlock := asBlock(field.To)
	switch {
	case field.From == field.To && field.To == hiddenValue:
		return []string{line("~", redact.Hidden+" (changed)") + note}
	case field.From == field.To:
		return []string{line("~", "changes in a part that is masked") + note}
	case fromIsBlock || toIsBlock:
		return append([]string{line(" ", "") + note}, hunkLines(indent+"  ", from, to)...)
	}
	from, to = aroundDifference(field.From, field.To)
	var lines []string
	for _, side := range [][2]string{{"-", from}, {"+", to}} {
		if value := side[1]; value == hiddenValue {
			lines = append(lines, line(side[0], redact.Hidden))
		} else if value != "" {
			lines = append(lines, line(side[0], Printable(value)))
		}
	}
	lines[len(lines)-1] += note
	return lines
}

func fieldNote(field snag.ChangedField) string {
	switch {
	case field.Volatile:
		return "  # differs on each render"
	case field.Drift:
		return "  # reverts a change made in the cluster"
	default:
		return ""
	}
}

// asBlock returns JSON text as lines, and whether it needs more than one.
func asBlock(text string) (string, bool) {
	var value any
	if text == "" {
		return "", false
	}
	if json.Unmarshal([]byte(text), &value) != nil {
		return text + "\n", false // masking has cut across the syntax
	}
	if file, isText := value.(string); isText {
		file = strings.TrimSuffix(file, "\n")
		return file + "\n", strings.Contains(file, "\n")
	}
	block, err := yaml.Marshal(value)
	if err != nil {
		return text + "\n", false
	}
	return string(block), len(text) > longestInlineList
}

var hunkSigns = map[udiff.OpKind]string{udiff.Delete: "- ", udiff.Insert: "+ ", udiff.Equal: "  "}

func hunkLines(indent, from, to string) []string {
	unified, err := udiff.ToUnifiedDiff("", "", from, udiff.Lines(from, to), contextLines)
	if err != nil || len(unified.Hunks) == 0 {
		return []string{"~ " + indent + "(only its last line break or its type changes)"}
	}
	var lines []string
	for _, hunk := range unified.Hunks {
		if hunk.FromLine > 1 {
			lines = append(lines, "  "+indent+"...")
		}
		for at, line := range hunk.Lines {
			text := strings.ReplaceAll(strings.TrimSuffix(shortLine(hunk.Lines, at), "\n"), "\t", "  ")
			lines = append(lines, hunkSigns[line.Kind]+indent+Printable(text))
		}
	}
	return lines
}

// shortLine keeps in view where a long line differs from the one that it replaces.
func shortLine(lines []udiff.Line, at int) string {
	replacedAt := func(old int) bool {
		if old < 0 || old+1 >= len(lines) {
			return false
		}
		return lines[old].Kind == udiff.Delete && lines[old+1].Kind == udiff.Insert
	}
	text := shorten(lines[at].Content, maxValue)
	if replacedAt(at) {
		text, _ = aroundDifference(lines[at].Content, lines[at+1].Content)
	} else if replacedAt(at - 1) {
		_, text = aroundDifference(lines[at-1].Content, lines[at].Content)
	}
	return text
}
