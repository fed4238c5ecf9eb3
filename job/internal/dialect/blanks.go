package dialect

import (
	"regexp"
	"strings"
	"unicode"
)

// Trims says which documents lose the blanks at their end. Those belong to the object if it ends in a block scalar.
type Trims int

// The choices.
const (
	Every      Trims = iota
	AllButLast       // the last document of a template keeps them
	Nothing
)

// Trims returns this Helm's treatment of the ends of documents.
func (h Helm) Trims() Trims {
	switch {
	case h.Before("4.2.0"):
		return Every
	case h.Before("4.2.4"):
		return AllButLast
	default:
		return Nothing
	}
}

// Document returns an untrimmed document as this Helm keeps it. The output is that of the document's template.
func (t Trims) Document(document, output string) string {
	if t == Nothing || t == AllButLast && strings.HasSuffix(output, document) {
		return document
	}
	return strings.TrimRightFunc(document, unicode.IsSpace)
}

const heading = "---\n# Source: "

// Manifest does the same for all documents of a manifest. The outputs go by the names of their templates.
func (t Trims) Manifest(manifest string, outputs map[string]string) string {
	if t == Nothing {
		return manifest
	}
	var trimmed strings.Builder
	for _, part := range strings.Split("\n"+strings.TrimSuffix(manifest, "\n"), "\n"+heading)[1:] {
		source, document, _ := strings.Cut(part, "\n")
		trimmed.WriteString(heading + source + "\n" + t.Document(document, outputs[source]) + "\n")
	}
	return trimmed.String()
}

var (
	blockHeader   = regexp.MustCompile(`(^|\s)[|>][\d+-]*\s*(#.*)?$`)
	keepingHeader = regexp.MustCompile(`[|>]\d?\+`)
)

// EndMayMatter reports whether trimming may change the document's object. It is quick, and errs towards yes.
func EndMayMatter(document string) bool {
	body := strings.TrimRightFunc(document, unicode.IsSpace)
	spaces := strings.Trim(document[len(body):], "\r\n") != ""
	if !spaces && !strings.Contains(body, "+") {
		return false
	}
	// A block scalar that holds the last line starts on a line further up and further left.
	lines := strings.Split(body, "\n")
	depth := len(body) + 1
	for at := len(lines) - 1; at >= 0 && depth > 0; at-- {
		text := strings.TrimLeft(lines[at], " ")
		indent := len(lines[at]) - len(text)
		if strings.TrimSpace(text) == "" || indent >= depth {
			continue
		}
		if header := blockHeader.FindString(text); header != "" && (spaces || keepingHeader.MatchString(header)) {
			return true
		}
		depth = indent
	}
	return false
}
