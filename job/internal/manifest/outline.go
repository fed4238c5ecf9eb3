package manifest

import (
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"
)

// Outline reads a document without the descriptions in its block mappings, which are most of a large CRD. It follows
// the indentation down to the single entries, and parses each distinct one once: a schema repeats a few of them
// thousands of times. The result is good only for a comparison whose failure falls back on the whole text.
func (p *Parser) Outline(text string) Doc {
	once, _ := p.outlines.LoadOrStore(text, sync.OnceValue(func() Doc { return p.outline(text) }))
	outlined, _ := once.(func() Doc)
	return outlined()
}

func (p *Parser) outline(text string) Doc {
	lines := make([]line, 0, strings.Count(text, "\n")+1)
	for whole := range strings.Lines(strings.ReplaceAll(text, "\r\n", "\n")) {
		rest := strings.TrimLeft(whole, " ")
		lines = append(lines, line{indent: len(whole) - len(rest), text: rest})
	}
	content := p.outlineMapping(lines, MaxDepth)
	if doc := documentOf(content, nil); content != nil && doc.Err == nil {
		return doc
	}
	return p.Doc(text)
}

type line struct {
	indent int
	text   string
}

func (l line) isBlank() bool { return l.text == "" || l.text[0] == '\n' || l.text[0] == '#' }

func (l line) isItem() bool { return strings.HasPrefix(l.text, "- ") }

// isDescription is false with nothing or a collection after the colon: that is a property of this name.
func (l line) isDescription() bool {
	value, described := strings.CutPrefix(l.text, "description: ")
	value = strings.TrimSpace(value)
	return described && value != "" && !strings.ContainsAny(value[:1], "{[&*#!")
}

// blocks cuts lines into the entries of a mapping or the items of a list. It returns none if those are not in line.
func blocks(lines []line) (all [][]line) {
	var first line
	for at, next := range lines {
		// A list may be level with its key.
		levelList := next.indent == first.indent && next.isItem() && !first.isItem()
		goesOn := next.indent > first.indent || levelList
		switch last := len(all) - 1; {
		case last >= 0 && (goesOn || next.isBlank()):
			all[last] = all[last][:len(all[last])+1]
		case next.isBlank():
		case last >= 0 && (next.indent != first.indent || next.isItem() != first.isItem()):
			return nil
		default:
			all, first = append(all, lines[at:at+1]), next
		}
	}
	return all
}

// outlineMapping returns nil for lines that are not plainly a mapping.
func (p *Parser) outlineMapping(lines []line, room int) map[string]any {
	entries := blocks(lines)
	if len(entries) == 0 {
		return nil
	}
	content := make(map[string]any, len(entries))
	for _, entry := range entries {
		if entry[0].isDescription() {
			continue
		}
		key, opens := strings.CutSuffix(entry[0].text, ":\n")
		if opens && room > 0 && !strings.ContainsAny(key, " \"'<") {
			if nested := p.outlineBlock(entry[1:], room-1); nested != nil {
				content[key] = nested
				continue
			}
		}
		parsed := p.entry(atMargin(entry))
		if len(parsed) != 1 {
			return nil
		}
		maps.Copy(content, parsed)
	}
	return content
}

// outlineBlock returns a mapping or a list of mappings, and otherwise nil.
func (p *Parser) outlineBlock(lines []line, room int) any {
	start := slices.IndexFunc(lines, func(l line) bool { return !l.isBlank() })
	if start < 0 || !lines[start].isItem() {
		if content := p.outlineMapping(lines, room); content != nil {
			return content
		}
		return nil
	}
	var items []any
	for _, item := range blocks(lines) {
		first := line{indent: item[0].indent + len("- "), text: strings.TrimPrefix(item[0].text, "- ")}
		content := p.outlineMapping(append([]line{first}, item[1:]...), room)
		if content == nil {
			return nil
		}
		items = append(items, content)
	}
	if items == nil {
		return nil
	}
	return items
}

// atMargin returns the text of an entry, moved left by its own indentation.
func atMargin(entry []line) string {
	var text strings.Builder
	for _, next := range entry {
		text.WriteString(strings.Repeat(" ", max(next.indent-entry[0].indent, 0)))
		text.WriteString(next.text)
	}
	return text.String()
}

// SameButDescriptions compares two JSON values without their description texts. An empty member counts as absent.
func SameButDescriptions(a, b any) bool {
	left, _ := a.(map[string]any)
	right, _ := b.(map[string]any)
	if isOrNil[map[string]any](a) && isOrNil[map[string]any](b) {
		return membersAgree(left, right, false) && membersAgree(right, left, true)
	}
	leftItems, _ := a.([]any)
	rightItems, _ := b.([]any)
	switch {
	case isOrNil[[]any](a) && isOrNil[[]any](b):
		return slices.EqualFunc(leftItems, rightItems, SameButDescriptions)
	case a == nil || b == nil:
		return a == false || b == false
	default:
		return reflect.DeepEqual(a, b)
	}
}

// isOrNil reports whether a JSON value is of that type, or absent.
func isOrNil[T any](value any) bool {
	_, is := value.(T)
	return is || value == nil
}

func membersAgree(own, other map[string]any, onlyUnshared bool) bool {
	for name, member := range own {
		counterpart, shared := other[name]
		if _, isText := member.(string); isText && name == "description" {
			continue
		}
		if shared && onlyUnshared {
			continue
		}
		if !SameButDescriptions(member, counterpart) {
			return false
		}
	}
	return true
}
