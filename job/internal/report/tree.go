package report

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/unsnag/unsnag/job/internal/snag"
)

// branch is a step in the paths of an object's changed fields. Laid out as a tree, fields share the way to them.
type branch struct {
	step     string
	field    *snag.ChangedField
	children []*branch
	// sign is + or - for a list item that comes or goes whole.
	sign string
}

// pathStep matches the parts of a path between the dots that are not quoted.
var pathStep = regexp.MustCompile(`(?:"(?:[^"\\]|\\.)*"|[^."])+`)

// treeLines gives the diff of an object's fields. Each line starts with a sign or a space, and then a space.
func treeLines(fields []snag.ChangedField) []string {
	root := &branch{}
	for _, field := range fields {
		root.add(pathStep.FindAllString(field.Path, -1), field)
	}
	root.tidy()
	return root.childLines("")
}

func (b *branch) add(steps []string, field snag.ChangedField) {
	if len(steps) == 0 {
		b.field = &field
		return
	}
	// Masking can give two fields one path.
	fits := func(child *branch) bool { return child.step == steps[0] && (len(steps) > 1 || child.field == nil) }
	at := slices.IndexFunc(b.children, fits)
	if at < 0 {
		at, b.children = len(b.children), append(b.children, &branch{step: steps[0]})
	}
	b.children[at].add(steps[1:], field)
}

// tidy puts metadata last, and marks the list items that come or go whole: those whose key does.
func (b *branch) tidy() {
	rank := map[string]int{"metadata": 1}
	slices.SortStableFunc(b.children, func(x, y *branch) int { return rank[x.step] - rank[y.step] })
	b.children = slices.DeleteFunc(b.children, func(child *branch) bool {
		isKey := strings.Contains(b.step, "["+child.step+"=") || strings.Contains(b.step, ","+child.step+"=")
		switch {
		case !isKey || child.field == nil:
			return false
		case child.field.From == "":
			b.sign = "+"
		case child.field.To == "":
			b.sign = "-"
		}
		return b.sign != ""
	})
	if b.sign == "-" {
		b.children = nil // its name says enough, and the rest is mostly the server's defaults
	}
	for _, child := range b.children {
		child.tidy()
	}
}

func (b *branch) childLines(indent string) []string {
	var lines []string
	for _, child := range b.children {
		child.sign = cmp.Or(child.sign, b.sign)
		lines = append(lines, child.lines(indent)...)
	}
	return lines
}

// lines joins the steps that do not fork into one line.
func (b *branch) lines(indent string) []string {
	name := b.step
	for b.field == nil && len(b.children) == 1 {
		child := b.children[0]
		name, child.sign, b = name+"."+child.step, cmp.Or(child.sign, b.sign), child
	}
	name = shorten(Printable(name), maxValue)
	var lines []string
	if b.field != nil {
		lines = valueLines(indent, name, *b.field)
	}
	switch {
	case len(b.children) > 0:
		lines = append(lines, cmp.Or(b.sign, " ")+" "+indent+name+":")
		return append(lines, b.childLines(indent+"  ")...)
	case b.field == nil:
		return []string{cmp.Or(b.sign, " ") + " " + indent + name}
	default:
		return lines
	}
}
