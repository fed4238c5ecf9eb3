package redact

import (
	"regexp"
	"strings"
)

// standing says how firmly a string stays readable when something that is masked happens to be the same.
type standing int

const (
	_ standing = iota
	// label outweighs a private value and a secret that is one word.
	label
	// ordinary, such as a key or a setting, also outweighs any secret that does not look random.
	ordinary
	// name, of an object or an image, outweighs every secret.
	name
)

const longestName = 253

func (r *Redactor) noteReadable(text string, rank standing) {
	if text == "" || len(text) > longestName {
		return
	}
	if text = strings.ToLower(text); r.readable[text] < rank {
		r.readable[text] = rank
	}
}

func (r *Redactor) noteName(text string) {
	if plausibleName(text) {
		r.noteReadable(text, name)
	}
}

// plausibleName is false for a name that few kinds allow: it may be a password in the wrong field.
func plausibleName(text string) bool {
	return strings.Trim(text, "abcdefghijklmnopqrstuvwxyz0123456789.:-") == ""
}

var (
	// imagePart matches an image or any part of one. A repository's URL, which may hold a login, is none.
	imagePart = regexp.MustCompile(`^[\w.+-]+(:[\w.+-]+)?(/[\w.-]+)*(:[\w.+-]+)?(@sha\d+:\w+)?$`)
	// taggedImage matches what is an image whatever its key is.
	taggedImage = regexp.MustCompile(`^[a-z0-9.-]+(:\d+)?(/[a-z0-9._-]+)+:[\w.-]+(@sha\d+:\w+)?$`)
)

func isImage(text string, at place) bool {
	if len(text) > longestName {
		return false
	}
	if at.role == imageRole || at.role == imagesRole {
		return imagePart.MatchString(text)
	}
	return at.class == private && strings.Contains(text, "/") && taggedImage.MatchString(text)
}

func (r *Redactor) noteImage(image string) {
	r.noteReadable(image, name)
	for part := range strings.FieldsFuncSeq(image, func(c rune) bool { return strings.ContainsRune("/:@", c) }) {
		r.noteReadable(part, name)
	}
}

var (
	// location matches a file of a chart with its line, and a path into the values.
	location = regexp.MustCompile(`[\w./-]*(templates/[\w./-]+|\.(ya?ml|tpl|json|tgz)\b)(:\d+)*|` +
		`\.values(\.\w+)+|\bat '/[^']*'|\b(line|column|revision|status|code|document) \d+`)
	filePath = regexp.MustCompile(`(^|[\s"'(])\.{0,2}(/[\w.-]+)+`)
)

// staysReadable reports whether a match in the folded text is, or is part of, something that the reader needs.
func (r *Redactor) staysReadable(text string, m match) bool {
	found := text[m.start:m.end]
	needs := ordinary
	switch {
	case m.random && !m.private:
		needs = name
	case m.private || isWord(found):
		needs = label
	}
	token := widen(text, m.span, "-_.")
	if max(r.readable[found], r.readable[token], r.readable[widen(text, m.span, "-_./:@")]) >= needs {
		return true
	}
	if needs == name {
		return false
	}
	return within(location, text, m.span) || needs == label && within(filePath, text, m.span)
}

// widen returns the text of a span, with the letters, digits and joining characters on both sides of it.
func widen(text string, s span, joiners string) string {
	joins := func(c byte) bool { return inWord(c) || strings.IndexByte(joiners, c) >= 0 }
	start, end := s.start, s.end
	for start > 0 && s.start-start < longestName && joins(text[start-1]) {
		start--
	}
	for end < len(text) && end-s.end < longestName && joins(text[end]) {
		end++
	}
	return strings.Trim(text[start:end], ".:")
}

// within reports whether a longer match of the pattern holds the span.
func within(pattern *regexp.Regexp, text string, s span) bool {
	offset := max(0, s.start-longestName)
	for _, at := range pattern.FindAllStringIndex(text[offset:min(len(text), s.end+longestName)], -1) {
		if offset+at[0] <= s.start && s.end <= offset+at[1] && at[1]-at[0] > s.end-s.start+1 {
			return true
		}
	}
	return false
}
