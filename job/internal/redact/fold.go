package redact

import (
	"cmp"
	"encoding/hex"
	"html"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// folded is a text in the one spelling that secrets and messages are compared in: in lower case, without the escapes
// of Go, JSON, YAML, URLs and HTML, and with one blank for any run of white space.
type folded struct {
	text string
	// sources has, for each byte of text and for its end, the offset in the original.
	sources []int
}

// source returns the part of the original that a span of the folded text stands for.
func (f folded) source(s span) span { return span{f.sources[s.start], f.sources[s.end]} }

func fold(original string) folded {
	sources := make([]int, 0, len(original)+1)
	text := foldEach(original, func(offset int) { sources = append(sources, offset) })
	return folded{text, append(sources, len(original))}
}

func foldSecret(secret string) string {
	// Large files are mostly base64 or hex, in which only the case and the plus can change.
	if !strings.ContainsFunc(secret, needsFolding) && !strings.Contains(secret, "++") {
		return strings.TrimSpace(strings.ReplaceAll(strings.ToLower(secret), "+", " "))
	}
	return strings.TrimSpace(foldEach(secret, func(int) {}))
}

func needsFolding(c rune) bool {
	switch c {
	case '\\', '%', '&', '\'':
		return true
	default:
		return c <= ' ' || c > '~'
	}
}

func foldEach(original string, onByte func(offset int)) string {
	text := make([]byte, 0, len(original))
	var previous rune
	for next := 0; next < len(original); {
		at := next
		c, size := unescape(original[at:])
		next += size
		// A query spells a blank as a plus.
		if unicode.IsSpace(c) || c == '+' {
			c = ' '
		}
		// YAML doubles a quote to escape it.
		doubled := c == previous && (c == ' ' || c == '\'')
		if c == '\\' || doubled {
			continue
		}
		before := len(text)
		text, previous = utf8.AppendRune(text, unicode.ToLower(c)), c
		for range len(text) - before {
			onByte(at)
		}
	}
	return string(text)
}

var (
	// Each further quoting doubles the backslashes, or spells the percent sign as %25.
	backslashEscape = regexp.MustCompile(`^\\{1,16}(u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|x[0-9a-fA-F]{2}|[nrt"'])`)
	percentEscape   = regexp.MustCompile(
		`^%(?:25){0,4}([0-7][0-9a-fA-F])|^%[c-fC-F][0-9a-fA-F](?:%[89abAB][0-9a-fA-F]){1,3}`)
	htmlEscape = regexp.MustCompile(`^&(#\d{2,3}|amp|lt|gt|quot|apos);`)
)

// unescape returns the first character of a text, and the number of bytes that spell it.
func unescape(text string) (rune, int) {
	switch text[0] {
	case '\\':
		if escape := backslashEscape.FindStringSubmatch(text); escape != nil {
			c, _, _, err := strconv.UnquoteChar(`\`+escape[1], 0)
			if err != nil {
				c = rune(escape[1][0]) // a quote
			}
			return c, len(escape[0])
		}
	case '%':
		if escape := percentEscape.FindStringSubmatch(text); escape != nil {
			decoded, _ := hex.DecodeString(cmp.Or(escape[1], strings.ReplaceAll(escape[0], "%", ""))) // it is hex
			c, _ := utf8.DecodeRune(decoded)
			return c, len(escape[0])
		}
	case '&':
		if escape := htmlEscape.FindString(text); escape != "" {
			c, _ := utf8.DecodeRuneInString(html.UnescapeString(escape))
			return c, len(escape)
		}
	}
	return utf8.DecodeRuneInString(text)
}
