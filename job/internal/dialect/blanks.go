package dialect

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"sigs.k8s.io/kustomize/kyaml/kio"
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

var separator = regexp.MustCompile(`(?m)^---`)

// CutForPostRenderer returns a template's output as a Helm that trims AllButLast hands it to a post-renderer. It
// parses each trimmed document on its own, so a block scalar at its end loses even its final newline.
func CutForPostRenderer(output string) string {
	if !strings.Contains(output, "\n---") {
		return output
	}
	documents := separator.Split(output, -1)
	for at, document := range documents[:len(documents)-1] {
		trimmed := strings.TrimSpace(document)
		if lastBlockHeader(trimmed) == "" {
			continue
		}
		// What does not parse stays, for Helm to complain of.
		if nodes, err := kio.ParseAll(trimmed); err == nil {
			if text, err := kio.StringAll(nodes); err == nil {
				documents[at] = "\n" + text
			}
		}
	}
	return strings.Join(documents, "---")
}

// EndMayMatter reports whether trimming may change the document's object. It is quick, and errs towards yes.
func EndMayMatter(document string) bool {
	body := strings.TrimRightFunc(document, unicode.IsSpace)
	spaces := strings.Trim(document[len(body):], "\r\n") != ""
	if !spaces && !strings.Contains(body, "+") {
		return false
	}
	header := lastBlockHeader(body)
	return header != "" && (spaces || strings.Contains(header, "+"))
}

var blockHeader = regexp.MustCompile(`^[|>][\d+-]*\s*(#.*)?$`)

// blockHeaderIn tries the pattern only where a word starts with its sign, since a line may hold a whole dashboard.
func blockHeaderIn(line string) string {
	for at := range len(line) {
		if line[at] != '|' && line[at] != '>' {
			continue
		}
		startsWord := at == 0 || strings.IndexByte(" \t\f\r", line[at-1]) >= 0
		if startsWord && blockHeader.MatchString(line[at:]) {
			return line[at:]
		}
	}
	return ""
}

// lastBlockHeader returns the start of the block scalar that seems to hold the last line, or "". That is on a line
// further up and further left. Of several, it is the outermost, as the others are then mere text.
func lastBlockHeader(body string) (header string) {
	depth := len(body) + 1
	for _, line := range slices.Backward(strings.Split(body, "\n")) {
		text := strings.TrimLeft(line, " ")
		if indent := len(line) - len(text); indent < depth && strings.TrimSpace(text) != "" {
			header, depth = cmp.Or(blockHeaderIn(text), header), indent
		}
	}
	return header
}
