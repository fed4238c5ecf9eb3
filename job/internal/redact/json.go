package redact

import (
	"bytes"
	"encoding/json"
	"strings"

	"github.com/unsnag/unsnag/job/internal/snag"
)

// JSON masks the string values of a log event or a report in compact JSON, and keeps its keys and their order.
func (r *Redactor) JSON(document []byte) []byte {
	var key, source string
	out := make([]byte, 0, len(document))
	for {
		before, literal, rest := cutString(document)
		if out, document = append(out, before...), rest; literal == nil {
			return out
		}
		var text string
		if bytes.HasPrefix(rest, []byte(":")) || json.Unmarshal(literal, &text) != nil {
			key, out = strings.Trim(string(literal), `"`), append(out, literal...)
			continue
		}
		if key == "source" {
			source = text
		}
		if masked := r.maskField(key, text, source); masked != text {
			literal, _ = json.Marshal(masked) // a string always encodes
		}
		out = append(out, literal...)
	}
}

// cutString cuts JSON around its first string. If there is none, all of it comes before.
func cutString(document []byte) (before, literal, after []byte) {
	start := bytes.IndexByte(document, '"')
	for at := start + 1; start >= 0 && at < len(document); at++ {
		switch document[at] {
		case '\\':
			at++
		case '"':
			return document[:start], document[start : at+1], document[at+1:]
		}
	}
	return document, nil, nil
}

// maskField knows by a field's key who wrote its text. A log event has a source if its message is not unsnag's.
func (r *Redactor) maskField(key, text, source string) string {
	switch key {
	case "level", "time", "event", "code", "status", "outcome", "command", "deployer", "action", "op", "state",
		"source", "digest", "restart", "failsOn":
		// Programs rely on these words, even if a password happens to be one of them.
		return text
	case "run", "id", "started", "release", "scannedRelease", "namespace", "objectNamespace", "chart", "undo",
		"manifestDigest", "apiVersion", "kind", "apiGroup", "resource", "verbs", "kubectl":
		return r.mask(text, identifier)
	case "name", "object", "deletes", "needs":
		if plausibleName(text[strings.LastIndex(text, "/")+1:]) {
			return r.mask(text, identifier)
		}
		return r.mask(text, own)
	case "from", "to":
		return r.mask(text, own)
	case "error", "helmError", "cause", "stack":
		return r.mask(text, foreign)
	}
	switch {
	case key != "message" || source == "":
		return r.mask(text, prose)
	case source == "library":
		return r.mask(libraryQuotation.ReplaceAllString(text, "$1$2"), foreign)
	default:
		return r.mask(text, foreign)
	}
}

// Report returns a masked copy.
func (r *Redactor) Report(report *snag.Report) (*snag.Report, error) {
	for _, finding := range report.Findings {
		r.LearnNames(finding.Object.Name, finding.Object.Namespace)
	}
	document, err := json.Marshal(report)
	if err != nil {
		return nil, err
	}
	var masked snag.Report
	return &masked, json.Unmarshal(r.JSON(document), &masked)
}
