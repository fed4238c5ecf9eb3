package report

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"unicode"
	"unicode/utf16"

	"sigs.k8s.io/yaml"

	"github.com/unsnag/unsnag/job/internal/snag"
)

// Format is a form of the report.
type Format string

// The formats.
const (
	Text     Format = "text"
	JSON     Format = "json"
	YAML     Format = "yaml"
	Markdown Format = "markdown"
	None     Format = "none"
)

// Formats lists those that every command has.
var Formats = []Format{Text, JSON, YAML, Markdown, None}

// Style describes where text goes. Its zero value suits a file or a pipe.
type Style struct {
	Color bool
	// Width is the number of columns to wrap at; zero means not to wrap.
	Width int
}

// Write prints the report. Only Text heeds the style.
func Write(w io.Writer, format Format, r *snag.Report, style Style) error {
	var content []byte
	var err error
	switch format {
	case None:
		return nil
	case Text:
		content = []byte(textReport(r, style))
	case Markdown:
		content = []byte(markdownReport(r))
	case Prometheus:
		content, err = prometheusReport(r)
	case JSON:
		content, err = jsonReport(r)
	case YAML:
		if content, err = jsonReport(r); err == nil {
			content, err = yaml.JSONToYAML(content)
		}
	default:
		err = fmt.Errorf("unknown format %q", format)
	}
	if err == nil {
		_, err = w.Write(content)
	}
	return err
}

func jsonReport(r *snag.Report) ([]byte, error) {
	whole := *r
	if whole.Findings == nil {
		whole.Findings = []snag.Finding{}
	}
	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(whole); err != nil {
		return nil, err
	}
	// JSON may hold DEL and the C1 controls as they are, but terminals act on them and YAML refuses them.
	var escaped bytes.Buffer
	for _, char := range encoded.String() {
		if char != '\n' && !unicode.IsGraphic(char) && utf16.RuneLen(char) == 1 {
			fmt.Fprintf(&escaped, `\u%04x`, char)
		} else {
			escaped.WriteRune(char)
		}
	}
	return escaped.Bytes(), nil
}
