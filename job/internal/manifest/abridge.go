package manifest

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode"
)

// largeBody is the length from which a body is parsed apart from its document. A new version of a chart changes a label
// on every object, and few of their bodies.
const largeBody = 1024

// bodyKeys are the top-level keys that hold an object's bulk, and nothing by which Helm sorts it.
var bodyKeys = []string{"spec", "data", "stringData", "binaryData"}

// markPrefix is random, so that no chart holds it.
var markPrefix = "body-" + rand.Text() + "-"

// Abridgement takes the large bodies out of YAML, and leaves a mark for each.
type Abridgement struct {
	parser *Parser
	bodies []body
}

type body struct {
	key, mark, text string
	value           any
}

// Abridgement starts an empty one.
func (p *Parser) Abridgement() *Abridgement { return &Abridgement{parser: p} }

// Shorten returns one or more documents without the large bodies that are valid by themselves.
func (a *Abridgement) Shorten(text string) string {
	// YAML breaks lines at more than a line feed.
	has := func(part string) bool { return strings.Contains(text, part) }
	if slices.ContainsFunc([]string{"\r", "\u0085", "\u2028", "\u2029"}, has) {
		return text
	}
	var short strings.Builder
	for entry := range topLevelEntries(text) {
		key, value, _ := strings.Cut(entry, ":")
		if len(entry) < cmp.Or(a.parser.largeBody, largeBody) || !slices.Contains(bodyKeys, key) {
			short.WriteString(entry)
			continue
		}
		parsed := a.parser.entry(entry)
		if parsed[key] == nil || len(parsed) != 1 {
			short.WriteString(entry)
			continue
		}
		// The blanks at the end stay, for Helm to trim.
		cut := strings.TrimRightFunc(value, unicode.IsSpace)
		// The bracket is plain text only in block style, which is the style that the body has been parsed in.
		mark := fmt.Sprintf("%s%d]", markPrefix, len(a.bodies))
		a.bodies = append(a.bodies, body{key: key, mark: mark, text: cut, value: parsed[key]})
		short.WriteString(key + ": " + mark + value[len(cut):])
	}
	return short.String()
}

// Restore puts the bodies back into text that is made of what Shorten has returned.
func (a *Abridgement) Restore(short string) string {
	if len(a.bodies) == 0 {
		return short
	}
	var whole strings.Builder
	for {
		before, after, found := strings.Cut(short, " "+markPrefix)
		number, rest, _ := strings.Cut(after, "]")
		at, err := strconv.Atoi(number)
		if !found || err != nil {
			whole.WriteString(short)
			return whole.String()
		}
		whole.WriteString(before)
		whole.WriteString(a.bodies[at].text)
		short = rest
	}
}

// topLevelEntries cuts text before each line that starts at the margin.
func topLevelEntries(text string) iter.Seq[string] {
	return func(yield func(string) bool) {
		start, at := 0, 0
		for line := range strings.Lines(text) {
			if at > 0 && line[0] != ' ' && line[0] != '\n' {
				if !yield(text[start:at]) {
					return
				}
				start = at
			}
			at += len(line)
		}
		yield(text[start:])
	}
}

// entry parses one top-level key with its value. It returns nil if that is not valid by itself.
func (p *Parser) entry(text string) map[string]any {
	text = withOneLineEnd(text)
	once, known := p.entries.Load(text)
	if !known {
		once, _ = p.entries.LoadOrStore(text, sync.OnceValue(func() map[string]any {
			content, _ := decode([]byte(text)) // the whole document then tells what is wrong
			return content
		}))
	}
	parsed, _ := once.(func() map[string]any)
	return parsed()
}

// decodeInParts is decode, with each large body parsed once for all the documents that have it.
func (p *Parser) decodeInParts(text string) (map[string]any, error) {
	parts := p.Abridgement()
	short := parts.Shorten(text)
	// An alias must get the anchor that is nearest in the whole text.
	if len(parts.bodies) == 0 || strings.Contains(short, "*") && strings.Contains(short, "&") {
		return decode([]byte(text))
	}
	content, err := decode([]byte(short))
	for _, taken := range parts.bodies {
		if err != nil || content[taken.key] != taken.mark {
			return decode([]byte(text)) // it was no top-level entry after all
		}
		content[taken.key] = taken.value
	}
	return content, nil
}
